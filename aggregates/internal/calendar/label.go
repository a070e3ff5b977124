package calendar

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

var (
	labelLayouts = map[schema.Period]string{
		schema.Minute: "2006-01-02T15:04Z07:00",
		schema.Hour:   "2006-01-02T15:04Z07:00",
		schema.Day:    time.DateOnly,
		schema.Month:  "2006-01",
		schema.Year:   "2006",
	}
	weekLabelPattern = regexp.MustCompile(`^(\d{4})-[Ww](\d\d)$`)
)

// FormatLabel returns a window's name, which ParseLabel or a time parser reads back.
func (c Calendar) FormatLabel(window Window) string {
	start := c.toLocal(window.Start)
	if window.Period.IsCustom() {
		return formatCustomLabel(start)
	}
	if length, _ := window.Period.GetRolling(); length > 0 {
		return "last " + schema.FormatDuration(length)
	}
	switch window.Period {
	case schema.All:
		return window.Period.String()
	case schema.Week:
		year, week := start.ISOWeek()
		return fmt.Sprintf("%04d-W%02d", year, week)
	default:
		return start.Format(labelLayouts[window.Period])
	}
}

// ParseLabel returns the window that 2026, 2026-03, 2026-W10 or 2026-03-09 names.
func (c Calendar) ParseLabel(text string) (Window, bool) {
	if match := weekLabelPattern.FindStringSubmatch(text); match != nil {
		year, _ := strconv.Atoi(match[1])
		week, _ := strconv.Atoi(match[2])
		day := event.StartOfDay(year, time.January, 7*week-3, c.Zone) // 4 January is always in week 1
		foundYear, foundWeek := day.ISOWeek()
		return c.FindWindow(schema.Week, day.UnixMicro()), foundYear == year && foundWeek == week
	}
	for _, period := range []schema.Period{schema.Year, schema.Month, schema.Day} {
		if date, err := time.Parse(labelLayouts[period], text); err == nil {
			start := event.StartOfDay(date.Year(), date.Month(), date.Day(), c.Zone)
			return c.FindWindow(period, start.UnixMicro()), true
		}
	}
	return Window{}, false
}
