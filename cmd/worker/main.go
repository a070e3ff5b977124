// Command worker keeps Tallyline's views current, and sends it events and
// corrections.
package main

import (
	"errors"
	"os"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/schema"
)

func main() { cli.Main(newRootCommand()) }

// app holds the flags that every command takes.
type app struct {
	location   *cli.Location
	configPath string
	logLevel   string
	log        zerolog.Logger
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "worker",
		Short: "Count events from NATS into views in Redis",
		Long: `Count events from NATS into views in Redis, exactly once. The query program reads the views.

With no server named, NATS and Redis are embedded and keep their data in --data.
Exit status: 0 done, 1 failed, 2 wrong usage or configuration.`,
		Example: `  worker init events.csv             write tally.yaml from a sample
  worker publish --wait events.csv   count a file
  worker run                         count what is sent to NATS, until stopped`,
	}
	a := &app{location: cli.AddLocation(root)}
	flags := root.PersistentFlags()
	flags.StringVar(&a.configPath, "config", cli.DefaultConfig, "configuration `FILE`")
	flags.String("nats", "", "NATS `URL`s, comma-separated, or \"embedded\" (default $NATS_URL, or else embedded)")
	flags.String("context", "", "`NAME` of a context saved by the nats tool (default $NATS_CONTEXT)")
	flags.StringVar(&a.logLevel, "log-level", "",
		"`LEVEL`: debug, info, warn or error (default: info for run, otherwise warn)")
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml") // fails only for an unknown flag
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return a.openLog(cmd) }

	root.AddCommand(
		newInitCommand(a), newPublishCommand(a), newRunCommand(a), newCheckCommand(a),
		newRebuildCommand(a), newDropCommand(a), newAcceptGapCommand(a), newNotificationsCommand(a),
		newBanCommand(a), newUnbanCommand(a), newForgetCommand(a), newSetCommand(a), newRetractCommand(a),
	)
	return root
}

func (a *app) openLog(cmd *cobra.Command) error {
	level, err := zerolog.ParseLevel(a.logLevel)
	switch {
	case err != nil:
		return errors.New("--log-level takes debug, info, warn or error")
	case a.logLevel == "" && cmd.Name() == "run":
		level = zerolog.InfoLevel
	case a.logLevel == "":
		level = zerolog.WarnLevel
	}
	a.log = cli.NewLogger(cmd.ErrOrStderr()).Level(level)
	return nil
}

// loadConfig reads --config, and applies --namespace to it.
func (a *app) loadConfig() (*schema.Config, error) {
	text, err := os.ReadFile(a.configPath)
	if errors.Is(err, os.ErrNotExist) {
		return nil, cli.Usagef("there is no %s: write one with `worker init SAMPLE`, or name yours with --config",
			a.configPath)
	}
	if err != nil {
		return nil, cli.Usagef("read the configuration: %w", err)
	}
	config, err := schema.ParseConfig(a.configPath, text)
	if err != nil {
		return nil, err
	}
	config.Namespace, err = a.location.NamespaceOr(config.Namespace)
	return config, err
}
