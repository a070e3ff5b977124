package oracle

import (
	"cmp"
	"context"
	"math/big"
	"slices"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/oracle/expect"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// score is a member's total on one board.
type score struct {
	units      int64    // the total, times 10^decimals, rounded
	exact      *big.Rat // units before rounding; nil if every value was a whole number
	time       int64    // breaks ties
	hasNonZero bool     // a sum includes a value other than zero

	eventCount int64
	keys       []*big.Rat // for tiebreak
	fields     []string   // of the event that set the score
	isOverall  bool       // it combines ranked scores, so it is final
}

// scoreTable holds the scores of a leaderboard or a counter. A counter's board has one member, named "".
type scoreTable struct {
	view       *view
	boards     *boardMap[score]
	steps      *boardMap[score] // of the rolling periods
	getValue   fieldGetter
	keyFields  []fieldGetter
	keptFields []fieldGetter
	valueCache map[string]parsedValue // big.Rat is exact but slow
}

type parsedValue struct {
	units  int64
	exact  *big.Rat
	reason rejectReason
}

func newScoreTable(v *view) scoreTable {
	getValue := v.resolveField(v.config.Value)
	if v.config.Value == "" {
		getValue = func(*testevent.Event) string { return "1" }
	}
	t := scoreTable{
		view: v, boards: newBoardMap[score](v), steps: newBoardMap[score](v),
		getValue: getValue, valueCache: map[string]parsedValue{},
	}
	for _, key := range v.config.Tiebreak {
		t.keyFields = append(t.keyFields, v.resolveField(key.Value))
	}
	for _, name := range v.config.Fields {
		t.keptFields = append(t.keptFields, v.resolveField(name))
	}
	return t
}

func (t scoreTable) parseValue(text string) parsedValue {
	parsed, isCached := t.valueCache[text]
	if isCached {
		return parsed
	}
	number, isNumber := new(big.Rat).SetString(text)
	if isNumber {
		for range t.view.config.Decimals {
			number.Mul(number, big.NewRat(10, 1))
		}
	}
	switch {
	case text == "":
		parsed.reason = missing
	case !isNumber || t.view.config.MaxTotal != nil && !number.IsInt():
		parsed.reason = badValue
	case roundHalfAway(number).CmpAbs(big.NewInt(event.MaxUnits)) > 0:
		parsed.reason = overflow
	default:
		parsed.units = roundHalfAway(number).Int64()
		if !number.IsInt() {
			parsed.exact = number
		}
	}
	t.valueCache[text] = parsed
	return parsed
}

func (t scoreTable) add(e acceptedEvent) outcome {
	maxTotal := t.view.config.MaxTotal
	if maxTotal != nil && e.source.ID == 0 {
		return newOutcome(missing)
	}
	value := t.parseValue(t.getValue(e.source))
	if value.reason != notRejected {
		return newOutcome(value.reason)
	}
	added := score{units: value.units, exact: value.exact, time: e.time}
	added.hasNonZero = value.units != 0 || value.exact != nil
	if reason := t.readOptions(e.source, &added); reason != notRejected {
		return newOutcome(reason)
	}
	write := func(_ boardKey, members map[string]score) rejectReason {
		next := added
		if current, exists := members[e.member]; exists {
			next = combineScores(t.view.config, current, next)
		}
		switch {
		case slices.ContainsFunc(next.keys, isOverflow):
			return overflow
		case maxTotal != nil && value.units > 0 && next.units > *maxTotal:
			return overCap
		case !fitsMaxMembers(t.view, members, e.member):
			return overSize
		case maxTotal != nil:
			next.units = max(next.units, 0)
		case max(next.units, -next.units) > event.MaxUnits:
			return overflow
		}
		members[e.member] = next
		return notRejected
	}
	return t.writeToSteps(e, t.boards.writeToBoards(e, write), write)
}

// combineScores applies the view's `combine` rule to the current score and the score of one new event.
func combineScores(config *schema.View, current, next score) score {
	combined := current
	switch {
	case config.Combine == schema.CombineSum || config.Combine == schema.CombineMean:
		combined = addScores(current, next)
	case replacesScore(config, current, next):
		combined = next
	}
	combined.eventCount = current.eventCount + next.eventCount
	return combined
}

// replacesScore reports whether next is kept instead of current, under `max`, `min` or `latest`.
func replacesScore(config *schema.View, current, next score) bool {
	switch {
	case config.Combine == schema.CombineLatest:
		return next.time >= current.time
	case next.units == current.units:
		return cmp.Or(compareKeys(config, next.keys, current.keys), cmp.Compare(next.time, current.time)) < 0
	default:
		return (next.units > current.units) == (config.Combine == schema.CombineMax)
	}
}

// addScores returns the sum. Its time is that of the latest non-zero value, or the earliest time if all are zero.
func addScores(current, next score) score {
	sum := score{units: current.units + next.units, time: current.time, fields: current.fields}
	sum.keys = addKeys(current.keys, next.keys)
	sum.hasNonZero = current.hasNonZero || next.hasNonZero
	if current.exact != nil || next.exact != nil {
		sum.exact = new(big.Rat).Add(current.getExact(), next.getExact())
		sum.units = roundHalfAway(sum.exact).Int64()
	}
	isLatestNonZero := next.hasNonZero && (!current.hasNonZero || next.time >= current.time)
	isEarliestZero := !sum.hasNonZero && next.time < current.time
	if isLatestNonZero || isEarliestZero {
		sum.time = next.time
		sum.fields = next.fields
	}
	return sum
}

func (s score) getExact() *big.Rat {
	if s.exact == nil {
		return big.NewRat(s.units, 1)
	}
	return s.exact
}

// roundHalfAway relies on FloatString, which rounds halves away from zero.
func roundHalfAway(number *big.Rat) *big.Int {
	rounded, _ := new(big.Int).SetString(number.FloatString(0), 10)
	return rounded
}

// toUnits rescales a number from a result to the view's decimals.
func (t scoreTable) toUnits(number event.Decimal) int64 {
	units := number.Units
	for range t.view.config.Decimals - number.Decimals {
		units *= 10
	}
	return units
}

type counter struct{ scores scoreTable }

func (c counter) add(e acceptedEvent) outcome         { return c.scores.add(e) }
func (c counter) deleteMember(member string)          { c.scores.boards.deleteMember(member) }
func (c counter) clearGroups(match func(string) bool) { c.scores.boards.clearGroups(match) }

func (c counter) check(ctx context.Context, cc checkContext) error {
	getTotal := func(_ aggregates.Query, members map[string]score) (int64, error) { return members[""].units, nil }
	if err := c.scores.boards.checkGroupRanks(ctx, cc, getTotal, c.scores.toUnits); err != nil {
		return err
	}
	return c.scores.boards.checkEach(cc.now, func(_ boardKey, query aggregates.Query, members map[string]score) error {
		actual, err := cc.reader.Count(ctx, query)
		if err != nil {
			return err
		}
		return expect.Equal("total in units", c.scores.toUnits(actual.Total), members[""].units)
	})
}
