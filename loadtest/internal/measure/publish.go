package measure

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/testevent"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

type fileFormat struct {
	extension, header string
	appendRow         func([]byte, *testevent.Event) []byte
}

var (
	jsonLinesFormat = fileFormat{"jsonl", "", func(row []byte, e *testevent.Event) []byte {
		return append(workload.AppendJSON(row, e, false), '\n')
	}}
	csvFormat = fileFormat{"csv", "type,user,room,points,time\n", func(row []byte, e *testevent.Event) []byte {
		return fmt.Appendf(row, "%s,%s,%s,%s,%d\n", e.Type, e.User, e.Room, e.Points, e.Time/1000)
	}}
)

// Publish times `worker publish` of a large file, with no worker running.
func Publish(flags *pflag.FlagSet) scenario.Run {
	megabytes := flags.Int("megabytes", 1000, "size of each file")
	only := addOnlyFlag(flags, "formats")
	return func(ctx context.Context, s *scenario.Session) error {
		formats := []fileFormat{jsonLinesFormat, csvFormat}
		selected, err := selectByName(only, formats, func(format fileFormat) string { return format.extension })
		if err != nil {
			return err
		}
		for _, format := range selected {
			spec := newStandardSpec(s.Seed, 1, standardUsers)
			for m := range spec.Messages() {
				spec.Events = *megabytes * 1e6 / len(format.appendRow(nil, &m.Events[0]))
			}
			if err := s.WithServers(ctx, workload.Config(workload.Timed, workload.Plain), func(env *testenv.Env) error {
				return publishFile(ctx, s, env, format, spec)
			}); err != nil {
				return err
			}
		}
		return nil
	}
}

func publishFile(
	ctx context.Context,
	s *scenario.Session,
	env *testenv.Env,
	format fileFormat,
	spec workload.Spec,
) error {
	path := filepath.Join(env.Dir, "events."+format.extension)
	size, err := format.write(path, spec)
	if err != nil {
		return err
	}
	s.PrintHeading("%s: %s, %s events", format.extension, humanize.Bytes(size), scenario.FormatCount(spec.Events))
	stats, err := env.Measure(ctx, "worker", "publish", path)
	if err != nil {
		return err
	}
	rate := scenario.NewRate(spec.Events, stats.Elapsed)
	s.PrintTarget("worker publish", rate, "at least 500,000", rate >= 500_000)
	s.PrintMemory("its peak memory", stats.PeakRSS, 200e6)

	if _, err := scenario.Drain(ctx, env); err != nil {
		return err
	}
	model, err := oracle.New(env.Config)
	if err != nil {
		return err
	}
	spec.Feed(model, nil) // the publisher makes its own messages
	return s.PrintVerification(scenario.Check(ctx, env, model))
}

func (f fileFormat) write(path string, spec workload.Spec) (size uint64, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriter(file)
	rows := []byte(f.header)
	for m := range spec.Messages() {
		for i := range m.Events {
			rows = f.appendRow(rows, &m.Events[i])
		}
		_, _ = out.Write(rows) // Flush returns the error
		size += uint64(len(rows))
		rows = rows[:0]
	}
	return size, errors.Join(out.Flush(), file.Sync(), file.Close())
}
