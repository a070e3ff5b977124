package oracle

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"
	_ "time/tzdata" // time zones must not depend on the machine

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// maxTimestamp is the expiry of data that never expires.
const maxTimestamp = math.MaxInt64

// acceptedEvent is an event that passed validation and the ledger. Times are in microseconds.
type acceptedEvent struct {
	source         *testevent.Event
	time, received int64
	group, member  string // set by each view for itself
}

// rejectReason says why a view did not apply an event.
type rejectReason uint8

const (
	notRejected rejectReason = iota
	missing
	badValue
	overflow
	late
	overCap
	overSize
)

// outcome is the result of one event in one view. A view with several periods can apply an event to one period and
// reject it for another.
type outcome struct {
	applied bool
	reason  rejectReason
}

func newOutcome(reason rejectReason) outcome { return outcome{reason == notRejected, reason} }

// model is the kind-specific state of a view.
type model interface {
	add(e acceptedEvent) outcome
	deleteMember(member string)
	clearGroups(match func(group string) bool)
	// check returns the first difference between the model and the reader's results.
	check(ctx context.Context, c checkContext) error
}

// checkContext holds the inputs of one comparison of a view with the product.
type checkContext struct {
	reader     *aggregates.Reader
	now        int64 // microseconds; data that expires at or before now must not be returned
	maxLookups int   // see Oracle.MaxLookups
}

// view holds what all kinds share: the filter, the groups and the counters.
type view struct {
	config        *schema.View
	model         model
	rules         []*ruleModel
	zone          *time.Location
	addEvent      func(acceptedEvent) // add or, with for_each, what calls add for each item
	matchesWhere  func(*testevent.Event) bool
	memberFields  []fieldGetter
	groupFields   []fieldGetter
	counts        aggregates.ViewCounts
	groupExpiries map[string]int64 // when the last of each group's data expires
	configErr     error            // set during construction if config names a field that an event cannot have

	// compositesByUser has the composite members that each value of memberField is a part of.
	compositesByUser groupMap[bool]
	// overflowCounts has the overflows of each user's events, until a forget adds them to erasedOverflowCount.
	overflowCounts      map[string]int64
	erasedOverflowCount int64
}

func newView(config *schema.View) (*view, error) {
	zone, err := time.LoadLocation(config.Timezone)
	if err != nil {
		return nil, err
	}
	v := &view{config: config, zone: zone, groupExpiries: map[string]int64{}}
	v.matchesWhere = v.compileFilters(config.Where)
	v.addEvent = v.add
	if config.ForEach != "" {
		v.addEvent = newListExpander(v).addEvent
	}
	v.memberFields = mapSlice(config.MemberFields(), v.resolveField)
	v.compositesByUser = groupMap[bool]{}
	v.overflowCounts = map[string]int64{}
	v.groupFields = mapSlice(config.By, v.resolveField)
	v.rules = newRuleModels(v)
	switch config.Kind {
	case schema.KindLeaderboard:
		v.model = newLeaderboard(v)
	case schema.KindCounter:
		v.model = counter{newScoreTable(v)}
	case schema.KindPresence:
		v.model = newPresence(v)
	case schema.KindDistinct:
		v.model = distinct{v, newMemberSets(v)}
	case schema.KindSet:
		v.model = set{newMemberSets(v)}
	case schema.KindSeen:
		v.model = seen{v, groupMap[struct{}]{}}
	case schema.KindRecent:
		v.model = recent{v, map[string][]acceptedEvent{}}
	case schema.KindProfile:
		v.model = newProfile(v)
	case schema.KindDue:
		v.model = newDue(v)
	default:
		return nil, fmt.Errorf("the oracle has no model of kind %s", config.Kind)
	}
	return v, v.configErr
}

// add passes the event to the model if it matches `where`, and counts the outcome.
func (v *view) add(e acceptedEvent) {
	if !v.matchesWhere(e.source) {
		return
	}
	if v.config.Clock == schema.ClockReceived {
		e.time = e.received
	}
	e.member = v.getMember(e.source)
	e.group = v.getGroup(e.source)
	if slices.Contains(v.config.MemberParts, memberField) {
		v.compositesByUser.getOrCreate(e.source.User)[e.member] = true
	}
	switch {
	case len(v.memberFields) > 0 && e.member == "":
		v.countOutcome(newOutcome(missing))
	case len(e.member) > event.MaxMemberBytes || len(e.group) > event.MaxMemberBytes:
		v.countOutcome(newOutcome(badValue))
	default:
		result := v.addObserved(e)
		v.countOutcome(result)
		if result.reason == overflow {
			v.overflowCounts[e.source.User]++
		}
	}
}

func (v *view) countOutcome(result outcome) {
	if result.applied {
		v.counts.Applied++
	}
	switch result.reason {
	case notRejected:
	case missing:
		v.counts.Missing++
	case badValue:
		v.counts.BadValue++
	case overflow:
		v.counts.Overflow++
	case late:
		v.counts.Late++
	case overCap:
		v.counts.OverCap++
	case overSize:
		v.counts.OverSize++
	}
}

// fitsMaxMembers reports whether member is already in members, or max_members allows one more.
func fitsMaxMembers[T any](v *view, members map[string]T, member string) bool {
	if v.config.MaxMembers == 0 || int64(len(members)) < v.config.MaxMembers {
		return true
	}
	_, exists := members[member]
	return exists
}

// check compares the view with the reader's results. Data expires at multiples of the view's resolution, or of a
// minute, so a comparison that fails across such a boundary is retried, up to maxCheckAttempts in all.
func (v *view) check(ctx context.Context, c checkContext) (err error) {
	const maxCheckAttempts = 4 // a ttl of one second has expired every member by the last
	expiryInterval := cmp.Or(v.config.Resolution, time.Minute).Microseconds()
	for range maxCheckAttempts {
		start := time.Now().UnixMicro()
		err = v.checkAt(ctx, c, start)
		if err == nil || time.Now().UnixMicro()/expiryInterval == start/expiryInterval {
			break
		}
	}
	return err
}

func (v *view) checkAt(ctx context.Context, c checkContext, now int64) error {
	c.now = now
	if err := v.checkGroups(ctx, c); err != nil {
		return err
	}
	return v.model.check(ctx, c)
}

func mapSlice[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
