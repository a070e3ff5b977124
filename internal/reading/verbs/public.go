package verbs

import (
	"cmp"
	"time"

	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

// Limits on a public request, which is one that has no token.
const (
	maxPublicRows    = 100 // the limit, the members in among, and the points of a series times its groups
	maxPublicOffset  = 1_000
	maxPublicGroups  = 10
	maxPublicBuckets = 1_500 // of a counter; enough for a day in minutes
	maxPublicHistory = 25 * time.Hour
	// maxPublicTrailingDays bounds the days in all trailing windows of a series; enough for a month of 30-day windows.
	maxPublicTrailingDays = 1_000
)

// periodLengths holds the longest usual length of each period that ends.
var periodLengths = map[string]time.Duration{
	"minute": time.Minute,
	"hour":   time.Hour,
	"day":    24 * time.Hour,
	"week":   7 * 24 * time.Hour,
	"month":  31 * 24 * time.Hour,
	"year":   366 * 24 * time.Hour,
}

// AllowsPublic reports whether the verb can be read without the token, on a public view.
func (v *Verb) AllowsPublic() bool { return v.limitPublic != nil }

// LimitPublic applies the limits on public requests to r, whose verb must allow them. Its errors match usage.Err.
func (r *Request) LimitPublic() error {
	for _, limit := range []struct {
		name       string
		value, max int
	}{
		{"limit", r.Limit, maxPublicRows},
		{"offset", r.Offset, maxPublicOffset},
		{"the number of members in among", len(r.Among), maxPublicRows},
		{"the number of groups", len(r.Groups), maxPublicGroups},
	} {
		if limit.value > limit.max {
			return usage.Errorf("%s is %d; without the token, the maximum is %d", limit.name, limit.value, limit.max)
		}
	}
	return r.Verb.limitPublic(r)
}

// allowPublic is for a verb whose cost the common limits already bound.
func allowPublic(*Request) error { return nil }

// limitBoard refuses a range, which reads every member of each period.
func limitBoard(r *Request) error {
	if r.From != "" || r.To != "" {
		return usage.Errorf("from and to read every member of each period, so they need the token")
	}
	r.MaxSteps = 1 // last is a range too, unless the view is a leaderboard
	return nil
}

// limitRanks requires named views, because the default includes the private ones, and bounds the boards.
func limitRanks(r *Request) error {
	if len(r.Views) == 0 {
		return usage.Errorf("without the token, name each view with the parameter view")
	}
	r.MaxSteps = maxPublicRows
	return nil
}

// limitGroups lowers the default limit to maxPublicRows, and refuses a search, which reads every group.
func limitGroups(r *Request) error {
	if r.Search != "" {
		return usage.Errorf("search reads every group, so it needs the token")
	}
	r.Limit = cmp.Or(r.Limit, maxPublicRows)
	return nil
}

// limitHistory bounds the range of a presence history, whose cost is the number of stored steps in it.
func limitHistory(r *Request) error {
	if !r.hasRange() {
		return nil
	}
	length, err := r.getRangeLength()
	if err == nil && length > maxPublicHistory {
		return usage.Errorf("without the token, a history may cover at most %v; shorten the range", maxPublicHistory)
	}
	return err
}

// limitBuckets bounds a counter's range. Without a period the reader may choose minutes, so they are assumed.
func limitBuckets(r *Request) error {
	if !r.hasRange() {
		return nil
	}
	length, err := r.getRangeLength()
	if err != nil {
		return err
	}
	r.MaxSteps = maxPublicBuckets + 1 // a range can overlap a period at each end
	return checkPeriodCount(length, "period", cmp.Or(r.Period, "minute"), maxPublicBuckets)
}

// limitSeries bounds the points of a distinct series, each of which merges sketches for every group. Without a step,
// the reader merges whole months wherever they fit, so any range is cheap.
func limitSeries(r *Request) error {
	if r.Step == "" {
		return nil
	}
	length, isBounded := periodLengths[cmp.Or(r.Period, "day")]
	if r.hasRange() {
		var err error
		length, err = r.getRangeLength()
		if err != nil {
			return err
		}
	} else if !isBounded {
		return usage.Errorf("without the token, step needs from and to instead of the period %q", r.Period)
	}
	maxCount, err := r.getMaxPointCount()
	if err != nil {
		return err
	}
	r.MaxSteps = maxCount + 1 // a range can overlap a step at each end
	return checkPeriodCount(length, "step", r.Step, maxCount)
}

// getMaxPointCount returns the most points of a public series. A trailing window merges about one sketch for each day.
func (r *Request) getMaxPointCount() (int, error) {
	groupCount := max(1, len(r.Groups))
	if r.Trailing == "" {
		return maxPublicRows / groupCount, nil
	}
	length, err := schema.ParseDuration(r.Trailing)
	if err != nil {
		return 0, usage.Errorf("trailing: %w", err)
	}
	dayCount := max(1, int(length/periodLengths["day"]))
	if dayCount*groupCount > maxPublicTrailingDays {
		return 0, usage.Errorf("trailing is %s; without the token, its days times the groups may be at most %d",
			r.Trailing, maxPublicTrailingDays)
	}
	return min(maxPublicRows, maxPublicTrailingDays/dayCount) / groupCount, nil
}

// checkPeriodCount accepts any custom period. Only the reader knows its length, and applies Request.MaxSteps.
func checkPeriodCount(rangeLength time.Duration, paramName, period string, maxCount int) error {
	periodLength, isKnown := periodLengths[period]
	if period == schema.All.String() {
		return usage.Errorf("%s is %q; a range needs a period that ends, such as day", paramName, period)
	}
	if isKnown && rangeLength.Seconds()/periodLength.Seconds() > float64(maxCount) {
		return usage.Errorf("without the token, this range may cover at most %d %ss; shorten it, or give a longer %s",
			maxCount, period, paramName)
	}
	return nil
}

func (r *Request) hasRange() bool { return r.From != "" || r.To != "" || r.Last != "" }

// getRangeLength returns the length of the range that r.Last, or r.From and r.To, select.
func (r *Request) getRangeLength() (time.Duration, error) {
	if r.Last != "" {
		if r.From != "" || r.To != "" {
			return 0, usage.Errorf("last cannot be combined with from or to")
		}
		length, err := schema.ParseDuration(r.Last)
		if err != nil {
			return 0, usage.Errorf("last: %w", err)
		}
		return length, nil
	}
	from, err := parsePublicTime("from", r.From)
	if err != nil {
		return 0, err
	}
	to, err := parsePublicTime("to", cmp.Or(r.To, "now"))
	if err != nil {
		return 0, err
	}
	return to.Sub(from), nil
}

// parsePublicTime accepts only the formats that name the same time in every view, give or take its UTC offset.
func parsePublicTime(paramName, text string) (time.Time, error) {
	if text == "now" {
		return time.Now(), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, "2006-01"} {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, usage.Errorf("%s is %q; without the token, write it as 2026-03, 2026-03-09 or "+
		"2026-03-09T14:00:00Z", paramName, text)
}
