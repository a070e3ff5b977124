package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

const (
	twoDays = " --from 2026-03-09 --to 2026-03-11"
	// What must never reach a terminal or a row from an event.
	controlCharacters = "\x1b\a\r\u009b\u202e"
)

func TestRowsInAPipe(t *testing.T) {
	t.Parallel()
	r := newRunner(t, testviews.Start(t))
	for line, expected := range map[string]string{
		"top points":                                      "1\tada\t1200.5\n2\tbo\t40\n2\tcy\t40\n4\tdi\t-7.25\n",
		"top points --at 2026-03-10 --offset 1":           "2\tdi\t-7.25\n",
		"top points --among di,ada --with names":          "1\tada\t1200.5\t1\tAda\n2\tdi\t-7.25\t4\t\n",
		"top regional --group us --limit 1":               "1\tcy\t40\n",
		"rank points ada":                                 "1\tada\t1200.5\t4\t100\n",
		"around points di --limit 2":                      "2\tcy\t40\n4\tdi\t-7.25\n",
		"range points --min -10 --max -1":                 "4\tdi\t-7.25\n",
		"top points --at 2026-03-10 --compare previous":   "1\tada\t0.5\t1\t1200\n2\tdi\t-7.25\t\t\n",
		"rank points ada" + twoDays:                       "1\tada\t1200.5\t4\t100\n",
		"ranks cy --view regional":                        "regional\tall\tall\tus\t1\t40\t2\t100\n",
		"export points --at 2026-03-10":                   "1\tada\t0.5\n2\tdi\t-7.25\n",
		"export players --at 2026-03-10 --csv":            "member\nada\ndi\n",
		"online online nobody":                            "nobody\tfalse\t\n",
		"count revenue" + twoDays:                         "2026-03-09\t1280\n2026-03-10\t-6.75\n",
		"recent feed --limit 1":                           "2026-03-10T11:00:00Z\t{\"user\":\"di\"}\n",
		"members players --at 2026-03-10":                 "ada\ndi\n",
		"overlap players --at 2026-03-09 --at 2026-03-10": "ada\n",
		"retention players" + twoDays:                     "2026-03-09\t3\t1\n2026-03-10\t1\t\n",
		"profile names ada":                               "name\tAda\n",
		"due trials --before 2027-01-01":                  "ada\t2026-04-01T00:00:00Z\n",
		"groups regional":                                 "eu\nus\n",
		"bans":                                            "",
	} {
		assert.Equal(t, expected, r.getOutput(line), line)
	}
	assert.Regexp(t, `^ada\t20\d\d-.*\n$`, r.getOutput("online online"))
	assert.Contains(t, r.getOutput("views"), "regional\tleaderboard\tall\tregion\tUTC\tlive\n")
	assert.Contains(t, r.getOutput("status --wait"), "events.invalid\t1\n")
	assert.Contains(t, r.getOutput("status --max-lag 1h"), "views.points.applied\t5\n")
	assert.Regexp(t, `\ttally_events:1:7\tinvalid\t.*"soon"`, r.getOutput("rejected"))
	assert.Equal(t, "rank,member,score\n4,di,-7.25\n", r.getOutput("top points --offset 3 --csv"))
}

func TestADefaultLimitReportsOmittedRows(t *testing.T) {
	t.Parallel()
	views := testviews.Start(t)
	var pings strings.Builder
	for i := range 102 {
		fmt.Fprintf(&pings, `{"time":"2026-03-10","type":"ping","user":%d}`+"\n", i)
	}
	views.Publish(pings.String())
	_, stdout, stderr := newRunner(t, views).run("online", "online")
	assert.Equal(t, 100, strings.Count(stdout, "\n"))
	assert.Contains(t, stderr, "3 more are not listed")
}

func TestFlagsMayPrecedeTheVerb(t *testing.T) {
	t.Parallel()
	views := testviews.Start(t)
	views.StopWorker()
	r := newRunner(t, views)
	assert.Contains(t, r.getOutput("--json top points"), `"member":"ada"`)
	assert.Equal(t, "rank,member,score\n1,ada,1200.5\n", r.getOutput("--csv --limit 1 top points"))
	watch := r.start("-w", "top", "points")
	watch.stdout.waitForText(t, "ada")
	watch.interrupt()
	assert.Zero(t, watch.waitForExit())
}

func TestNotesReachStderrInEveryFormat(t *testing.T) {
	t.Parallel()
	pipe := newRunner(t, testviews.Start(t))
	for _, c := range []struct{ line, expectedNote string }{
		{"top points --at 2001-01-01", "2026-03-10"},
		{"top regional --group XX", "XX"},
	} {
		for _, format := range []string{"", " --csv", " --json"} {
			args := strings.Fields(c.line + format)
			for _, r := range []runner{pipe, pipe.withTerminal(80)} {
				status, _, stderr := r.run(args...)
				assert.Zero(t, status)
				assert.Regexp(t, "^note: .*"+c.expectedNote, stderr, args)
			}
			watch := pipe.start(append(args, "--watch")...)
			watch.stderr.waitForText(t, c.expectedNote)
			watch.interrupt()
			assert.Zero(t, watch.waitForExit())
		}
	}
}

func TestTablesOnATerminal(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	r := newRunner(t, testviews.Start(t)).withTerminal(50)
	assert.Equal(t, `points · all time

RANK  MEMBER    SCORE
   1  ada     1,200.5
   2  bo         40.0

2 of 4 members
`, r.getOutput("top points --limit 2"))
	assert.Contains(t, r.getOutput("retention players"+twoDays), `
COHORT      SIZE  AFTER 1
2026-03-09     3      33%
2026-03-10     1
`)
	assert.Regexp(t, `\n2026-03-09 +3 .* █{17}\n2026-03-10 +2 .* █{11}▎\n\n≈ 4 distinct in all`,
		r.getOutput("distinct visitors --step day"+twoDays))
}

func TestEstimatesAreLabelledInEveryFormat(t *testing.T) {
	t.Parallel()
	r := newRunner(t, testviews.Start(t))
	for _, line := range []string{"distinct visitors --at 2026-03-09", "distinct visitors --step day" + twoDays} {
		assert.Regexp(t, `^2026-03-09\t3\t[23]\t[34]\t0.95\tapproximate\n`, r.getOutput(line))
		assert.Regexp(t, `^period,estimate,low,high,confidence,accuracy\n2026-03-09,3,[23],[34],0.95,approximate\n`,
			r.getOutput(line+" --csv"))
		assert.Regexp(t, `"approximate":true.*"low":\d,"high":\d`, r.getOutput(line+" --json"))
		assert.Regexp(t, `approximate: \d to \d, with 95% confidence`, r.withTerminal(80).getOutput(line))
	}
	assert.Regexp(t, `^ada\tprobably\t.*\tapproximate\n$`, r.getOutput("seen known ada"))
	assert.Regexp(t, `probably .*% +approximate`, r.withTerminal(80).getOutput("seen known ada"))
}

func TestUnsafeMembersAreEscaped(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	views := testviews.Start(t)
	views.AddScore(5000, testviews.UnsafeMembers...)
	views.Publish("not JSON \x1b[2J\xff")
	r := newRunner(t, views)
	const top = "top points --limit 5"

	assert.Equal(t, strings.Join([]string{
		`\x1b]0;title\a\x1b[2J\u009b31m`, `<img src=x onerror=alert(1)>`, `=1+1`, `tab\there\nnewline\r`, `\u202egnp.exe`,
	}, "\t5000\n1\t"), strings.TrimSuffix(strings.TrimPrefix(r.getOutput(top), "1\t"), "\t5000\n"))

	records, err := csv.NewReader(strings.NewReader(r.getOutput(top + " --csv"))).ReadAll()
	require.NoError(t, err)
	assert.Len(t, records, 6)
	assert.Contains(t, records, []string{"1", "'=1+1", "5000"})

	for _, format := range []string{"", " --csv"} {
		assert.Equal(t, r.getOutput("top points"+format), r.getOutput("export points"+format))
	}

	var ranking aggregates.Ranking
	require.NoError(t, json.Unmarshal([]byte(r.getOutput(top+" --json")), &ranking))
	var members []string
	for _, entry := range ranking.Entries {
		members = append(members, entry.Member)
	}
	assert.ElementsMatch(t, testviews.UnsafeMembers, members)

	assert.Equal(t, 10, strings.Count(r.withTerminal(80).getOutput(top), "\n"), "one line a member")
	for _, line := range []string{top, "recent feed", "groups regional", "members players --at 2026-03-10", "rejected"} {
		for _, output := range []string{
			r.getOutput(line), r.getOutput(line + " --csv"), r.getOutput(line + " --json"), r.withTerminal(80).getOutput(line),
		} {
			assert.False(t, strings.ContainsAny(output, controlCharacters), "query %s: %q", line, output)
		}
	}
	for _, member := range testviews.UnsafeMembers {
		for _, args := range [][]string{
			{"rank", "points", member + "?"}, {"top", member}, {"top", "regional"}, {"top", "points", "--at", member},
		} {
			status, _, stderr := r.run(args...)
			assert.NotZero(t, status)
			assert.False(t, strings.ContainsAny(stderr, controlCharacters+"\t"), "%q", stderr)
			assert.Equal(t, 1, strings.Count(stderr, "\n"), "%q", stderr)
		}
		_, title, _ := r.withTerminal(80).run("top", "regional", "--group", member)
		assert.False(t, strings.ContainsAny(title, controlCharacters+"\t"), "%q", title)
	}
	assert.Equal(t, "eu\nus\n:4\n", r.getOutput("__complete top regional --group="), "only shell-safe groups")
}
