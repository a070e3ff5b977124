package cli

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/tallyline/tallyline/internal/servers/connect"
	"github.com/tallyline/tallyline/internal/servers/embedded"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

const (
	// Embedded is the URL value that selects a server in the data directory.
	Embedded = "embedded"
	// DefaultConfig is the configuration file that both programs look for.
	DefaultConfig = "tally.yaml"
)

// Location holds the flags that locate the views: --redis, --namespace
// and --data.
type Location struct {
	flags         *pflag.FlagSet
	dataDirectory string
}

// AddLocation adds the flags to root as persistent flags.
func AddLocation(root *cobra.Command) *Location {
	l := &Location{flags: root.PersistentFlags()}
	// The variable is not the flag's default, or --help would print its password.
	l.flags.String("redis", "", "Redis `URL`, or \"embedded\" (default $REDIS_URL, or else embedded)")
	l.flags.String("namespace", "",
		"`NAME` that prefixes subjects, streams and keys (default: the configuration's, or tally)")
	l.flags.StringVar(&l.dataDirectory, "data", ".tally", "`DIRECTORY` of the embedded servers")
	_ = root.MarkPersistentFlagDirname("data") // fails only for an unknown flag
	return l
}

// GetDataDirectory returns the value of --data.
func (l *Location) GetDataDirectory() embedded.DataDirectory {
	return embedded.DataDirectory(l.dataDirectory)
}

// Setting returns a flag's value, or else a variable's, or else "". An empty
// one is refused: it is most often a secret that failed to load, and falling
// back to an embedded server would put the data in the wrong server.
func (l *Location) Setting(flagName, variable string) (string, error) {
	source := variable
	value, given := os.LookupEnv(variable)
	if flag := l.flags.Lookup(flagName); flag.Changed {
		source = "--" + flagName
		value = flag.Value.String()
		given = true
	}
	value = strings.TrimSpace(value)
	if given && value == "" {
		return "", usage.Errorf("%s is empty: give it a value, or leave it unset", source)
	}
	return value, nil
}

// RedisURL returns --redis or $REDIS_URL: a URL, Embedded, or "" if neither is set.
func (l *Location) RedisURL() (string, error) {
	if l.dataDirectory == "" {
		return "", usage.Errorf("--data is empty: name a directory, or omit the flag")
	}
	return l.Setting("redis", "REDIS_URL")
}

// NamespaceOr returns --namespace if it was given, and otherwise fallback.
func (l *Location) NamespaceOr(fallback string) (string, error) {
	if flag := l.flags.Lookup("namespace"); flag.Changed {
		fallback = flag.Value.String()
	}
	if err := schema.CheckName(fallback); err != nil {
		return "", usage.Errorf("namespace: %w", err)
	}
	return fallback, nil
}

// Namespace is for a program that needs no configuration: --namespace, or else
// what ./tally.yaml names, or else the default.
func (l *Location) Namespace() (string, error) {
	var file struct{ Namespace string }
	text, _ := os.ReadFile(DefaultConfig) // the file is optional
	if !l.flags.Changed("namespace") && bytes.Contains(text, []byte("namespace")) {
		if err := yaml.Unmarshal(text, &file); err != nil {
			return "", usage.Errorf("cannot read the namespace from %s: %w; fix the file or pass --namespace",
				DefaultConfig, err)
		}
	}
	return l.NamespaceOr(cmp.Or(file.Namespace, schema.DefaultNamespace))
}

// Redis is a client of the Redis that the flags chose.
type Redis struct {
	Client   redis.UniversalClient
	Embedded bool
	// Close closes the client, and stops an embedded server that it started.
	Close func() error
}

// OpenRedis connects to a named Redis. The embedded one is started by the
// client's first command, which fails with embedded.ErrNoData for as long as
// there is no data directory: nothing is created here.
func (l *Location) OpenRedis(ctx context.Context, log zerolog.Logger) (*Redis, error) {
	url, err := l.RedisURL()
	if err != nil {
		return nil, err
	}
	if url == "" || url == Embedded {
		server := embedded.OpenRedis(l.GetDataDirectory(), log)
		return &Redis{Client: server.Client, Embedded: true, Close: server.Close}, nil
	}
	client, err := connect.Redis(ctx, url)
	if err != nil {
		return nil, err
	}
	return &Redis{Client: client, Close: client.Close}, nil
}
