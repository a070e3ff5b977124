package infer

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/schema/event"
)

const (
	maxValues = 3
	// Numbers with more than maxShownDecimals are shown with defaultDecimals, unless they are small.
	maxShownDecimals = 6
	defaultDecimals  = 3
	// growthFactor is how many times the sample's sum a total must be able to reach.
	growthFactor = 1000
)

// valueField is a field, or a product of two, to be summed.
type valueField struct {
	field    *field
	formula  string // if it is derived
	decimals int
}

func (p *plan) listValueCandidates() []*field {
	candidates := rankFields(p.sample.fields, valueKeywords, func(f *field) bool {
		isNamedValue := f.hasKeyword(valueKeywords) && !f.hasKeyword(idKeywords)
		isNamedLabel := f.hasKeyword(labelKeywords) || f.hasKeyword(memberKeywords) || f.hasKeyword(groupKeywords)
		isValue := isNamedValue || p.isDuration(f) || !isNamedLabel && !hasCodeValues(f)
		return isValue && f.isMostly(f.numberCount) && !f.hasLeadingZero && !f.isMetadata()
	})
	return candidates[:min(len(candidates), maxValues)]
}

// isDuration reports whether a field such as lap_time holds fractional numbers that are not timestamps.
func (p *plan) isDuration(f *field) bool {
	return f.decimals > 0 && slices.Contains(f.words, "time") && !p.hasNumericTimes(f)
}

// hasCodeValues reports whether a field's values are long integers of one length, each in several events, as ids are.
func hasCodeValues(f *field) bool {
	const minCodeDigits = 5
	if f.decimals > 0 || f.countDistinct()*2 > f.presentCount {
		return false
	}
	for text := range f.firstEventHashes {
		if len(text) < minCodeDigits || len(text) != len(f.lastValue) || strings.Trim(text, "0123456789") != "" {
			return false
		}
	}
	return true
}

func (p *plan) chooseValues(candidates []*field) {
	for _, candidate := range candidates {
		f := cmp.Or(p.sample.byPath[candidate.path], candidate)
		if f.maxNumber > event.MaxUnits {
			p.addFindingf("value", "not %q, whose numbers are too large, or are text such as \"1,234.5\"", f.path)
			continue
		}
		p.values = append(p.values, valueField{field: f})
	}
	p.addRevenue()
	for i := range p.values {
		v := &p.values[i]
		v.decimals = chooseDecimals(v.field, p.sample.isPartial)
		switch {
		case v.formula != "":
			p.addFindingf("value", "%q, computed as %s", v.field.path, v.formula)
		case v.field.decimals == 0:
			p.addFindingf("value", "%q, in whole numbers", v.field.path)
		default:
			p.addFindingf("value", "%q, shown with up to %d decimals", v.field.path, v.decimals)
		}
	}
}

// chooseDecimals returns the precision at which a field's sums are ranked and shown.
func chooseDecimals(f *field, isPartialSample bool) int {
	decimals := f.decimals
	if decimals > maxShownDecimals {
		// Small numbers get a further decimal for each leading zero of their mean.
		leadingZeros := -math.Floor(math.Log10(f.absoluteSum / float64(f.numberCount)))
		decimals = min(defaultDecimals+int(min(max(leadingZeros, 0), event.MaxDecimals)), event.MaxDecimals)
	}
	if isPartialSample { // the rest of the file may have more
		decimals = max(decimals, defaultDecimals)
	}
	for decimals > 0 && f.absoluteSum*math.Pow10(decimals) > event.MaxUnits {
		decimals--
	}
	for decimals > defaultDecimals && f.absoluteSum*growthFactor*math.Pow10(decimals) > event.MaxUnits {
		decimals--
	}
	return decimals
}

// addRevenue replaces a price, whose sum has little meaning, with quantity times price.
func (p *plan) addRevenue() {
	findValue := func(keywords keywordList) int {
		return slices.IndexFunc(p.values, func(v valueField) bool {
			return v.field.hasKeyword(keywords) && !v.field.hasKeyword(totalKeywords) &&
				identifierPattern.MatchString(v.field.path)
		})
	}
	quantityIndex, priceIndex := findValue(quantityKeywords), findValue(priceKeywords)
	if quantityIndex < 0 || priceIndex < 0 || quantityIndex == priceIndex || p.sample.byPath["revenue"] != nil {
		return
	}
	quantity, price := p.values[quantityIndex].field, p.values[priceIndex].field
	revenue := valueField{
		field: &field{
			path:        "revenue",
			words:       []string{"revenue"},
			decimals:    quantity.decimals + price.decimals,
			numberCount: price.numberCount,
			absoluteSum: price.absoluteSum * quantity.absoluteSum / float64(max(quantity.numberCount, 1)),
		},
		formula: quantity.path + " * " + price.path,
	}
	p.values = slices.Insert(slices.Delete(p.values, priceIndex, priceIndex+1), 0, revenue)
}
