// Command loadtest runs load and fault tests of Tallyline on real servers
// that it starts itself. docs/loadtest.md describes the scenarios.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/loadtest/internal/boardreads"
	"github.com/tallyline/tallyline/loadtest/internal/commands"
	"github.com/tallyline/tallyline/loadtest/internal/faults"
	"github.com/tallyline/tallyline/loadtest/internal/grouptop"
	"github.com/tallyline/tallyline/loadtest/internal/httpwrites"
	"github.com/tallyline/tallyline/loadtest/internal/measure"
	"github.com/tallyline/tallyline/loadtest/internal/notifications"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/scores"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

func main() {
	logging.Disable()     // go-redis would log each outage that a scenario causes
	cli.PadHeap(64 << 20) // the generator and the baseline share the cores with what they measure
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newRootCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

// settings holds the flags that every scenario takes.
type settings struct {
	seed       uint64
	programDir string
	strict     bool
}

func newRootCommand() *cobra.Command {
	var s settings
	root := s.newCommand("loadtest", "Run load and fault tests; with no command, a short backlog run", measure.Quick)
	root.SilenceUsage = true
	root.CompletionOptions.DisableDefaultCmd = true
	flags := root.PersistentFlags()
	flags.Uint64Var(&s.seed, "seed", 1, "seed of the events and the faults")
	flags.StringVar(&s.programDir, "programs", "", "directory with worker, query and nats-server (default: build them)")
	flags.BoolVar(&s.strict, "strict", false, "exit 1 for a missed target too, not only for a wrong answer")

	faultsCommand := s.newCommand("faults", "Check every kind through crashes, outages and data loss", faults.Single)
	faultsCommand.AddCommand(
		s.newCommand("cluster", "The same on a NATS cluster and Redis Cluster, with three workers", faults.Cluster),
		s.newCommand("sentinel", "The same through Sentinel failovers", faults.Sentinel),
		s.newCommand("disk", "The same with a full disk under the embedded servers", faults.Disk),
		s.newCommand("cap", "Submit concurrently against a cap while workers are killed", faults.Cap),
		s.newCommand("takeover", "Time a standby after kill -9 and after SIGTERM", faults.Takeover),
		s.newCommand("upgrade", "Replace the previous release's workers one at a time", faults.Upgrade),
	)
	root.AddCommand(faultsCommand,
		s.newCommand("backlog", "Drain six workloads, beside the baseline", measure.Backlog),
		s.newCommand("steady", "Time publish-to-visible at a steady rate, or find the highest rate", measure.Steady),
		s.newCommand("kinds", "Time each kind and option, and its longest Redis command", measure.Kinds),
		s.newCommand("submit", "Time requests to a capped counter", measure.Submit),
		s.newCommand("rank", "Time submit requests that ask for a rank, over NATS and HTTP", httpwrites.Rank),
		s.newCommand("post", "Compare POST /v1/events with JetStream publishers", httpwrites.Events),
		s.newCommand("ledger", "Compare the drain rates of few and many ids with little memory", measure.Ledger),
		s.newCommand("horizon", "Check that the ledger stops growing at id_horizon", measure.Horizon),
		s.newCommand("memory", "Compare peak RSS with the memory setting", measure.Memory),
		s.newCommand("import", "Time a file import with the embedded servers, beside DuckDB", measure.Import),
		s.newCommand("backfill", "Time the live views while a new one fills", measure.Backfill),
		s.newCommand("publish", "Time worker publish on large files", measure.Publish),
		s.newCommand("reads", "Time every read through Go, HTTP and the query program", measure.Reads),
		s.newCommand("range", "Time top over a range of daily boards", boardreads.Range),
		s.newCommand("retention", "Time retention over daily sets", boardreads.Retention),
		s.newCommand("export", "Time the export of a large board and set, and check each member", boardreads.Export),
		s.newCommand("groups", "Time top over many groups, in each kind that ranks them", grouptop.Measure),
		s.newCommand("scores", "Time rolling boards, means, tiebreak, fields and overall boards", scores.Options),
		s.newCommand("rolling", "Time Redis while a large step leaves a rolling board", scores.Expiry),
		s.newCommand("accuracy", "Count how often distinct estimates are inside their bounds", measure.Accuracy),
		s.newCommand("scale", "Compare the cost of a load with many groups and many views", measure.Scale),
		s.newCommand("notifications", "Time notifications, and what a rule costs", notifications.Measure),
		s.newCommand("commands", "Time a rebuild, a start and a ban after many past commands", commands.History),
		s.newCommand("idle", "Measure the CPU of an idle worker", measure.Idle),
	)
	return root
}

func (s *settings) newCommand(name, summary string, declare scenario.Scenario) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: summary, Args: cobra.NoArgs}
	run := declare(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := checkSizes(cmd.LocalNonPersistentFlags()); err != nil {
			return err
		}
		return s.run(cmd, run)
	}
	return cmd
}

// checkSizes rejects a numeric flag that is negative, or zero unless its usage text gives 0 a meaning.
func checkSizes(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		size, isNumeric := parseSize(flag.Value.String())
		allowsZero := strings.Contains(flag.Usage, "; 0 ")
		if flag.Changed && isNumeric && (size < 0 || size == 0 && !allowsZero) {
			err = fmt.Errorf("--%s must be more than zero", flag.Name)
		}
	})
	return err
}

// parseSize parses a number or a duration.
func parseSize(text string) (size float64, ok bool) {
	if duration, err := time.ParseDuration(text); err == nil {
		return duration.Seconds(), true
	}
	size, err := strconv.ParseFloat(text, 64)
	return size, err == nil
}

func (s *settings) run(cmd *cobra.Command, run scenario.Run) error {
	programDir := s.programDir
	if programDir == "" {
		buildDir, err := os.MkdirTemp("", "tally-programs-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(buildDir)
		if err := testenv.Build(cmd.Context(), buildDir); err != nil {
			return err
		}
		programDir = buildDir
	}
	programDir, err := filepath.Abs(programDir)
	if err != nil {
		return err
	}
	session := &scenario.Session{ProgramDir: programDir, Seed: s.seed, Out: cmd.OutOrStdout()}
	if err := run(cmd.Context(), session); err != nil {
		return err
	}
	if s.strict && session.MissedTargets > 0 {
		return fmt.Errorf("targets missed: %d", session.MissedTargets)
	}
	return nil
}
