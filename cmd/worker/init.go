package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/fileimport/infer"
	"github.com/tallyline/tallyline/internal/fileimport/records"
	"github.com/tallyline/tallyline/internal/safetext"
	"github.com/tallyline/tallyline/schema"
)

var shellWordPattern = regexp.MustCompile(`^[\w./@%+=:,-]+$`)

func newInitCommand(a *app) *cobra.Command {
	var spelling records.Spelling
	var force bool
	cmd := &cobra.Command{
		Use:   "init SAMPLE",
		Short: "Write a configuration from a sample of events",
		Long: `Write a commented configuration that works on the sample as it is, and say what was guessed.

The sample is any file that publish takes, or - for standard input. No server is needed.`,
		Example: `  worker init sales.csv
  worker init access.log
  worker init --config game.yaml events.jsonl.gz`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.initConfig(cmd, args[0], spelling, force) },
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace the configuration if there is one")
	addSpellingFlags(cmd, &spelling)
	return cmd
}

func (a *app) initConfig(cmd *cobra.Command, sample string, spelling records.Spelling, force bool) error {
	if _, err := os.Lstat(a.configPath); err == nil && !force {
		return cli.Usagef("%s exists already: replace it with --force, or name another file with --config",
			a.configPath)
	}
	namespace, err := a.location.NamespaceOr(schema.DefaultNamespace)
	if err != nil {
		return err
	}
	guess, err := infer.FromFile(sample, infer.Options{
		Namespace: namespace,
		Now:       time.Now(),
		Reading:   withInput(cmd, spelling, records.Options{}),
	})
	if err != nil {
		return unwrapCancellation(err)
	}
	if err := writeConfig(a.configPath, guess.YAML, force); err != nil {
		return err
	}
	a.printInference(cmd.OutOrStdout(), guess, sample, spelling)
	return nil
}

func writeConfig(path string, content []byte, force bool) error {
	mode := os.O_EXCL
	if force {
		mode = os.O_TRUNC
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

func (a *app) printInference(out io.Writer, guess *infer.Guess, sample string, spelling records.Spelling) {
	fmt.Fprintf(out, "Wrote %s, with these guesses:\n", safetext.Line(a.configPath))
	for _, finding := range guess.Findings {
		fmt.Fprintf(out, "  %s\n", safetext.Line(finding))
	}
	publish, query := "worker publish --wait", guess.Example
	for _, flag := range []struct{ name, value, defaultValue string }{
		{"--config", a.configPath, cli.DefaultConfig},
		{"--decimal", spelling.Decimal, ""},
		{"--date-order", spelling.DateOrder, ""},
	} {
		if flag.value != flag.defaultValue {
			publish += " " + flag.name + " " + quoteShellWord(flag.value)
		}
	}
	if guess.Namespace != schema.DefaultNamespace {
		query += " --namespace " + guess.Namespace
	}
	fmt.Fprintf(out, "\nNext:\n  %s %s\n  %s\n", safetext.Line(publish), safetext.Line(quoteShellWord(sample)), query)
}

func quoteShellWord(word string) string {
	if shellWordPattern.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
