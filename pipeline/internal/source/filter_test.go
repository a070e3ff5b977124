package source

import (
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"
)

func TestSubjectsMatchAsOnTheServerWithoutAllocating(t *testing.T) {
	for filter := range strings.FieldsSeq("a a.b * > a.* a.> *.b a.*.c *.*.> ab") {
		for subject := range strings.FieldsSeq("a b ab a.b a.bc b.b a.b.c a.b.c.d") {
			expected := server.SubjectMatchesFilter(subject, filter)
			require.Equal(t, expected, MatchSubject([]string{"other", filter}, subject), "%s, %s", filter, subject)
		}
	}
	require.Zero(t, testing.AllocsPerRun(10, func() { MatchSubject([]string{"a.*.>"}, "a.b.c") }))
}
