package verbs

import (
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/reading/render"
	"github.com/tallyline/tallyline/schema"
)

// All holds every read, in the order in which help lists them. A new read needs an entry here, a function in package
// render, and a sample request in testviews.Reads.
//
// export, overlap and retention have no limitPublic, because their cost grows with the size of the boards.
var All = []*Verb{
	{
		Name: "top", Kind: schema.KindLeaderboard,
		GroupedKinds: []string{schema.KindCounter, schema.KindDistinct, schema.KindPresence, schema.KindSet},
		handler:      bind((*aggregates.Reader).Top, render.Ranking), limitPublic: limitBoard,
		Summary: "List the best members of a board, or the largest groups of a view",
		Details: "Ten rows by default. Equal scores are listed by member. " +
			"With among, ranks are within that list and each row adds its global rank. " +
			"A counter, distinct, presence or set view that has groups ranks them by size.",
		Params: []Param{period, at, from, to, rollingLength, group, limit, offset, among, with, compare},
		Examples: []string{
			"points",
			"points --period day --at previous --group eu",
			"points --from 2026-03-01 --to 2026-03-31",
			"points --period week --compare previous",
			"trending --last 24h",
			"points --among ada,bo,cy --with players",
		},
	},
	{
		Name: "rank", Kind: schema.KindLeaderboard, Member: RequiredMember,
		handler: bind((*aggregates.Reader).Rank, render.MemberRank), limitPublic: limitBoard,
		Summary:  "Show a member's rank, score and percentile",
		Details:  "The percentile is the share of members ranked no better: 100 is best.",
		Params:   []Param{period, at, from, to, rollingLength, group, with, compare},
		Examples: []string{"points ada", "points ada --period week"},
	},
	{
		Name: "around", Kind: schema.KindLeaderboard, Member: RequiredMember,
		handler: bind((*aggregates.Reader).Around, render.Ranking), limitPublic: limitBoard,
		Summary:  "List a member and its neighbours on a board",
		Details:  "Five rows by default, with the member in the middle unless it is near an end.",
		Params:   []Param{period, at, from, to, rollingLength, group, limit, with, compare},
		Examples: []string{"points ada", "points ada --limit 11"},
	},
	{
		Name: "range", Kind: schema.KindLeaderboard,
		handler: bind((*aggregates.Reader).Range, render.Ranking), limitPublic: limitBoard,
		Summary:  "List the members whose score is within a range",
		Params:   []Param{period, at, from, to, rollingLength, group, minScore, maxScore, limit, offset, with, compare},
		Examples: []string{"points --min 100 --max 200", "balance --max -0.01"},
	},
	{
		Name: "export", Kind: AnyKind, IsStreamed: true, handler: exportHandler,
		Summary: "Write a whole board or set",
		Details: "Each member appears exactly once, also while events arrive. " +
			"The columns are those of top, or of members for a set.",
		Params:   []Param{period, at, from, to, rollingLength, group, with},
		Examples: []string{"points --csv", "buyers --at 2026-03-09"},
	},
	{
		Name: "ranks", Member: RequiredMember,
		handler: bind((*aggregates.Reader).Ranks, render.RankList), limitPublic: limitRanks, watchInterval: time.Second,
		Summary: "Show a member's rank on every board",
		Details: "It searches the current board of each period and group, in every leaderboard.",
		Params: []Param{
			onlyBoardViews,
			period.withHelp("only this `PERIOD`"),
			at,
			group.withRepeats("only this `GROUP`, in the views that have \"by\"; can be repeated"),
		},
		Examples: []string{"ada", "ada --view points --view best --period week"},
	},
	{
		Name: "online", Kind: schema.KindPresence, Member: OptionalMember,
		handler: bind((*aggregates.Reader).Online, render.OnlineList), limitPublic: limitHistory,
		memberHandler: new(bind((*aggregates.Reader).IsOnline, render.Presence)),
		Summary:       "List who is online, or say whether one member is",
		Details: "The most recently seen come first. " +
			"With a range, a view that has history shows its peak, and a series of peak and mean.",
		Params: []Param{group, limit, offset, among, from, to, last, historyStep},
		Examples: []string{
			"players --group lobby", "players ada", "players --among ada,bo,cy", "players --last 24h --step hour",
		},
	},
	{
		Name: "distinct", Kind: schema.KindDistinct,
		handler: bind((*aggregates.Reader).Distinct, render.Estimate), limitPublic: limitSeries,
		Summary: "Estimate how many different members there were",
		Details: "The result is approximate, and comes with its bounds. The period defaults to day.",
		Params: []Param{
			period, at, group.withRepeats("a `GROUP`; several, or none, are merged"), from, to, last, step, trailing,
		},
		Examples: []string{
			"visitors",
			"visitors --period month --at previous",
			"visitors --from 2026-03-01 --to 2026-04-01 --step day",
			"visitors --last 7d",
			"visitors --last 30d --step day --trailing 7d",
		},
	},
	{
		Name: "count", Kind: schema.KindCounter,
		handler: bind((*aggregates.Reader).Count, render.Count), limitPublic: limitBuckets,
		Summary:  "Show a counter's total and its buckets",
		Details:  "Periods without events have no bucket.",
		Params:   []Param{period, at, group, from, to, last},
		Examples: []string{"requests --last 5m", "revenue --period day --from 2026-03-01 --to 2026-04-01"},
	},
	{
		Name: "recent", Kind: schema.KindRecent,
		handler: bind((*aggregates.Reader).Recent, render.RecentEventList), limitPublic: allowPublic,
		Summary:  "List the newest events",
		Params:   []Param{group, limit, offset},
		Examples: []string{"purchases --limit 20", "chat --group lobby --watch"},
	},
	{
		Name: "members", Kind: schema.KindSet, Member: OptionalMember,
		handler: bind((*aggregates.Reader).Members, render.MemberList), limitPublic: allowPublic,
		Summary:  "List the members of a set, or check for one",
		Params:   []Param{period, at, group, limit, offset},
		Examples: []string{"buyers --at 2026-03-09", "buyers ada"},
	},
	{
		Name: "overlap", Kind: schema.KindSet,
		handler: bind((*aggregates.Reader).Overlap, render.MemberList),
		Summary: "List the members that two periods or two groups share",
		Params: []Param{
			period,
			at.withRepeats("a `TIME` in a period; give two to compare periods"),
			group.withRepeats("a `GROUP`; give two to compare groups"),
			limit, offset,
		},
		Examples: []string{"buyers --at 2026-03-08 --at 2026-03-09", "buyers --group web --group app"},
	},
	{
		Name: "retention", Kind: schema.KindSet,
		handler:  bind((*aggregates.Reader).Retention, render.Retention),
		Summary:  "Show how many of each cohort came back",
		Details:  "A cohort is the members first seen, within the range, in one period.",
		Params:   []Param{period, group, from, to},
		Examples: []string{"buyers --period week --from 2026-01-05 --to 2026-03-02"},
	},
	{
		Name: "seen", Kind: schema.KindSeen, Member: RequiredMember,
		handler: bind((*aggregates.Reader).Seen, render.MembershipResult), limitPublic: allowPublic,
		Summary:  "Say whether a member was ever seen",
		Details:  `"no" is certain. "probably" is wrong at the rate shown. Only confirm can make it "yes".`,
		Params:   []Param{group, confirm},
		Examples: []string{"devices a1b2c3", "devices a1b2c3 --confirm known_devices"},
	},
	{
		Name: "profile", Kind: schema.KindProfile, Member: RequiredMember,
		handler: bind((*aggregates.Reader).Profile, render.Profile), limitPublic: allowPublic,
		Summary:  "Show a member's latest value of each field",
		Params:   []Param{group},
		Examples: []string{"players ada"},
	},
	{
		Name: "due", Kind: schema.KindDue,
		handler: bind((*aggregates.Reader).Due, render.DueList), limitPublic: allowPublic,
		Summary:  "List members by due time, soonest first",
		Params:   []Param{group, before, limit, offset},
		Examples: []string{"trials", "trials --before 2026-04-01"},
	},
	{
		Name:    "views",
		handler: bind((*aggregates.Reader).Views, render.ViewList), watchInterval: time.Second,
		Summary:  "List the views",
		Examples: []string{"--json"},
	},
	{
		Name: "groups", Kind: AnyKind,
		handler: bind((*aggregates.Reader).Groups, render.GroupList), limitPublic: limitGroups,
		watchInterval: time.Second,
		Summary:       "List a view's groups",
		Params:        []Param{search, limit, offset},
		Examples:      []string{"points", "visitors --search /docs"},
	},
	{
		Name: "periods", Kind: AnyKind,
		handler: bind((*aggregates.Reader).Periods, render.PeriodList), limitPublic: limitPeriods,
		watchInterval: time.Second,
		Summary:       "List the start, end and state of periods in a view's time zone",
		Details: "It lists the periods of a range, or else the limit of them, one by default, that end with the one at " +
			"a time. A state is expired, partly_expired, past, current or future.",
		Params:   []Param{period, at, from, to, last, limit},
		Examples: []string{"points --period week --limit 4", "visitors --period hour --from 2026-10-25 --to 2026-10-26"},
	},
	{
		Name:    "bans",
		handler: bind((*aggregates.Reader).Bans, render.BanList), watchInterval: time.Second,
		Summary:  "List the members hidden from boards",
		Params:   []Param{onlyView, limit, offset},
		Examples: []string{"--view points"},
	},
	{
		Name:    "notifications",
		handler: bind((*aggregates.Reader).Notifications, render.NotificationList), watchInterval: time.Second,
		Summary: "List the newest notifications",
		Details: "Redis keeps the newest 1,000, without their members and groups. " +
			"`worker notifications` prints them whole, from NATS.",
		Params:   []Param{onlyView, limit, offset},
		Examples: []string{"--view points", "--watch"},
	},
	{
		Name:    "status",
		handler: newHandler(readStatus, render.Status), watchInterval: time.Second,
		Summary:  "Show the lag, the workers and the outcomes of the events",
		Params:   []Param{wait, timeout, maxLag},
		Examples: []string{"--watch", "--wait --timeout 30s", "--max-lag 10s"},
	},
	{
		Name:    "rejected",
		handler: bind((*aggregates.Reader).Rejected, render.RejectionList), watchInterval: time.Second,
		Summary: "List the events that were rejected or skipped, newest first",
		Details: "Each has its cause, its original bytes and its offset in the stream. " +
			"Replays and missing fields are only counted, in status.",
		Params:   []Param{onlyView, reason, limit, offset},
		Examples: []string{"--limit 5", "--reason late", "--view points --json"},
	},
}
