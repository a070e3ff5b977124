package measure

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// addOnlyFlag declares the --only flag of a scenario that has several parts.
func addOnlyFlag(flags *pflag.FlagSet, parts string) *[]string {
	return flags.StringSlice("only", nil, "run only these "+parts+", named as in the report")
}

// selectByName returns the items that --only names, or all if it is unset. An unknown name is an error.
func selectByName[T any](only *[]string, items []T, getName func(T) string) ([]T, error) {
	var names []string
	var selected []T
	for _, item := range items {
		names = append(names, getName(item))
		if len(*only) == 0 || slices.Contains(*only, getName(item)) {
			selected = append(selected, item)
		}
	}
	for _, name := range *only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("--only %s: choose among %s", name, strings.Join(slices.Compact(names), ", "))
		}
	}
	return selected, nil
}
