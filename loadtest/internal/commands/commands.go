// Package commands measures what operators' commands cost.
package commands

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
	"github.com/tallyline/tallyline/pipeline/admin"
)

const (
	maxSlowdown = 2
	sampleCount = 5 // of each short step; the figure is their median
	viewName    = "points"
)

var config = workload.Config(workload.Timed,
	workload.View{Name: viewName, Definition: "kind: leaderboard, member: user, value: points, by: room"})

// pastCommand is a command that follows the first messageCount messages.
type pastCommand struct {
	command      oracle.Command
	messageCount int
}

// step is one timed operation.
type step struct {
	label       string
	sampleCount int
	run         func() error
}

// History compares a deployment that has many past bans and forgets with one that has none.
func History(flags *pflag.FlagSet) scenario.Run {
	commandCount := flags.Int("commands", 100_000, "bans and forgets, in equal numbers, spread among the events")
	eventCount := flags.Int("events", 3_000_000, "events of history")
	userCount := flags.Int("users", 500_000, "users to draw from")
	groupCount := flags.Int("groups", 200, "groups of the leaderboard")
	return func(ctx context.Context, s *scenario.Session) error {
		spec := workload.Backlog(s.Seed, *eventCount, *userCount)
		spec.PerMessage = 100
		spec.Rooms = *groupCount
		s.PrintHeading("%s events in %s groups, with no commands and after %s",
			scenario.FormatCount(*eventCount), scenario.FormatCount(*groupCount), scenario.FormatCount(*commandCount))
		baseline := map[string]time.Duration{}
		err := measureSteps(ctx, s, spec, nil, func(label string, elapsed time.Duration) { baseline[label] = elapsed })
		if err != nil {
			return err
		}
		commands := generateCommands(spec, *commandCount)
		return s.PrintVerification(measureSteps(ctx, s, spec, commands, func(label string, elapsed time.Duration) {
			value := fmt.Sprintf("%v, then %v", scenario.RoundDuration(baseline[label]), scenario.RoundDuration(elapsed))
			s.PrintTarget(label, value, "at most twice as long", elapsed <= maxSlowdown*baseline[label])
		}))
	}
}

func generateCommands(spec workload.Spec, count int) []pastCommand {
	random := rand.New(rand.NewPCG(spec.Seed, 2))
	commands := make([]pastCommand, count)
	for i := range commands {
		action := []oracle.Action{oracle.Ban, oracle.Forget}[i%2]
		commands[i].command = oracle.Command{Action: action, Member: workload.User(random.IntN(spec.Users))}
		commands[i].messageCount = spec.MessageCount() * i / count
	}
	return commands
}

// measureSteps times each step on new servers, and then checks the view if there are commands.
func measureSteps(
	ctx context.Context, s *scenario.Session, spec workload.Spec, commands []pastCommand,
	report func(label string, elapsed time.Duration),
) error {
	return s.WithServers(ctx, config, func(env *testenv.Env) error {
		if err := scenario.PublishAll(ctx, env, spec); err != nil {
			return err
		}
		if err := storeCommands(ctx, env, commands); err != nil {
			return err
		}
		for _, next := range listSteps(ctx, env) {
			var times []time.Duration
			for range next.sampleCount {
				start := time.Now()
				if err := next.run(); err != nil {
					return fmt.Errorf("%s: %w", next.label, err)
				}
				times = append(times, time.Since(start))
			}
			report(next.label, scenario.Percentile(times, 0.5))
		}
		if commands == nil {
			return nil
		}
		return verifyView(ctx, env, spec, commands)
	})
}

// listSteps returns steps that each start a process, as an operator's would, so none has a cache of the commands.
func listSteps(ctx context.Context, env *testenv.Env) []step {
	drainStream := func() error {
		_, err := scenario.Drain(ctx, env)
		return err
	}
	client := admin.New(admin.Options(env.Deployment()))
	banCount := 0
	return []step{
		{"a build in an empty Redis", 1, drainStream},
		{"a start", sampleCount, drainStream},
		{"a rebuild", 1, func() error {
			if err := client.Rebuild(ctx, viewName, false); err != nil {
				return err
			}
			return drainStream()
		}},
		{"the next ban, until it is applied", sampleCount, func() error {
			banCount++
			if _, err := client.Ban(ctx, getAbsentMember(banCount), ""); err != nil {
				return err
			}
			return drainStream()
		}},
	}
}

func getAbsentMember(number int) string { return fmt.Sprint("absent", number) }

// storeCommands writes the control stream's messages itself, because a client cannot put a command before an event
// that is already stored. docs/stored-format.md describes them.
func storeCommands(ctx context.Context, env *testenv.Env, commands []pastCommand) error {
	events, err := env.JetStream.Stream(ctx, env.Config.OwnStream())
	if err != nil {
		return err
	}
	control, err := env.JetStream.Stream(ctx, env.Config.Namespace+"_control")
	if err != nil {
		return err
	}
	streamID, prefix := events.CachedInfo().Config.Metadata["tallyline_id"], env.Config.Namespace+".control."
	sequence := control.CachedInfo().State.LastSeq + 1
	for _, past := range commands {
		body := &writer.Command{Op: writer.OpBan, Member: past.command.Member}
		if past.command.Action == oracle.Forget {
			body, err = writer.NewForget(env.Config, past.command.Member, "", nil)
			if err != nil {
				return err
			}
		}
		barriers := map[string]any{
			env.Config.OwnStream(): map[string]any{"stream_id": streamID, "sequence": past.messageCount},
		}
		if err := publishJSON(env.JetStream, prefix+"command", body); err != nil {
			return err
		}
		if err := publishJSON(env.JetStream, fmt.Sprint(prefix, "pin.", sequence), barriers); err != nil {
			return err
		}
		sequence += 2
	}
	select {
	case <-env.JetStream.PublishAsyncComplete(): // a lost message makes the view differ from the oracle
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func publishJSON(js jetstream.JetStream, subject string, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = js.PublishAsync(subject, data, jetstream.WithStallWait(time.Minute))
	}
	return err
}

func verifyView(ctx context.Context, env *testenv.Env, spec workload.Spec, commands []pastCommand) error {
	model, err := scenario.BuildOracleWithHook(ctx, env, func(model *oracle.Oracle, message workload.Message) {
		for len(commands) > 0 && commands[0].messageCount <= message.Number {
			model.ApplyCommand(commands[0].command, time.Now())
			commands = commands[1:]
		}
	}, spec)
	if err != nil {
		return err
	}
	for number := range sampleCount {
		model.ApplyCommand(oracle.Command{Action: oracle.Ban, Member: getAbsentMember(number + 1)}, time.Now())
	}
	model.MaxLookups = 10
	return scenario.Check(ctx, env, model)
}
