package cli_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

type action func(cmd *cobra.Command, location *cli.Location, args []string) error

func execute(t *testing.T, run action, args ...string) (status int, output string) {
	t.Helper()
	root := &cobra.Command{Use: "tool"}
	location := cli.AddLocation(root)
	sub := &cobra.Command{
		Use: "do", RunE: func(cmd *cobra.Command, args []string) error { return run(cmd, location, args) },
	}
	sub.Flags().IntP("min", "m", 0, "")
	sub.Flags().Bool("json", false, "")
	root.AddCommand(sub)
	var out strings.Builder
	root.SetOut(&out)
	root.SetErr(&out)
	return cli.Execute(t.Context(), root, args), out.String()
}

func failWith(err error) action {
	return func(*cobra.Command, *cli.Location, []string) error { return err }
}

func TestExitStatuses(t *testing.T) {
	for expected, errs := range [][]error{
		{nil},
		{errors.New("broken")},
		{usage.Errorf("no"), aggregates.ErrUsage, aggregates.ErrNoView, &schema.ConfigError{}},
		{fmt.Errorf("wrapped: %w", aggregates.ErrNoMember)},
	} {
		for _, err := range errs {
			status, _ := execute(t, failWith(err), "do")
			assert.Equal(t, expected, status, err)
		}
	}
	for _, args := range [][]string{{"od"}, {"do", "--nope"}, {"do", "--min", "x"}} {
		status, output := execute(t, failWith(nil), args...)
		assert.Equal(t, cli.ExitUsage, status, args)
		assert.Contains(t, output, "--help")
	}
}

func TestErrorsEscapeControlCharacters(t *testing.T) {
	_, output := execute(t, failWith(errors.New("a\x1b[2Jb\nc")), "do")
	assert.Equal(t, "tool: a\\x1b[2Jb\nc\n", output)
}

func TestNegativeNumbersAreArguments(t *testing.T) {
	_, output := execute(t, func(cmd *cobra.Command, _ *cli.Location, args []string) error {
		cmd.Print(args, cmd.Flag("min").Value)
		return nil
	}, "do", "-5", "--json", "-.5", "-m", "-2", "--min", "-3", "--data=x", "-1e3", "--", "-7")
	assert.Equal(t, "[-5 -.5 -1e3 -7] -3", output)
}

func TestFlagsMayPrecedeTheCommand(t *testing.T) {
	_, output := execute(t, func(cmd *cobra.Command, _ *cli.Location, args []string) error {
		cmd.Print(args, cmd.Flag("json").Value, cmd.Flag("min").Value)
		return nil
	}, "--json", "--min", "3", "do", "a", "-5")
	assert.Equal(t, "[a -5] true 3", output)

	_, help := execute(t, nil, "--help")
	assert.NotContains(t, help, "--json")
}

func TestTheRedisVariableIsNeverShownAndNeverEmpty(t *testing.T) {
	t.Setenv("REDIS_URL", "redis://:hunter2@127.0.0.1")
	_, help := execute(t, nil, "do", "--help")
	assert.Contains(t, help, "REDIS_URL")
	assert.NotContains(t, help, "hunter2")

	t.Setenv("REDIS_URL", "")
	url := func(_ *cobra.Command, l *cli.Location, _ []string) error { _, err := l.RedisURL(); return err }
	status, output := execute(t, url, "do")
	assert.Equal(t, cli.ExitUsage, status)
	assert.Contains(t, output, "REDIS_URL is empty")
	status, _ = execute(t, url, "do", "--redis", "embedded")
	assert.Equal(t, cli.ExitDone, status)
}

func TestNamespaceComesFromTheFlagThenTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	namespace := func(args ...string) string {
		_, output := execute(t, func(cmd *cobra.Command, l *cli.Location, _ []string) error {
			name, err := l.Namespace()
			cmd.Print(name)
			return err
		}, append(args, "do")...)
		return output
	}
	assert.Equal(t, "tally", namespace())
	require.NoError(t, os.WriteFile("tally.yaml", []byte("namespace: shop\nviews: {}"), 0o600))
	assert.Equal(t, "shop", namespace())
	assert.Contains(t, namespace("--namespace", "a b"), "not a usable name")
	require.NoError(t, os.WriteFile("tally.yaml", []byte("namespace: shop\nviews: {"), 0o600))
	assert.Contains(t, namespace(), "cannot read the namespace")
	assert.Equal(t, "game", namespace("--namespace", "game"))
}
