package workload

import (
	"strconv"
	"strings"
	"time"

	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

const day = 24 * time.Hour

var edgeCaseUsers = []string{
	"", `a"b\c`, "tab\tand\nline", "ünï 名", "{tag}:x", "42", strings.Repeat("x", event.MaxMemberBytes+1),
}

// fillOptionalFields sets the fields that only some kinds read.
func (g *generator) fillOptionalFields(e *testevent.Event) {
	e.Type = g.pick("score", "score", "score", "score", "score", "bonus", "leave", "cancel")
	e.Region = g.pick("eu", "eu", "us", "asia/east", "")
	e.Device = g.pick("phone", "desk", "tv")
	e.Name = "name " + strconv.Itoa(g.random.IntN(1000))
	e.Due = g.spec.Start.Add(time.Duration(g.random.IntN(1000))*time.Minute).UnixMilli() * 1000
}

// varyFields replaces fields at random with edge cases, so that every reject reason occurs.
func (g *generator) varyFields(e *testevent.Event, stream int) {
	if g.drawBool(0.7) {
		e.Name = ""
	}
	if g.drawBool(0.5) {
		e.Due = 0
	} else if g.drawBool(0.5) { // it arrives during a test of a Backlog
		e.Due = g.spec.Start.Add(g.spec.Span).UnixMilli()*1000 + g.random.Int64N(1000)*g.pick[int64](1000, 20_000)
	}
	if g.drawBool(0.2) {
		e.Points = g.pick("0", "0", "-1", "-40", "-100", "0.5", "0.25", "")
	}
	if g.drawBool(0.05) { // more decimals than any view shows
		e.Points = g.pick("0.0002", "-0.0005", "83.4567", "0.04999")
	}
	if g.drawBool(0.002) {
		e.Points = g.pick("0.0001", "many", "1e30")
	}
	if g.drawBool(0.01) {
		e.Stake = g.pick("1", "4000000000000000", "4000000000000000", "-4000000000000000", "9007199254740993")
	}
	if g.drawBool(0.002) {
		e.User = g.pick(edgeCaseUsers...)
	}
	if g.drawBool(0.01) {
		e.ID = 0
	}
	g.fillLists(e)

	// An event is either seconds or hours old, so none crosses a ttl or a `within` limit during the check.
	age := time.Duration(g.random.IntN(5000)) * time.Millisecond
	if g.drawBool(0.02) {
		age += g.pick(3*time.Hour, 9*time.Hour, day, 2*day, 4*day, 9*day, 40*day, 400*day)
	}
	// Times are often equal within a stream, and never between two streams, which have no common order.
	e.Time = time.UnixMicro(e.Time).Add(-age).Truncate(100*time.Millisecond).UnixMicro() + int64(stream)
}

// injectErrors returns e, or at the spec's rates a duplicate, a conflicting event or an invalid event.
func (g *generator) injectErrors(e testevent.Event, stream int) testevent.Event {
	const maxHistoryLength = 10_000
	history := g.history[stream]
	switch {
	case len(history) > 0 && g.drawBool(g.spec.Duplicates):
		return g.pick(history...)
	case len(history) > 0 && g.drawBool(g.spec.Conflicts):
		original := g.pick(history...)
		e.ID = original.ID
		e.Room = original.Room // see IsPermanentRoom
	case g.drawBool(g.spec.Invalid):
		e.Defect = g.pick(testevent.Truncated, testevent.NotObject, testevent.BadTime, testevent.EmptyID, testevent.NoDefect)
		if e.Defect == testevent.NoDefect {
			e.Time += day.Microseconds() // exceeds events.max_clock_skew
		}
	case g.spec.Duplicates+g.spec.Conflicts == 0: // the history is never read
	case len(history) < maxHistoryLength:
		g.history[stream] = append(history, e)
	default:
		history[g.random.IntN(maxHistoryLength)] = e
	}
	return e
}

// generateCommand targets one of the four most active users, so that commands interact with events and each other.
func (g *generator) generateCommand() *oracle.Command {
	command := oracle.Command{
		Action: g.pick(oracle.Ban, oracle.Ban, oracle.Unban, oracle.Unban, oracle.Forget, oracle.Set),
		Member: g.getUserByRank(g.random.IntN(4)),
	}
	if command.Action == oracle.Set {
		command.Period = schema.All
		command.Score = strconv.Itoa(g.random.IntN(1000))
	}
	if command.Action == oracle.Set || g.drawBool(0.25) {
		command.View = "points"
	}
	return &command
}

// generateRetraction lists about a tenth of the events that may be duplicated later, and an id that no event has.
func (g *generator) generateRetraction() *oracle.Command {
	g.retractionCount++
	command := &oracle.Command{Action: oracle.Retract, IDs: []uint64{1}}
	for _, history := range g.history {
		for _, e := range history {
			if e.ID != 0 && !IsPermanentRoom(e.Room) && g.drawBool(0.1) {
				command.IDs = append(command.IDs, e.ID)
			}
		}
	}
	return command
}
