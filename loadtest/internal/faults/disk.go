package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"

	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// Disk fills the disk under a worker's embedded servers, again and again.
func Disk(flags *pflag.FlagSet) scenario.Run {
	faults := flags.Int("faults", 3, "times to fill the disk")
	events := flags.Int("events", 200_000, "events to send")
	fileLimit := flags.Bool("file-limit", false, "use a limit on the size of files, even where a tmpfs can be mounted")
	return func(ctx context.Context, s *scenario.Session) error {
		const users = 5000
		spec := workload.Backlog(s.Seed, *events, users).Hostile()
		spec.Zipf = 1.1
		spec.PerMessage = 100
		return testenv.WithEnv(ctx, s.ProgramDir, func(env *testenv.Env) error {
			d := &diskTest{env: env, directory: filepath.Join(env.Dir, "disk")}
			method, err := d.chooseMethod(ctx, 500e6+600*spec.Events, *fileLimit)
			if err != nil {
				return err
			}
			s.PrintHeading("A full disk under the embedded servers, by %s, %d times", method, *faults)
			if err := d.start(ctx, workload.Config(workload.Identified, workload.EveryKind(users)...)); err != nil {
				return err
			}
			if err := d.send(ctx, spec, *faults); err != nil {
				return err
			}
			s.PrintValue("times that a publisher was refused", d.rejectionCount)
			if d.rejectionCount == 0 {
				return errors.New("no publisher was ever refused, so nothing was tested: send more --events")
			}
			if err := scenario.WaitUntilCaughtUp(ctx, env, d.worker); err != nil {
				return err
			}
			return s.PrintVerification(scenario.Verify(ctx, env, spec))
		})
	}
}

type diskTest struct {
	env            *testenv.Env
	directory      string
	worker         *testenv.Process
	fill, free     func() error
	rejectionCount int
}

func (d *diskTest) chooseMethod(ctx context.Context, bytes int, fileLimit bool) (string, error) {
	if err := os.Mkdir(d.directory, 0o700); err != nil {
		return "", err
	}
	if !fileLimit &&
		exec.CommandContext(
			ctx,
			"mount",
			"-t",
			"tmpfs",
			"-o",
			fmt.Sprint("size=", bytes),
			"tmpfs",
			d.directory,
		).Run() == nil {
		d.env.Cleanup(
			func() { _ = exec.CommandContext(context.WithoutCancel(ctx), "umount", "--lazy", d.directory).Run() },
		)
		fillerPath := filepath.Join(d.directory, "filler")
		d.free = func() error { return os.Remove(fillerPath) }
		d.fill = func() error {
			if err := os.WriteFile(fillerPath, make([]byte, bytes), 0o600); !errors.Is(err, syscall.ENOSPC) {
				return errors.Join(errors.New("the tmpfs did not fill up"), err)
			}
			return nil
		}
		return "a tmpfs", nil
	}
	if _, err := exec.LookPath("prlimit"); err != nil {
		return "", errors.New("this scenario cannot run here: it needs the right to mount a tmpfs, or Linux's prlimit")
	}
	limit := func(options string) error {
		return exec.CommandContext(ctx, "prlimit", "--pid", strconv.Itoa(d.worker.PID()), "--fsize="+options+":").Run()
	}
	d.fill = func() error { return limit("1") }
	d.free = func() error { return limit("unlimited") }
	return "a file size limit (no tmpfs: NATS meets it, and Redis does not)", nil
}

func (d *diskTest) start(ctx context.Context, yaml string) (err error) {
	env := d.env
	data := filepath.Join(d.directory, "data")
	address := testenv.FreePort().Address()
	env.UseRedis(redis.NewClient(&redis.Options{Network: "unix", Addr: filepath.Join(data, "redis", "redis.sock")}))
	if err := env.Configure(yaml); err != nil {
		return err
	}
	d.worker, err = scenario.StartWorker(ctx, env, "--data", data, "--listen", address)
	if err != nil {
		return err
	}
	return env.ConnectNATS(ctx, "nats://"+address)
}

// send fills the disk at even steps, and goes on publishing until it is rejected.
func (d *diskTest) send(ctx context.Context, spec workload.Spec, faults int) error {
	full := false
	fillCount := 0
	for m := range spec.Messages() {
		if !full && fillCount < m.Number*(faults+1)/spec.MessageCount() {
			if err := d.fill(); err != nil {
				return err
			}
			full = true
			fillCount++
		}
		if !full {
			if err := scenario.PublishWithRetry(ctx, d.env, m); err != nil {
				return err
			}
		} else if scenario.TryPublish(ctx, d.env, m) != nil {
			full = false
			d.rejectionCount++
			if err := d.recover(ctx, m); err != nil {
				return err
			}
		}
	}
	if full {
		return d.free()
	}
	return nil
}

// recover leaves the disk full for a moment, frees it, and stores the rejected
// message. The worker must recover without a restart.
func (d *diskTest) recover(ctx context.Context, rejected workload.Message) error {
	if err := errors.Join(testenv.Sleep(ctx, time.Second), d.free(), d.worker.CheckRunning()); err != nil {
		return err
	}
	return scenario.PublishWithRetry(ctx, d.env, rejected)
}
