package event_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/schema/event"
)

var commonTimes = []struct{ name, text string }{
	{"seconds", "1773064800"},
	{"milliseconds", "1773064800123"},
	{"nanoseconds", "1773064800123456789"},
	{"fractional", "1773064800.25"},
	{"rfc3339", "2026-03-09T14:00:00Z"},
	{"rfc3339_fraction", "2026-03-09T14:00:00.123456Z"},
	{"rfc3339_offset", "2026-03-09T14:00:00+05:30"},
	{"local", "2026-03-09 14:00:00"},
	{"apache", "09/Mar/2026:14:00:00 +0100"},
}

func TestParsingTimesDoesNotAllocate(t *testing.T) {
	parser, err := event.NewTimeParser("", "Europe/Paris")
	require.NoError(t, err)
	for _, c := range commonTimes {
		allocations := testing.AllocsPerRun(10, func() { _, err = parser.ParseString(c.text) })
		require.NoError(t, err, c.text)
		assert.Zero(t, allocations, c.text)
	}
}

func BenchmarkParseTime(b *testing.B) {
	parser, err := event.NewTimeParser("", "UTC")
	require.NoError(b, err)
	for _, c := range commonTimes {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = parser.ParseString(c.text)
			}
		})
	}
}
