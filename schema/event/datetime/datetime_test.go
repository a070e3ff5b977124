package datetime

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseNormalizesTextAndReportsOrder(t *testing.T) {
	for _, test := range []struct {
		text, expectedISO string
		expectedOrder     Order
	}{
		{"2026-03-09T14:00:00.5+01:00", "2026-03-09 14:00:00.5+01:00", Explicit},
		{"20260309T140000Z", "2026-03-09 14:00:00Z", Explicit},
		{"Mon, 9 Mar 2026 12:26 AM PST", "2026-03-09 00:26:00 PST", Explicit},
		{"19/03/2026", "2026-03-19", DayFirst},
		{"03/19/69", "1969-03-19", MonthFirst},
		{"03/03/2026", "2026-03-03", Symmetric},
		{"03/04/2026", "2026-04-03", Ambiguous},
		{"03.04.2026", "2026-04-03", AmbiguousDotted},
	} {
		var parsed DateTime
		require.True(t, parsed.Parse(test.text), test.text)
		assert.Equal(t, test.expectedISO, string(parsed.AppendISO(nil)), test.text)
		assert.Equal(t, test.expectedOrder, parsed.Order, test.text)
	}
}

func TestParseRejectsInvalidText(t *testing.T) {
	for _, text := range []string{
		"", "2026-02-29", "2026-13-01", "26-03-19", "12345678", "2026-03-09T24:00:01", "2026-03-09T14:00:00+24:00",
	} {
		assert.False(t, new(DateTime).Parse(text), text)
	}
}

func TestResolveReportsSkippedAndRepeatedTimes(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Paris")
	require.NoError(t, err)
	const hour = 3600
	skipped := time.Date(2026, time.March, 29, 2, 30, 0, 0, time.UTC).Unix()
	assert.Equal(t, Resolution{First: skipped - hour, Last: skipped - hour, Skipped: true}, Resolve(skipped, zone))
	repeated := time.Date(2026, time.October, 25, 2, 30, 0, 0, time.UTC).Unix()
	assert.Equal(t, Resolution{First: repeated - 2*hour, Last: repeated - hour}, Resolve(repeated, zone))
}
