package oracle

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// keyDecimals is the precision at which tiebreak keys are compared.
const keyDecimals = 18

// readOptions adds an event's tiebreak keys and fields to its score.
func (t scoreTable) readOptions(e *testevent.Event, next *score) rejectReason {
	next.eventCount = 1
	for _, getText := range t.keyFields {
		key, isNumber := new(big.Rat).SetString(getText(e))
		switch {
		case getText(e) == "":
			return missing
		case !isNumber:
			return badValue
		case isOverflow(key):
			return overflow
		}
		next.keys = append(next.keys, key)
		next.hasNonZero = next.hasNonZero || key.Sign() != 0
	}
	next.hasNonZero = next.hasNonZero || t.view.config.Combine == schema.CombineMean
	if t.keptFields != nil {
		next.fields = mapSlice(t.keptFields, func(getText fieldGetter) string { return getText(e) })
	}
	return notRejected
}

func isOverflow(number *big.Rat) bool {
	return roundHalfAway(number).CmpAbs(big.NewInt(event.MaxUnits)) > 0
}

// compareKeys returns a negative number if x is better than y. No keys are worse than any.
func compareKeys(config *schema.View, x, y []*big.Rat) int {
	if x == nil || y == nil {
		return cmp.Compare(len(y), len(x))
	}
	for i, key := range config.Tiebreak {
		order := x[i].Cmp(y[i])
		if key.Order == schema.OrderDesc {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

func addKeys(x, y []*big.Rat) []*big.Rat {
	if x == nil || y == nil {
		return slices.Concat(x, y)
	}
	sums := make([]*big.Rat, len(x))
	for i := range sums {
		sums[i] = new(big.Rat).Add(x[i], y[i])
	}
	return sums
}

// scaleKeys multiplies each key by factor, and drops the digits past keyDecimals.
func scaleKeys(keys []*big.Rat, factor *big.Rat) (scaled []*big.Rat) {
	precision := new(big.Int).Exp(big.NewInt(10), big.NewInt(keyDecimals), nil)
	for _, key := range keys {
		product := new(big.Rat).Mul(key, factor)
		digits := new(big.Int).Quo(new(big.Int).Mul(product.Num(), precision), product.Denom())
		scaled = append(scaled, new(big.Rat).SetFrac(digits, precision))
	}
	return scaled
}

// toRanked returns the score by which a member is ranked, or false if it has fewer than min_events events.
func toRanked(config *schema.View, total score) (score, bool) {
	if total.isOverall {
		return total, true
	}
	if config.Combine == schema.CombineMean {
		share := big.NewRat(1, total.eventCount)
		total.units = roundHalfAway(new(big.Rat).Mul(total.getExact(), share)).Int64()
		total.keys = scaleKeys(total.keys, share)
	}
	total.exact = nil
	total.units = max(-event.MaxUnits, min(total.units, event.MaxUnits))
	return total, total.eventCount >= config.MinEvents
}

// correctScore returns the score that a set to value makes of current.
func correctScore(config *schema.View, current score, value parsedValue, received int64) score {
	next := score{units: value.units, exact: value.exact, time: received, keys: current.keys}
	next.eventCount = max(1, current.eventCount, config.MinEvents)
	next.hasNonZero = value.units != 0 || value.exact != nil
	if config.Combine != schema.CombineMean {
		return next
	}
	next.hasNonZero = true
	next.exact = new(big.Rat).Mul(next.getExact(), big.NewRat(next.eventCount, 1))
	next.units = roundHalfAway(next.exact).Int64()
	if current.keys != nil && next.eventCount != current.eventCount {
		means := scaleKeys(current.keys, big.NewRat(1, current.eventCount))
		next.keys = scaleKeys(means, big.NewRat(next.eventCount, 1))
	}
	return next
}

// combineGroups returns the overall board of one window, from the members of each group.
func combineGroups(config *schema.View, groups groupMap[score]) map[string]score {
	rule := *config
	rule.Combine = config.Overall
	overall := map[string]score{}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		for member, total := range groups[group] {
			next, isRanked := toRanked(config, total)
			if !isRanked {
				continue
			}
			next.hasNonZero = true
			if config.Overall == schema.CombineSum {
				next.fields = nil
			}
			if current, exists := overall[member]; exists {
				next = combineScores(&rule, current, next)
			}
			overall[member] = next
		}
	}
	for member, total := range overall {
		total.isOverall = true
		total.units = max(-event.MaxUnits, min(total.units, event.MaxUnits))
		overall[member] = total
	}
	return overall
}

// rowDetails is the parts of a row that only some leaderboards have.
type rowDetails struct {
	EventCount   int64
	Keys, Fields string
}

func formatKeys(keys []*big.Rat) string {
	return strings.Join(mapSlice(keys, (*big.Rat).RatString), separator)
}

func getExpectedDetails(config *schema.View, ranked score) rowDetails {
	details := rowDetails{Keys: formatKeys(ranked.keys)}
	if config.Combine == schema.CombineMean || config.MinEvents > 0 {
		details.EventCount = ranked.eventCount
	}
	if config.Fields != nil {
		fields := make([]string, len(config.Fields))
		copy(fields, ranked.fields)
		details.Fields = strings.Join(fields, separator)
	}
	return details
}

func getActualDetails(config *schema.View, entry aggregates.Entry) rowDetails {
	var keys []*big.Rat
	for _, key := range config.Tiebreak {
		var number json.Number
		if json.Unmarshal(entry.Tiebreak[key.Value], &number) == nil {
			parsed, _ := new(big.Rat).SetString(number.String())
			keys = append(keys, parsed)
		}
	}
	return rowDetails{entry.EventCount, formatKeys(keys), joinFields(config.Fields, entry.Fields)}
}
