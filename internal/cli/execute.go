// Package cli holds what the worker and query commands share: exit statuses,
// signals, logs, and the flags that say where the data is.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/safetext"
	"github.com/tallyline/tallyline/internal/servers/connect"
	"github.com/tallyline/tallyline/internal/servers/embedded"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

// Exit statuses.
const (
	ExitDone     = 0
	ExitFailed   = 1
	ExitUsage    = 2 // wrong usage or configuration
	ExitNoMember = 3
)

// version is set by the linker in a release.
var version string

// Version returns the release version, or else the module version in the build information.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// Usagef is usage.Errorf.
func Usagef(format string, args ...any) error { return usage.Errorf(format, args...) }

// Main runs a program and exits. SIGINT or SIGTERM cancels the command's
// context; a second one ends the process at once.
func Main(root *cobra.Command) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(Execute(ctx, root, os.Args[1:]))
}

// Execute runs a command line, prints any error and returns the exit status.
func Execute(ctx context.Context, root *cobra.Command, args []string) int {
	root.Version = Version()
	root.SilenceErrors = true
	root.SilenceUsage = true
	allowLeadingBoolFlags(root)
	root.SetArgs(escapeNegativeNumbers(root, args))
	started := false
	addBeforeRunHook(root, func(args []string) {
		started = true
		for i := range args {
			args[i] = strings.TrimPrefix(args[i], escapePrefix)
		}
	})

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return ExitDone
	case !started: // cobra refused the command line
		message := strings.TrimSpace(strings.ReplaceAll(err.Error(), escapePrefix, ""))
		err = usage.Errorf("%s\nSee `%s --help`.", message, cmd.CommandPath())
	case ctx.Err() != nil && err.Error() == context.Canceled.Error():
		err = errors.New("interrupted")
	}
	fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", root.Name(), safetext.Lines(err.Error()))
	return getExitStatus(err)
}

// usageErrors end a command with ExitUsage, as a *schema.ConfigError does.
var usageErrors = []error{usage.Err, aggregates.ErrNoView, connect.ErrSetting, embedded.ErrNoData}

func getExitStatus(err error) int {
	_, isConfigError := errors.AsType[*schema.ConfigError](err)
	switch {
	case errors.Is(err, aggregates.ErrNoMember):
		return ExitNoMember
	case isConfigError, slices.ContainsFunc(usageErrors, func(target error) bool { return errors.Is(err, target) }):
		return ExitUsage
	}
	return ExitFailed
}

func addBeforeRunHook(cmd *cobra.Command, hook func(args []string)) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			hook(args)
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		addBeforeRunHook(sub, hook)
	}
}
