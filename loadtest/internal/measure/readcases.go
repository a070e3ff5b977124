package measure

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

const (
	retentionDays = 30
	invalidCount  = 100 // events that give `rejected` something to list
	day           = 24 * time.Hour
)

var visitors = workload.View{Name: "visitors", Definition: "kind: distinct, member: user"}

// readData describes the events that the reads scenario stores before it reads.
type readData struct {
	seed                                      uint64
	now                                       time.Time
	memberCount, scoreCount, dailyMemberCount int
}

func (d readData) newConfig() string {
	const scores = ", where: {type: score}"
	return workload.Config(
		workload.Timed,
		workload.View{Name: "points", Definition: board + scores},
		workload.View{Name: "visitors", Definition: visitors.Definition + scores},
		workload.View{Name: "plays", Definition: "kind: counter, periods: [day]" + scores},
		workload.View{Name: "rooms", Definition: "kind: counter, periods: [all], by: room" + scores},
		workload.View{Name: "online", Definition: presence + ", ttl: 1h, clock: received" + scores},
		workload.View{Name: "feed", Definition: "kind: recent, size: 1000" + scores},
		workload.View{
			Name:       "known",
			Definition: fmt.Sprint("kind: seen, member: user, capacity: ", d.memberCount, scores),
		},
		workload.View{Name: "cards", Definition: "kind: profile, member: user, fields: [room]" + scores},
		workload.View{Name: "timers", Definition: due + scores},
		workload.View{Name: "active", Definition: fmt.Sprint(
			"kind: set, member: user, periods: [day], keep: 60d, where: {type: visit}, max_members: ",
			d.dailyMemberCount,
		)},
	)
}

// publish stores one score for each member, spread over a year, then the daily visits, then the invalid events.
// A tenth of each day's visitors are new.
func (d readData) publish(ctx context.Context, env *testenv.Env) error {
	const messageBytes = 64 << 10
	random := rand.New(rand.NewPCG(d.seed, 2))
	appendScore := func(dst []byte, index int) []byte {
		age := 365 * day / time.Duration(d.memberCount) * time.Duration(d.memberCount-index)
		micros := d.now.Add(-age).UnixMilli() * 1000
		return workload.AppendJSON(dst, &testevent.Event{
			Type: "score", User: workload.User(index), Room: "r" + strconv.Itoa(index%1000),
			Points: strconv.Itoa(1 + random.IntN(d.scoreCount)), Time: micros, Due: micros,
		}, false)
	}
	appendVisit := func(dst []byte, index int) []byte {
		dayIndex := index / d.dailyMemberCount
		user := workload.User(index%d.dailyMemberCount + dayIndex*d.dailyMemberCount/10)
		micros := d.now.Add(time.Duration(dayIndex-retentionDays)*day).UnixMilli() * 1000
		return workload.AppendJSON(dst, &testevent.Event{Type: "visit", User: user, Time: micros}, false)
	}
	appendInvalid := func(dst []byte, _ int) []byte { return append(dst, `{"time":"soon"}`...) }
	return errors.Join(
		scenario.PublishLines(ctx, env, d.memberCount, messageBytes, appendScore),
		scenario.PublishLines(ctx, env, retentionDays*d.dailyMemberCount, messageBytes, appendVisit),
		scenario.PublishLines(ctx, env, invalidCount, messageBytes, appendInvalid),
	)
}

// readCase is one read to time.
type readCase struct {
	verb, description string
	target            time.Duration // of p99
	newQuery          func() aggregates.Query
	call              readCall
}

type readCall = func(context.Context, *aggregates.Reader, aggregates.Query) error

// newCall returns a call of a Reader method that fails unless isExpected accepts the result, so that a read of
// missing data is never timed.
func newCall[Result any](
	method func(*aggregates.Reader, context.Context, aggregates.Query) (*Result, error), isExpected func(*Result) bool,
) readCall {
	return func(ctx context.Context, reader *aggregates.Reader, query aggregates.Query) error {
		result, err := method(reader, ctx, query)
		if err == nil && !isExpected(result) {
			return fmt.Errorf("wrong answer to %+v: %.400s", query, fmt.Sprintf("%+v", *result))
		}
		return err
	}
}

func (d readData) listReads() []readCase {
	type (
		query  = aggregates.Query
		reader = aggregates.Reader
	)
	const fast, medium, slow = 2 * time.Millisecond, 10 * time.Millisecond, time.Second
	random := rand.New(rand.NewPCG(d.seed, 4))
	fixed := func(q query) func() query { return func() query { return q } }
	anyMember := func(view string) func() query {
		return func() query { return query{View: view, Member: workload.User(random.IntN(d.memberCount))} }
	}
	daysAgo := func(days int) string { return d.now.UTC().AddDate(0, 0, -days).Format(time.DateOnly) }
	memberCount := int64(d.memberCount)
	hasRows := func(r *aggregates.Ranking) bool { return len(r.Entries) > 0 }
	top := newCall((*reader).Top, func(r *aggregates.Ranking) bool { return r.Total == memberCount && hasRows(r) })
	distinct := newCall((*reader).Distinct, func(r *aggregates.Estimate) bool { return r.Estimate > 0 })
	hasMembers := func(r *aggregates.MemberList) bool { return len(r.Members) > 0 }
	return []readCase{
		{"top", "the first 100", fast, fixed(query{View: "points", Limit: 100}), top},
		{"top", "100 from the middle", fast, fixed(query{View: "points", Limit: 100, Offset: d.memberCount / 2}), top},
		{"rank", "any member", fast, anyMember("points"),
			newCall((*reader).Rank, func(r *aggregates.MemberRank) bool { return r.Rank > 0 })},
		{"around", "any member", fast, anyMember("points"), newCall((*reader).Around, hasRows)},
		{"range", "100 of the upper half", fast, fixed(query{View: "points", Min: strconv.Itoa(d.scoreCount / 2)}),
			newCall((*reader).Range, hasRows)},
		{"online", "the count and 100 members", fast, fixed(query{View: "online"}),
			newCall((*reader).Online, func(r *aggregates.OnlineList) bool { return r.Count == memberCount })},
		{"online", "any member", fast, anyMember("online"),
			newCall((*reader).IsOnline, func(r *aggregates.Presence) bool { return r.Online })},
		{"distinct", "a day", fast, fixed(query{View: "visitors", From: daysAgo(2), To: daysAgo(1)}), distinct},
		{"distinct", "a year", medium, fixed(query{View: "visitors", From: daysAgo(365), To: daysAgo(0)}), distinct},
		{"count", "30 days", medium, fixed(query{View: "plays", From: daysAgo(30), To: daysAgo(0)}),
			newCall((*reader).Count, func(r *aggregates.Count) bool { return r.Total.Float64() > 0 })},
		{"recent", "100 events", fast, fixed(query{View: "feed", Limit: 100}),
			newCall((*reader).Recent, func(r *aggregates.RecentEventList) bool { return len(r.Entries) > 0 })},
		{"members", "100 of a day", fast, fixed(query{View: "active", At: []string{daysAgo(1)}}),
			newCall((*reader).Members, hasMembers)},
		{"overlap", "two days", slow, fixed(query{View: "active", At: []string{daysAgo(2), daysAgo(1)}}),
			newCall((*reader).Overlap, hasMembers)},
		{
			"retention",
			"30 days",
			slow,
			fixed(query{View: "active", From: daysAgo(retentionDays), To: daysAgo(0)}),
			newCall(
				(*reader).Retention,
				func(r *aggregates.Retention) bool { return len(r.Cohorts) == retentionDays },
			),
		},
		{"seen", "any member", fast, anyMember("known"),
			newCall((*reader).Seen, func(r *aggregates.MembershipResult) bool { return r.Answer == "probably" })},
		{"profile", "any member", fast, anyMember("cards"),
			newCall((*reader).Profile, func(r *aggregates.Profile) bool { return len(r.Fields) == 1 })},
		{"due", "the first 100", fast, fixed(query{View: "timers"}),
			newCall((*reader).Due, func(r *aggregates.DueList) bool { return r.Total == memberCount })},
		{"groups", "1,000 groups", medium, fixed(query{View: "rooms"}),
			newCall((*reader).Groups, func(r *aggregates.GroupList) bool { return len(r.Groups) > 0 })},
		{"views", "ten views", fast, fixed(query{}),
			newCall((*reader).Views, func(r *aggregates.ViewList) bool { return len(r.Views) == 10 })},
		{"bans", "an empty list", fast, fixed(query{}),
			newCall((*reader).Bans, func(r *aggregates.BanList) bool { return len(r.Bans) == 0 })},
		{"status", "ten views", fast, fixed(query{}),
			newCall((*reader).Status, func(r *aggregates.Status) bool { return r.Events.Invalid == invalidCount })},
		{"rejected", "20 events", fast, fixed(query{}),
			newCall((*reader).Rejected, func(r *aggregates.RejectionList) bool { return len(r.Entries) > 0 })},
	}
}
