package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

var programs string

func TestMain(m *testing.M) {
	logging.Disable()
	var err error
	programs, err = os.MkdirTemp("", "tally-programs-")
	if err == nil {
		defer os.RemoveAll(programs)
		err = testenv.Build(context.Background(), programs)
	}
	if err != nil {
		panic(fmt.Sprint("building the programs: ", err))
	}
	m.Run()
}

func runLoadtest(t *testing.T, line string) (string, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var report bytes.Buffer
	root := newRootCommand()
	root.SetOut(&report)
	root.SetErr(&report)
	root.SetArgs(append(strings.Fields(line), "--programs", programs))
	err := root.ExecuteContext(ctx)
	t.Log(&report)
	return report.String(), err
}

func TestEveryKindIsExactThroughEveryFault(t *testing.T) {
	t.Parallel()
	report, err := runLoadtest(t, "faults --faults 20 --events 30000 --round 15000 --users 500")
	require.NoError(t, err)
	assert.Contains(t, report, "round 1: 10 faults")
	assert.Contains(t, report, "round 2: 10 faults")
}

func TestClustersAreExactThroughFailovers(t *testing.T) {
	t.Parallel()
	report, err := runLoadtest(t, "faults cluster --faults 4 --events 10000 --users 500 --interval 1s")
	require.NoError(t, err)
	assert.Contains(t, report, "round 1: 4 faults")
}

func TestACapHoldsWhileWorkersAreKilled(t *testing.T) {
	t.Parallel()
	report, err := runLoadtest(t, "faults cap --cap 200 --kills 2")
	require.NoError(t, err)
	assert.Regexp(t, `granted +200 `, report)
}

func TestTheBaselineAndTheProductDoTheSameWork(t *testing.T) {
	report, err := runLoadtest(t, "backlog --scale 0.001 --only ids,wide --oracle")
	require.NoError(t, err)
	assert.Contains(t, report, "equal to the oracle's")
}

func TestScenariosVerifyTheirResults(t *testing.T) {
	for line, expected := range map[string]string{
		"backlog --scale 0.001 --only groups":                  "every view applied every event once",
		"ledger --small 100 --ids 2000":                        "ratio of drain rates",
		"scores --members 200 --only rolling,overall --oracle": "equal to the oracle's",
		"post --single 20 --batched 1000":                      "every acknowledged event was applied once",
		"rank --members 100 --duration 50ms":                   "HTTP, p99",
		"range --members 50 --days 3":                          "median of 3",
		"export --members 200":                                 "board under writes",
		"memory --scale 0.0002":                                "views: 40 events",
		"groups --groups 50 --samples 2":                       "groups --search",
		"reads --members 1000 --daily-members 20 --samples 1":  "rejected: 20 events",
		"commands --commands 100 --events 2000 --users 50":     "equal to the oracle's",
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			report, err := runLoadtest(t, line)
			require.NoError(t, err)
			assert.Contains(t, report, expected)
		})
	}
}

func TestSizesAndNamesAreChecked(t *testing.T) {
	for line, expected := range map[string]string{
		"import --duckdb nonesuch": "needs DuckDB",
		"faults --events 0":        "--events must be more than zero",
		"idle --duration -1s":      "--duration must be more than zero",
		"backlog --only nonesuch":  "choose among single, batched",
	} {
		_, err := runLoadtest(t, line)
		assert.ErrorContains(t, err, expected)
	}
}
