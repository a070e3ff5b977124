package schema

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unique"
)

// anchorLayout is the stored form of a custom period's anchor.
const anchorLayout = "2006-01-02T15:04:05"

// rollingPrefix starts the name of a rolling period, such as last.24h. A configured name has no dot.
const rollingPrefix = "last."

// Period is a division of time into consecutive windows: a built-in one such as Day, or a custom one.
// It holds its whole definition, and two periods are equal if their definitions are. The zero value is no period.
type Period struct {
	handle unique.Handle[periodDefinition]
}

type periodDefinition struct {
	name     string
	interval Interval
	anchor   int64 // of a custom period; see Period.GetAnchor
	isCustom bool
	step     time.Duration // of a rolling period, whose interval is its length
}

// The built-in periods.
var (
	Minute = newBuiltinPeriod("minute", Interval{Seconds: 60})
	Hour   = newBuiltinPeriod("hour", Interval{Seconds: 3600})
	Day    = newBuiltinPeriod("day", Interval{Days: 1})
	Week   = newBuiltinPeriod("week", Interval{Days: 7})
	Month  = newBuiltinPeriod("month", Interval{Months: 1})
	Year   = newBuiltinPeriod("year", Interval{Months: 12})
	All    = newBuiltinPeriod("all", Interval{Seconds: math.MaxInt64})

	builtinPeriods = []Period{Minute, Hour, Day, Week, Month, Year, All}
)

func newBuiltinPeriod(name string, interval Interval) Period {
	return Period{unique.Make(periodDefinition{name: name, interval: interval})}
}

// NewCustomPeriod returns the period whose windows each last interval, and one of whose windows starts at anchor.
// GetAnchor describes anchor. The name must contain no slash or colon.
func NewCustomPeriod(name string, interval Interval, anchor int64) Period {
	return Period{unique.Make(periodDefinition{name: name, interval: interval, anchor: anchor, isCustom: true})}
}

// NewRollingPeriod returns the period of the boards that cover the last length of time, and move by step.
// Both are whole seconds. Like All, it has one window, which never ends.
func NewRollingPeriod(length, step time.Duration) Period {
	name, interval := rollingPrefix+FormatDuration(length), Interval{Seconds: int64(length / time.Second)}
	return Period{unique.Make(periodDefinition{name: name, interval: interval, step: step})}
}

// IsRolling reports whether NewRollingPeriod made the period.
func (p Period) IsRolling() bool { return p.getDefinition().step > 0 }

// HasOneWindow reports whether the period is All or rolling.
func (p Period) HasOneWindow() bool { return p == All || p.IsRolling() }

// GetRolling returns the length and the step of a rolling period, or zeros for any other.
func (p Period) GetRolling() (length, step time.Duration) {
	if !p.IsRolling() {
		return 0, 0
	}
	return time.Duration(p.GetInterval().Seconds) * time.Second, p.getDefinition().step
}

// ParsePeriod returns the built-in period with the given name.
func ParsePeriod(name string) (Period, error) { return parsePeriodName(name, builtinPeriods) }

func parsePeriodName(name string, periods []Period) (Period, error) {
	index := slices.IndexFunc(periods, func(period Period) bool { return period.String() == name })
	if index < 0 {
		return Period{}, fmt.Errorf("%q is not a period: use %s", name, formatAlternatives(PeriodNames(periods)))
	}
	return periods[index], nil
}

// FindPeriod returns the period with the given name, if the view stores boards for it.
func (v View) FindPeriod(name string) (Period, bool) {
	period, err := parsePeriodName(name, v.Periods)
	return period, err == nil
}

// ParsePeriod returns the built-in period, or the one of v.CustomPeriods, that has the given name.
func (v View) ParsePeriod(name string) (Period, error) {
	return parsePeriodName(name, slices.Concat(builtinPeriods, v.CustomPeriods))
}

func (p Period) getDefinition() periodDefinition {
	if p == (Period{}) {
		return periodDefinition{}
	}
	return p.handle.Value()
}

// String returns the period's name.
func (p Period) String() string { return p.getDefinition().name }

// GetResultName returns the period's name in a result, which is RollingPeriodName for every rolling period.
func (p Period) GetResultName() string {
	if p.IsRolling() {
		return RollingPeriodName
	}
	return p.String()
}

// IsCustom reports whether the period is defined by an interval and an anchor.
func (p Period) IsCustom() bool { return p.getDefinition().isCustom }

// GetInterval returns the length of the period's windows.
func (p Period) GetInterval() Interval { return p.getDefinition().interval }

// GetAnchor returns the wall-clock time at which one window of a custom period starts, as the Unix time that it would
// be in UTC.
func (p Period) GetAnchor() int64 { return p.getDefinition().anchor }

// Compare orders periods by their mean length, shortest first, and then by name.
func (p Period) Compare(other Period) int {
	return cmp.Or(
		cmp.Compare(p.GetInterval().GetMeanSeconds(), other.GetInterval().GetMeanSeconds()),
		cmp.Compare(p.String(), other.String()),
	)
}

// MarshalText returns a built-in period's name, or a custom one's definition, such as cup/7d/2026-10-08T10:00:00.
// A rolling period's is its name and its step, such as last.24h/1h.
func (p Period) MarshalText() ([]byte, error) {
	if p.IsRolling() {
		return fmt.Appendf(nil, "%s/%s", p, FormatDuration(p.getDefinition().step)), nil
	}
	if !p.IsCustom() {
		return []byte(p.String()), nil
	}
	return fmt.Appendf(nil, "%s/%s/%s", p, p.GetInterval(), time.Unix(p.GetAnchor(), 0).UTC().Format(anchorLayout)), nil
}

// UnmarshalText reads what MarshalText returns.
func (p *Period) UnmarshalText(text []byte) (err error) {
	parts := strings.Split(string(text), "/")
	if lengthText, isRolling := strings.CutPrefix(parts[0], rollingPrefix); isRolling && len(parts) == 2 {
		length, lengthErr := ParseDuration(lengthText)
		step, stepErr := ParseDuration(parts[1])
		*p = NewRollingPeriod(length, step)
		return cmp.Or(lengthErr, stepErr)
	}
	if len(parts) != 3 {
		*p, err = ParsePeriod(string(text))
		return err
	}
	interval, intervalErr := parseInterval(parts[1])
	anchor, anchorErr := time.Parse(anchorLayout, parts[2])
	if err := cmp.Or(intervalErr, anchorErr); err != nil {
		return fmt.Errorf("period %q: %w", text, err)
	}
	*p = NewCustomPeriod(parts[0], interval, anchor.Unix())
	return nil
}

// PeriodNames returns the name of each period.
func PeriodNames(periods []Period) []string {
	names := make([]string, len(periods))
	for i, p := range periods {
		names[i] = p.String()
	}
	return names
}
