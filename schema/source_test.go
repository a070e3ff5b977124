package schema_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/schema"
)

func TestSourceSubjectsAreValidatedAndSorted(t *testing.T) {
	parseSubjects := func(subjects string) (*schema.Config, error) {
		text := "source: {subjects: [" + subjects + "]}\nviews: {v: {kind: leaderboard, member: user}}"
		return schema.ParseConfig("tally.yaml", []byte(text))
	}
	config, err := parseSubjects(`"b.*.>", a`)
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b.*.>"}, config.Events.Subjects)
	for _, filter := range []string{"a.>.b", "a..b", "a.", "a*", "a b"} {
		_, err := parseSubjects(`"` + filter + `"`)
		require.ErrorContains(t, err, "is not a subject filter", filter)
	}
}
