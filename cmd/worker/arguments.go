package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// requireArgs requires the arguments that the command's usage line names.
func requireArgs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return fmt.Errorf("%s takes %s, but was given %d arguments", cmd.Name(), strings.Join(names, " "),
				len(args))
		}
		return nil
	}
}

// completeViews offers the configuration's views.
func (a *app) completeViews(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if config, err := a.loadConfig(); err == nil {
		for _, view := range config.Views {
			names = append(names, cobra.CompletionWithDesc(view.Name, view.Kind))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeViewFirst(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeViews(cmd, args, prefix)
}
