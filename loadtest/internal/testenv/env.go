// Package testenv runs real servers and the product's programs as processes on
// loopback, in a temporary directory. It never touches existing data, and
// leaves nothing behind.
package testenv

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/pipeline"
	"github.com/tallyline/tallyline/schema"
)

const configName = "tally.yaml"

// ZoneDirectory is the programs' ZONEINFO, relative to Env.Dir. A zone that it lacks comes from the host.
const ZoneDirectory = "zoneinfo"

// Build compiles worker, query and nats-server into dir. It must run inside
// the module.
func Build(ctx context.Context, dir string) error {
	const commands = "github.com/tallyline/tallyline/cmd/"
	output, err := exec.CommandContext(ctx, "go", "build", "-o", dir+string(filepath.Separator),
		commands+"worker", commands+"query", "github.com/nats-io/nats-server/v2").CombinedOutput()
	if err != nil {
		return fmt.Errorf("building the programs (run this inside the checkout): %w\n%s", err, output)
	}
	return nil
}

// Env is a set of servers, with clients for them.
type Env struct {
	Dir        string
	NATSNodes  []*Process
	RedisNodes []*RedisNode

	// The addresses given to programs. A Proxy may be put in their place.
	NATSURL, RedisURL string

	NATS      *nats.Conn
	JetStream jetstream.JetStream
	Redis     redis.UniversalClient

	// Set by Configure.
	Config *schema.Config
	Reader *aggregates.Reader

	programDir   string
	mu           sync.Mutex
	processCount int
	cleanups     []func()
}

// Setup adds servers to an environment.
type Setup func(context.Context, *Env) error

// WithEnv runs body on a new environment, and takes the environment down after it. programs is a
// directory that Build filled.
func WithEnv(ctx context.Context, programDir string, body func(*Env) error, setups ...Setup) error {
	dir, err := os.MkdirTemp("", "tally-load-")
	if err != nil {
		return err
	}
	env := &Env{Dir: dir, programDir: programDir}
	defer func() {
		for _, cleanup := range slices.Backward(env.cleanups) {
			cleanup()
		}
		_ = os.RemoveAll(dir)
	}()
	for _, setup := range setups {
		if err := setup(ctx, env); err != nil {
			return err
		}
	}
	return body(env)
}

// Cleanup runs f when the environment is torn down, before those registered earlier.
func (env *Env) Cleanup(f func()) {
	env.mu.Lock()
	defer env.mu.Unlock()
	env.cleanups = append(env.cleanups, f)
}

// Configured is a Setup that writes the configuration, and creates the streams
// that the worker would.
func Configured(yaml string) Setup {
	return func(ctx context.Context, env *Env) error {
		if err := env.Configure(yaml); err != nil {
			return err
		}
		if err := env.createSources(ctx); err != nil {
			return err
		}
		return RetryRequest(ctx, "the streams", env.Deployment().Prepare)
	}
}

// Configure writes the configuration for the programs started from now on.
func (env *Env) Configure(yaml string) (err error) {
	env.Config, err = schema.ParseConfig(configName, []byte(yaml))
	if err != nil {
		return err
	}
	env.Reader = aggregates.NewReader(env.Redis, env.Config.Namespace)
	return env.WriteConfigFile(yaml)
}

// WriteConfigFile replaces the programs' configuration file, and leaves env.Config as it is.
func (env *Env) WriteConfigFile(yaml string) error { return env.WriteFile(configName, []byte(yaml)) }

// WriteFile atomically replaces the file at a path relative to env.Dir.
func (env *Env) WriteFile(relativePath string, content []byte) error {
	path := filepath.Join(env.Dir, relativePath)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Deployment is the product's handle on the environment's servers.
func (env *Env) Deployment() pipeline.Deployment {
	return pipeline.Deployment{Config: env.Config, NATS: env.NATS, Redis: env.Redis, Log: zerolog.Nop()}
}

// newProcess prepares a process whose environment names the environment's servers and no others.
func (env *Env) newProcess(program string, args []string) *Process {
	variables := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "NATS_") || strings.HasPrefix(setting, "TALLY") ||
			strings.HasPrefix(setting, "REDIS_URL=")
	})
	if env.NATSURL != "" {
		variables = append(variables, "NATS_URL="+env.NATSURL, "REDIS_URL="+env.RedisURL)
	}
	variables = append(variables, "XDG_CONFIG_HOME="+env.Dir) // no NATS context of the user's
	variables = append(variables, "ZONEINFO="+filepath.Join(env.Dir, ZoneDirectory))
	if !filepath.IsAbs(program) {
		program = filepath.Join(env.programDir, program)
	}
	env.mu.Lock()
	defer env.mu.Unlock()
	env.processCount++
	name := fmt.Sprintf("%s-%d", filepath.Base(program), env.processCount)
	return &Process{Name: name, dir: env.Dir, argv: append([]string{program}, args...), env: variables}
}

// Spawn starts one of the built programs, or any other by its absolute path.
func (env *Env) Spawn(program string, args ...string) (*Process, error) {
	p := env.newProcess(program, args)
	if err := p.Start(); err != nil {
		return nil, err
	}
	env.Cleanup(p.Kill)
	return p, nil
}

// Measure runs a program to its end.
func (env *Env) Measure(ctx context.Context, program string, args ...string) (RunStats, error) {
	p, err := env.Spawn(program, args...)
	if err != nil {
		return RunStats{}, err
	}
	return p.WaitAndMeasure(ctx)
}

// Output runs a program to its end and returns its standard output.
func (env *Env) Output(ctx context.Context, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := env.newProcess(program, args).newCommand(ctx)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, &stderr)
	}
	return out, nil
}
