package schema_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/schema"
)

func readManual(t *testing.T) string {
	page, err := os.ReadFile("../docs/configuration.md")
	require.NoError(t, err)
	return string(page)
}

func TestTheManualsExamplesParseAndShowEveryKind(t *testing.T) {
	kinds := map[string]bool{}
	for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readManual(t), -1) {
		for _, view := range parseConfig(t, example[1]).Views {
			kinds[view.Kind] = true
		}
	}
	assert.Len(t, kinds, 9)
}

// The error for an unknown key lists the known ones.
func TestTheManualNamesEveryKey(t *testing.T) {
	manual := readManual(t)
	files := []string{"x: 1", anyView + "events: {x: 1}", anyView + "source: {x: 1}"}
	for kind := range strings.FieldsSeq("leaderboard presence distinct counter recent set seen profile due") {
		files = append(files, "views: {v: {x: 1, kind: "+kind+"}}")
	}
	for _, file := range files {
		_, err := schema.ParseConfig("tally.yaml", []byte(file))
		require.ErrorContains(t, err, "unknown key: use ")
		_, keys, _ := strings.Cut(err.Error(), "unknown key: use ")
		for _, key := range regexp.MustCompile(", | or ").Split(keys, -1) {
			assert.True(t, regexp.MustCompile(`(?m)[.\x60]`+key+`[.\x60]|^`+key+`:`).MatchString(manual), key)
		}
	}
}
