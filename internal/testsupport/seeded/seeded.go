// Package seeded makes property tests repeatable, so that a build fails only
// when the code changes. To explore further, give go test -rapid.seed=0 (a
// random seed) and -rapid.checks=N.
package seeded

import (
	"flag"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Check tries a property on a fixed series of cases. It sets rapid's flags,
// which are global, so the test must not be parallel.
func Check(t *testing.T, caseCount int, property func(*rapid.T)) {
	t.Helper()
	defaults := map[string]string{
		"rapid.seed":       "1",
		"rapid.checks":     strconv.Itoa(caseCount),
		"rapid.nofailfile": "true",
	}
	flag.Visit(func(setFlag *flag.Flag) { delete(defaults, setFlag.Name) })
	for name, value := range defaults {
		require.NoError(t, flag.Lookup(name).Value.Set(value))
	}
	rapid.Check(t, property)
}
