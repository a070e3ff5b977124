// Package workload generates seeded events, as JSON for the product and as typed values for the oracle. The same
// Spec always gives the same messages, so a workload of any size can be generated once to send and again to check.
package workload

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
)

// Spec describes a workload.
type Spec struct {
	Seed       uint64
	Events     int
	PerMessage int     // events per message; 0 means 1
	Users      int     // the number of distinct users to draw from
	Zipf       float64 // the exponent of the users' Zipf distribution, above 1; 0 means uniform
	InSequence bool    // users are chosen round-robin, so that all of them appear; overrides Zipf
	Rooms      int     // 0 means 50
	MaxPoints  int     // 0 means 100
	Streams    int     // messages are assigned round-robin to this many streams; 0 means 1

	// Event times are evenly spaced from Start to Start+Span.
	Start time.Time
	Span  time.Duration

	IDs     bool
	Headers bool // some messages have a Header, which the publisher must send
	Wide    bool // about 2 KB per event, most of it nested

	// Complete events have the fields that every kind needs.
	Complete bool
	// Varied implies Complete, and then makes some events out of order, days late, tied in time or in score,
	// incomplete, or invalid for a view.
	Varied bool
	// The fractions of events that repeat an earlier event, reuse its id, or are invalid.
	Duplicates, Conflicts, Invalid float64
	// Commands is the expected number of ban, unban, set and forget commands. The set commands target the view
	// "points", which must have the period all and no groups.
	Commands int
	// Retractions is the number of retractions, which are evenly spaced. It requires IDs, and Duplicates above 0.
	Retractions int
}

// Backlog returns a workload with no options, whose event times cover the last minute.
func Backlog(seed uint64, eventCount, userCount int) Spec {
	start := time.Now().Add(-time.Minute)
	return Spec{Seed: seed, Events: eventCount, Users: userCount, Start: start, Span: time.Minute}
}

// Hostile returns the spec with ids, varied events, duplicates, conflicts and invalid events enabled.
func (s Spec) Hostile() Spec {
	s.IDs = true
	s.Varied = true
	s.Duplicates = 0.05
	s.Conflicts = 0.005
	s.Invalid = 0.002
	return s
}

// Message is one NATS message of events.
type Message struct {
	Number  int // starts at 0
	Stream  int
	Events  []testevent.Event // valid until the next message is generated
	Command *oracle.Command   // if set, follows the events
	wide    bool
}

// Messages generates the workload.
func (s Spec) Messages() iter.Seq[Message] {
	s.PerMessage = max(1, s.PerMessage)
	s.Streams = max(1, s.Streams)
	return func(yield func(Message) bool) {
		g := newGenerator(s)
		var events []testevent.Event
		for number := 0; g.eventCount < s.Events; number++ {
			stream := number % s.Streams
			events = events[:0]
			for range min(s.PerMessage, s.Events-g.eventCount) {
				events = append(events, g.generateEvent(stream))
			}
			message := Message{Number: number, Stream: stream, Events: events, wide: s.Wide}
			if s.Headers {
				message.setOrigin()
			}
			if g.drawBool(float64(s.Commands) * float64(len(events)) / float64(s.Events)) {
				message.Command = g.generateCommand()
			}
			if g.retractionCount < min(s.Retractions, g.eventCount*(s.Retractions+1)/s.Events) {
				message.Command = g.generateRetraction()
			}
			if !yield(message) {
				return
			}
		}
	}
}

// MessageCount returns the number of messages that Messages generates.
func (s Spec) MessageCount() int { return (s.Events-1)/max(1, s.PerMessage) + 1 }

// Feed adds the whole workload to model. getReceived returns when the stream stored a message. If it is nil, the
// current time is used, which is correct unless a view's result depends on the time of receipt.
func (s Spec) Feed(model *oracle.Oracle, getReceived func(Message) time.Time) {
	received := time.Now()
	model.KeepsHistory = model.KeepsHistory || s.Retractions > 0
	for message := range s.Messages() {
		if getReceived != nil {
			received = getReceived(message)
		}
		model.Add(message.Stream, received, message.Events...)
		if message.Command != nil {
			model.ApplyCommand(*message.Command, received)
		}
	}
}

// User returns the name of the user with the given index.
func User(index int) string {
	const digitCount = 8
	digits := strconv.Itoa(index)
	return "u00000000"[:1+max(0, digitCount-len(digits))] + digits
}

type generator struct {
	spec            Spec
	random          *rand.Rand
	zipf            *rand.Zipf
	rooms           []string
	eventCount      int // events generated so far
	retractionCount int
	history         [][]testevent.Event // for each stream, a sample of earlier events to duplicate
}

func newGenerator(spec Spec) *generator {
	g := &generator{
		spec:    spec,
		random:  rand.New(rand.NewPCG(spec.Seed, 0x7a11)),
		history: make([][]testevent.Event, spec.Streams),
	}
	if spec.Zipf > 1 {
		g.zipf = rand.NewZipf(g.random, spec.Zipf, 1, uint64(spec.Users-1))
	}
	for room := range cmp.Or(spec.Rooms, 50) {
		g.rooms = append(g.rooms, "r"+strconv.Itoa(room))
	}
	return g
}

// drawBool returns true with the given probability. A probability of 0 consumes no random number.
func (g *generator) drawBool(probability float64) bool {
	return probability > 0 && g.random.Float64() < probability
}

func (g *generator) pick[T any](choices ...T) T { return choices[g.random.IntN(len(choices))] }

func (g *generator) drawUser() string {
	switch {
	case g.spec.InSequence:
		return g.getUserByRank(g.eventCount)
	case g.zipf != nil:
		return g.getUserByRank(int(g.zipf.Uint64()))
	default:
		return g.getUserByRank(g.random.IntN(g.spec.Users))
	}
}

// getUserByRank permutes popularity ranks by multiplying by a prime, so that popular users' names are not adjacent.
func (g *generator) getUserByRank(rank int) string {
	return User(rank % g.spec.Users * 2_147_483_647 % g.spec.Users)
}

func (g *generator) generateEvent(stream int) testevent.Event {
	offset := time.Duration(float64(g.spec.Span) * float64(g.eventCount) / float64(g.spec.Events))
	e := testevent.Event{
		Type:   "score",
		User:   g.drawUser(),
		Room:   g.pick(g.rooms...),
		Points: strconv.Itoa(1 + g.random.IntN(cmp.Or(g.spec.MaxPoints, 100))),
		Time:   g.spec.Start.Add(offset).UnixMilli() * 1000,
	}
	g.eventCount++
	if g.spec.IDs {
		e.ID = g.random.Uint64() | 1<<63
	}
	if g.spec.Complete || g.spec.Varied {
		g.fillOptionalFields(&e)
	}
	if g.spec.Varied {
		g.varyFields(&e, stream)
	}
	return g.injectErrors(e, stream)
}
