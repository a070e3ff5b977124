package faults

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

const (
	upgradeUserCount = 5000
	// upgradeMessageInterval keeps events arriving for the whole of the workers' replacement.
	upgradeMessageInterval = 20 * time.Millisecond
	upgradeMessageCount    = 600
	oldWorkerExitTimeout   = 10 * time.Second
	newerFormatMessage     = "newer format"
)

// upgradeViews has every kind, with only the options and results that both releases share.
var upgradeViews = []workload.View{
	{Name: "points", Definition: "kind: leaderboard, member: user, value: points, periods: [all, day]"},
	{Name: "best", Definition: "kind: leaderboard, member: user, value: points, combine: max, ties: first, " +
		"by: region, periods: [week], timezone: America/New_York"},
	{Name: "allowance", Definition: "kind: leaderboard, member: user, value: points, max_total: 2500"},
	{Name: "online", Definition: "kind: presence, member: user, ttl: 1h"},
	{Name: "visitors", Definition: "kind: distinct, member: user"},
	{Name: "traffic", Definition: "kind: counter, periods: [hour, all], by: device"},
	{Name: "feed", Definition: "kind: recent, size: 50, by: region"},
	{Name: "players", Definition: "kind: set, member: user, periods: [day], max_members: 1000"},
	{Name: "known", Definition: fmt.Sprint("kind: seen, member: user, capacity: ", upgradeUserCount)},
	{Name: "cards", Definition: "kind: profile, member: user, fields: [name, region]"},
	{Name: "timers", Definition: "kind: due, member: user, at: due, cancel: {type: cancel}"},
}

// Upgrade replaces two workers of the previous release one at a time, while events arrive. Their stream has been
// trimmed, so nothing can be rebuilt.
func Upgrade(flags *pflag.FlagSet) scenario.Run {
	previousDir := flags.String("previous", "", "directory with the previous release's worker and query (required)")
	events := flags.Int("events", 300_000, "events to send, half of them before the upgrade")
	return func(ctx context.Context, s *scenario.Session) error {
		if *previousDir == "" {
			return errors.New("--previous must name the directory of the previous release's programs")
		}
		directory, err := filepath.Abs(*previousDir)
		if err != nil {
			return err
		}
		spec := workload.Backlog(s.Seed, *events, upgradeUserCount)
		spec.IDs = true
		spec.Complete = true
		spec.Zipf = 1.1
		spec.Duplicates = 0.05 // many of them repeat an event that has been trimmed
		spec.Conflicts = 0.005
		spec.PerMessage = max(1, *events/upgradeMessageCount)
		s.PrintHeading("An upgrade from %s, one worker at a time, over %s events", directory, scenario.FormatCount(*events))
		return testenv.WithEnv(ctx, s.ProgramDir, func(env *testenv.Env) error {
			u := &upgradeTest{env: env, session: s, previousDir: directory}
			return s.PrintVerification(u.execute(ctx, spec))
		}, testenv.NATS(1), testenv.Redis())
	}
}

type upgradeTest struct {
	env         *testenv.Env
	session     *scenario.Session
	previousDir string
	oldWorkers  []*testenv.Process
	newWorkers  []*testenv.Process
}

func (u *upgradeTest) getOldProgram(name string) string { return filepath.Join(u.previousDir, name) }

func (u *upgradeTest) execute(ctx context.Context, spec workload.Spec) error {
	if err := u.startOldWorkers(ctx); err != nil {
		return err
	}
	model, err := oracle.New(u.env.Config)
	if err != nil {
		return err
	}
	replacement, replacementCtx := errgroup.WithContext(ctx)
	for message := range spec.Messages() {
		if message.Number == spec.MessageCount()/2 {
			if err := u.prepareUpgrade(ctx, model); err != nil {
				return err
			}
			replacement.Go(func() error { return u.replaceWorkers(replacementCtx) })
		}
		if message.Number >= spec.MessageCount()/2 {
			_ = testenv.Sleep(replacementCtx, upgradeMessageInterval) // Wait returns the cause
		}
		if err := scenario.PublishWithRetry(ctx, u.env, message); err != nil {
			return errors.Join(err, replacement.Wait())
		}
		model.Add(0, time.Now(), message.Events...)
	}
	if err := replacement.Wait(); err != nil {
		return err
	}
	if err := scenario.WaitUntilCaughtUp(ctx, u.env, u.newWorkers...); err != nil {
		return err
	}
	_, err = u.env.Output(ctx, u.getOldProgram("query"), "top", "points")
	if err == nil || !strings.Contains(err.Error(), newerFormatMessage) {
		return errors.Join(errors.New("the old query program did not refuse the newer format"), err)
	}
	return scenario.Check(ctx, u.env, model)
}

func (u *upgradeTest) startOldWorkers(ctx context.Context) error {
	if err := u.env.Configure(workload.Config(workload.Identified+"source: {retain: 1s}\n", upgradeViews...)); err != nil {
		return err
	}
	for range 2 {
		worker, err := u.env.Spawn(u.getOldProgram("worker"), "run")
		if err != nil {
			return err
		}
		u.oldWorkers = append(u.oldWorkers, worker)
		if err := scenario.WaitUntilCaughtUp(ctx, u.env, worker); err != nil {
			return err
		}
	}
	return nil
}

// prepareUpgrade bans the most active user with the old program, and waits until the old workers have trimmed the
// whole stream.
func (u *upgradeTest) prepareUpgrade(ctx context.Context, model *oracle.Oracle) error {
	ban := oracle.Command{Action: oracle.Ban, Member: workload.User(0)}
	if _, err := u.env.Output(ctx, u.getOldProgram("worker"), "ban", ban.Member); err != nil {
		return err
	}
	model.ApplyCommand(ban, time.Now())
	return testenv.RetryRequest(ctx, "the old workers to trim the stream", func(ctx context.Context) error {
		stream, err := u.env.JetStream.Stream(ctx, u.env.Config.OwnStream())
		if err == nil && stream.CachedInfo().State.Msgs > 0 {
			return fmt.Errorf("it holds %d messages", stream.CachedInfo().State.Msgs)
		}
		return err
	})
}

// replaceWorkers replaces the standby first, so that the format changes under the worker that has the stream.
func (u *upgradeTest) replaceWorkers(ctx context.Context) error {
	holder, standby := u.oldWorkers[0], u.oldWorkers[1]
	if err := errors.Join(testenv.Sleep(ctx, time.Second), standby.Stop(ctx), holder.CheckRunning()); err != nil {
		return err
	}
	start := time.Now()
	if err := u.startNewWorker(); err != nil {
		return err
	}
	exitCtx, cancel := context.WithTimeout(ctx, oldWorkerExitTimeout)
	defer cancel()
	err := holder.Wait(exitCtx)
	exit, hasExited := errors.AsType[*exec.ExitError](err)
	if !hasExited || exit.ExitCode() != 1 || !strings.Contains(holder.LogTail(), newerFormatMessage) {
		return errors.Join(errors.New("the old worker did not exit with status 1 and name the newer format"), err)
	}
	u.session.PrintValue("the old worker exited with status 1 after", scenario.RoundDuration(time.Since(start)))
	return u.startNewWorker()
}

func (u *upgradeTest) startNewWorker() error {
	worker, err := u.env.Spawn("worker", "run")
	u.newWorkers = append(u.newWorkers, worker)
	return err
}
