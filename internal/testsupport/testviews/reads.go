package testviews

// Reads holds a request for every verb and every result type, as a path below /v1/.
var Reads = []string{
	"top/points?limit=3&offset=1",
	"top/points?among=ada,di&with=names",
	"top/points?period=day&at=2001-01-01",
	"rank/points?member=bo",
	"around/regional?member=bo&group=eu",
	"range/points?min=-10&max=40",
	"online/online",
	"online/online?member=ada",
	"distinct/visitors?from=2026-03-09&to=2026-03-11&step=day",
	"count/revenue?from=2026-03-09&to=2026-03-11",
	"recent/feed",
	"members/players?at=2026-03-09",
	"overlap/players?at=2026-03-09&at=2026-03-10",
	"retention/players?from=2026-03-09&to=2026-03-11",
	"seen/known?member=ada",
	"profile/names?member=ada",
	"due/trials?before=2027-01-01",
	"views",
	"groups/regional",
	"bans",
	"status",
	"rejected",
}
