package measure

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

const importFile = "events.jsonl"

// importSQL computes an all-time board, a daily board and a distinct count in one scan of the file.
const importSQL = `
CREATE TABLE events AS SELECT "user", points, "time" FROM read_json('` + importFile + `');
CREATE TABLE all_time AS SELECT "user", sum(points) AS score FROM events GROUP BY ALL;
CREATE TABLE daily AS SELECT "time" // 86400000 AS day, "user", sum(points) AS score FROM events GROUP BY ALL;
SELECT count(*) AS members, max(score)::BIGINT AS top_score, (SELECT count(DISTINCT "user") FROM events) AS users
FROM all_time;`

// importTotals is the result of importSQL.
type importTotals struct {
	Members  int64   `json:"members"`
	TopScore float64 `json:"top_score"`
	Users    float64 `json:"users"`
}

// Import times `worker publish --wait` of a JSON Lines file with the embedded servers, from start to exit, beside
// DuckDB computing the same totals.
func Import(flags *pflag.FlagSet) scenario.Run {
	eventCount := flags.Int("events", 4_000_000, "lines in the file")
	userCount := flags.Int("users", standardUsers, "users to draw from")
	duckdbName := flags.String("duckdb", "duckdb", "the DuckDB command-line program")
	return func(ctx context.Context, s *scenario.Session) error {
		duckdb, err := exec.LookPath(*duckdbName)
		if err != nil {
			return fmt.Errorf("this scenario needs DuckDB's command-line program (duckdb-cli on conda-forge); "+
				"put it on PATH or name it with --duckdb: %w", err)
		}
		duckdb, err = filepath.Abs(duckdb)
		if err != nil {
			return err
		}
		s.PrintHeading("%s JSON lines into two boards and a distinct count", scenario.FormatCount(*eventCount))
		return testenv.WithEnv(ctx, s.ProgramDir, func(env *testenv.Env) error {
			return compareImports(ctx, s, env, duckdb, newStandardSpec(s.Seed, *eventCount, *userCount))
		})
	}
}

func compareImports(
	ctx context.Context, s *scenario.Session, env *testenv.Env, duckdb string, spec workload.Spec,
) error {
	if _, err := jsonLinesFormat.write(filepath.Join(env.Dir, importFile), spec); err != nil {
		return err
	}
	if err := env.Configure(workload.Config(workload.Timed, workload.Standard[0], visitors)); err != nil {
		return err
	}
	var rows []importTotals
	start := time.Now()
	if err := readJSON(ctx, env, &rows, duckdb, "-no-init", "-json", "-c", importSQL); err != nil {
		return err
	}
	duckdbElapsed := time.Since(start)
	stats, err := env.Measure(ctx, "worker", "publish", "--wait", importFile)
	if err != nil {
		return err
	}
	ratio := stats.Elapsed.Seconds() / duckdbElapsed.Seconds()
	s.PrintValue("DuckDB", scenario.RoundDuration(duckdbElapsed))
	s.PrintValue("Tallyline", scenario.RoundDuration(stats.Elapsed))
	s.PrintTarget("time over DuckDB's", fmt.Sprintf("%.2fx", ratio), "at most 3x", ratio <= 3)
	if err := checkImport(ctx, env, rows); err != nil {
		return err
	}
	s.PrintValue("totals", "equal to DuckDB's")
	return nil
}

func checkImport(ctx context.Context, env *testenv.Env, rows []importTotals) error {
	var ranking struct {
		Total   int64
		Entries []struct{ Score float64 }
	}
	if err := readJSON(ctx, env, &ranking, "query", "top", workload.Standard[0].Name, "--json"); err != nil {
		return err
	}
	var distinct struct{ Estimate float64 }
	if err := readJSON(ctx, env, &distinct, "query", "distinct", visitors.Name, "--period=all", "--json"); err != nil {
		return err
	}
	const maxEstimateError = 0.04 // twice the default tolerance
	if len(rows) != 1 || len(ranking.Entries) == 0 ||
		ranking.Total != rows[0].Members || ranking.Entries[0].Score != rows[0].TopScore ||
		math.Abs(distinct.Estimate/rows[0].Users-1) > maxEstimateError {
		return fmt.Errorf("wrong answer: got board %+v and distinct count %+v; DuckDB has %+v", ranking, distinct, rows)
	}
	return nil
}

// readJSON runs a program and decodes its standard output into result.
func readJSON(ctx context.Context, env *testenv.Env, result any, program string, args ...string) error {
	output, err := env.Output(ctx, program, args...)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(output, result); err != nil {
		return fmt.Errorf("decoding the output of %s: %w", program, err)
	}
	return nil
}
