package importer

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/internal/testsupport/teststream"
)

const (
	pointsView  = "points: {kind: leaderboard, member: user, value: points}"
	counterView = "total: {kind: counter}"
	header      = "user,points\n"
	annRow      = `{"user":"ann","points":"1"}`
	bobRow      = `{"user":"bob","points":"25"}`
)

func TestAGrownFileSendsOnlyTheRest(t *testing.T) {
	const a, b, c = `{"n":1}`, `{"n":2}`, `{"n":3}`
	for name, test := range map[string]struct {
		versions, expected []string
		views              string
	}{
		"JSON Lines": {
			versions: []string{a + "\n", a + "\n" + b + "\n", a + "\n" + b + "\n" + c},
			expected: []string{a, b, c},
		},
		"equal lines":   {versions: []string{a + "\n", a + "\n" + a + "\n"}, expected: []string{a, a}},
		"no line break": {versions: []string{a, a + "\r\n", a + "\r\n" + b}, expected: []string{a, b}},
		"incomplete JSON": {
			versions: []string{a + "\n" + b[:4], a + "\n" + b + "\n"},
			expected: []string{a, b[:4], b},
		},
		"gzipped later": {
			versions: []string{a + "\n", compress(a + "\n"), compress(a + "\n" + b)},
			expected: []string{a, b},
		},
		"gzipped at first": {versions: []string{compress(a + "\n"), a + "\n" + b}, expected: []string{a, b}},
		"two branches":     {versions: []string{a + "\n", a + "\n" + b, a + "\n" + c}, expected: []string{a, b, c}},
		"array": {
			versions: []string{"[" + a + "]", "[" + a + "," + b + "]\n", compress("[" + a + "," + b + "," + c + "]")},
			expected: []string{a, b, c},
		},
		"indented array": {
			versions: []string{"[\n  " + a + "\n]\n", "[\n  " + a + ",\n  " + b + "\n]\n"}, expected: []string{a, b},
		},
		"CSV": {
			versions: []string{header + "ann,1", header + "ann,1\nbob,25\n"},
			expected: []string{annRow, bobRow},
		},
		"rotated CSV": {
			versions: []string{header + "ann,1\n", header + "bob,25\nann,1\n"},
			expected: []string{annRow, bobRow, annRow},
		},
		"CSV row cut in its first cell": {
			versions: []string{header + "ann,1\nb", header + "ann,1\nbo", header + "ann,1\nbob,25\n"},
			views:    counterView, expected: []string{annRow, bobRow},
		},
		"CSV row that no view counted": {
			versions: []string{header + "ann,1\nbob,", header + "ann,1\nbob,25\n"},
			views:    pointsView, expected: []string{annRow, `{"user":"bob","points":""}`, bobRow},
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t)
			if test.views != "" {
				env.useConfig(test.views)
			}
			for _, version := range test.versions {
				assert.Empty(t, env.importText(version).Truncated)
			}
			for _, version := range test.versions {
				assert.True(t, env.importText(version).AlreadyPublished)
			}
			assert.Equal(t, test.expected, env.nats.ReadEvents())
		})
	}
}

func TestGrowthIsFoundAcrossEveryHeadLengthAndBuffer(t *testing.T) {
	env := newTestEnv(t)
	events := teststream.GenerateEvents(5000)
	var previousCount int64
	for i, count := range []int64{1, 3, 40, 400, 2500, 5000} {
		text := joinLines(events[:count])
		if i%2 == 0 {
			text = compress(text)
		}
		assert.Equal(t, Result{Before: previousCount, Stored: count, Grown: i > 0}, env.importText(text))
		previousCount = count
	}
	assert.Equal(t, events, env.nats.ReadEvents())
}

func TestARowThatWasCountedWhileIncompleteIsReportedAndNotSentAgain(t *testing.T) {
	env := newTestEnv(t)
	env.useConfig(pointsView)
	env.importText(header + "bob,2")
	result := env.importText(header + "bob,25\nann,1\n")
	assert.JSONEq(t, bobRow, string(result.Completed))
	assert.Equal(t, []string{string(result.Truncated), annRow}, env.nats.ReadEvents())
}

func TestARowThatCountedWithoutAPartOfItsMemberIsReported(t *testing.T) {
	env := newTestEnv(t)
	env.useConfig("squads: {kind: leaderboard, member: [clan, user]}")
	env.importText("clan,user\nred,")
	assert.JSONEq(t, `{"clan":"red","user":"bob"}`, string(env.importText("clan,user\nred,bob\n").Completed))
	assert.Len(t, env.nats.ReadEvents(), 1)
}

func TestGrowthDoesNotDependOnTheConfiguration(t *testing.T) {
	env := newTestEnv(t)
	env.importText("User,Points\nann,$1\n")
	env.useConfig(pointsView)
	assert.Equal(t, Result{Before: 1, Stored: 2, Grown: true}, env.importText("User,Points\nann,$1\nbob,$25\n"))
}

func TestAnInterruptedImportOfAFileThatHasSinceGrown(t *testing.T) {
	events := teststream.GenerateEvents(400)
	for name, encode := range map[string]func([]string) string{
		"lines": joinLines,
		"array": func(events []string) string { return "[" + strings.Join(events, ",") + "]" },
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t)
			env.interruptImport(encode(events[:300]), false)
			storedCount := int64(len(env.nats.ReadEvents()))
			expected := Result{Before: storedCount, Stored: 400, Resumed: true, Grown: true}
			assert.Equal(t, expected, env.importText(encode(events)))
			assert.Equal(t, events, env.nats.ReadEvents())
		})
	}
}

func TestAgainSendsAllOfAGrownFile(t *testing.T) {
	env := newTestEnv(t)
	env.importText(header + "ann,1\n")
	_, err := env.importWithHook(header+"ann,1\nbob,25\n", true, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{annRow, annRow, bobRow}, env.nats.ReadEvents())
}

func TestConcurrentImportsOfOneGrowingFile(t *testing.T) {
	env := newTestEnv(t)
	events := teststream.GenerateEvents(600)
	env.writeFile("log", "")
	var files []*File
	for lines := range slices.Chunk(events, 100) {
		env.appendToFile("log", joinLines(lines))
		file, err := Open(env.getPath("log"), env.options)
		require.NoError(t, err)
		defer file.Close()
		files = append(files, file)
	}
	importer := env.newImporter()
	var imports sync.WaitGroup
	for _, file := range files {
		imports.Go(func() {
			_, err := importer.Import(t.Context(), file, false)
			assert.NoError(t, err)
		})
	}
	imports.Wait()
	assert.Equal(t, events, env.nats.ReadEvents())
}

func TestFormat1CheckpointsAreHonoured(t *testing.T) {
	const old = header + "ann,1\n"
	for name, test := range map[string]struct {
		published, text string
		stored          int
		expected        []string
	}{
		"same":              {published: old, text: old, stored: 1},
		"same, gzipped":     {published: compress(old), text: compress(old), stored: 1},
		"grown":             {published: old, text: old + "bob,25\n", stored: 1, expected: []string{bobRow}},
		"grown and gzipped": {published: old, text: compress(old + "bob,25\n"), stored: 1, expected: []string{bobRow}},
		"no line break": {
			published: header + "ann,1", text: old + "bob,25", stored: 1, expected: []string{bobRow},
		},
		"interrupted":        {published: old, text: old, expected: []string{annRow}},
		"interrupted, grown": {published: old, text: old + "bob,25\n", expected: []string{annRow, bobRow}},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t)
			_, err := env.nats.JetStream.Publish(t.Context(),
				fmt.Sprintf("t.control.import.%x", xxh3.HashString128(test.published).Bytes()),
				fmt.Appendf(nil, `{"attempt":"A","subject":"t.events","stream":"t_events","count":1,"stored":%d,`+
					`"sequence":0}`, test.stored))
			require.NoError(t, err)
			assert.Equal(t, test.stored == 0, env.importText(test.text).Resumed)
			assert.True(t, env.importText(test.text).AlreadyPublished)
			assert.Equal(t, test.expected, env.nats.ReadEvents())
		})
	}
}

func TestLookupCostDoesNotGrowWithOtherImports(t *testing.T) {
	env := newTestEnv(t)
	events := teststream.GenerateEvents(100)
	measureReceivedBytes := func(text string) uint64 {
		before := env.nats.Conn.Stats().InBytes
		env.importText(text)
		return env.nats.Conn.Stats().InBytes - before
	}
	baseline := measureReceivedBytes(joinLines(events[:50]))
	for i := range 3000 {
		key := newVersion(fmt.Appendf(nil, "%-1000d", i), 1000, "0").key
		require.NoError(t, env.nats.Conn.Publish("t.control."+key, []byte("{}")))
	}
	_, err := env.nats.JetStream.Publish(t.Context(), "t.control.end", nil)
	require.NoError(t, err)
	assert.Less(t, measureReceivedBytes(joinLines(events[50:])), 2*baseline)
}
