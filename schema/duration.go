package schema

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	maxDays   = 36500
	dayLength = 24 * time.Hour
)

var calendarSpanPattern = regexp.MustCompile(`^(\d{1,4})(mo|y)$`)

// ParseDuration reads 90s, 15m, 24h, 30d, 2w and sums such as 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	weeks, afterWeeks, hasValidWeeks := cutCount(text, "w")
	days, rest, hasValidDays := cutCount(afterWeeks, "d")
	days += 7 * weeks
	d, err := time.ParseDuration(rest)
	isInRange := d >= 0 && days+d.Hours()/24 <= maxDays
	if err != nil || !hasValidWeeks || !hasValidDays || !isInRange {
		return 0, fmt.Errorf("%q is not a duration of up to %dd: write a number and s, m, h, d or w, such as 30d",
			text, maxDays)
	}
	return time.Duration(days*float64(dayLength)) + d, nil
}

// cutCount splits text at unit into a non-negative count and the rest, which is "0" if nothing follows.
func cutCount(text, unit string) (count float64, rest string, isValid bool) {
	number, rest, found := strings.Cut(text, unit)
	if !found {
		return 0, text, true
	}
	if rest == "" {
		rest = "0"
	}
	count, err := strconv.ParseFloat(number, 64)
	return count, rest, err == nil && count >= 0
}

// parseKeep is ParseDuration that also reads whole months and years, such as 3mo and 1y.
// A year is 366 days and each further month is 31, so that no calendar span of that length is longer.
func parseKeep(text string) (time.Duration, error) {
	months, isInMonths := parseMonths(text)
	if !isInMonths {
		return ParseDuration(text)
	}
	days := months/12*366 + months%12*31
	if days > maxDays {
		return 0, fmt.Errorf("%q is longer than %dd: omit keep to keep a period for ever", text, maxDays)
	}
	return time.Duration(days) * dayLength, nil
}

// parseMonths returns the number of months in a text such as 3mo or 1y.
func parseMonths(text string) (int, bool) {
	match := calendarSpanPattern.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	count, _ := strconv.Atoi(match[1]) // the pattern matches only digits
	if match[2] == "y" {
		return 12 * count, true
	}
	return count, true
}

// FormatDuration writes whole seconds in the largest unit that divides them. One day is 24h.
func FormatDuration(d time.Duration) string {
	switch {
	case d > dayLength && d%dayLength == 0:
		return fmt.Sprintf("%dd", d/dayLength)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	default:
		return fmt.Sprintf("%ds", d/time.Second)
	}
}
