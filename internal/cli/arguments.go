package cli

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// escapePrefix precedes an argument such as -5 while flags are parsed. No process argument can contain it.
const escapePrefix = "\x00"

var negativeNumber = regexp.MustCompile(`^-\.?\d`)

// escapeNegativeNumbers returns a copy of args in which pflag does not take a negative positional argument for a flag.
func escapeNegativeNumbers(root *cobra.Command, args []string) []string {
	args = append([]string{}, args...) // cobra takes nil to mean os.Args
	cmd, _, _ := root.Find(args)
	takesValue := func(arg string) bool {
		flag := cmd.Flag(strings.TrimPrefix(arg, "--"))
		if len(arg) == 2 {
			flag = cmd.Flags().ShorthandLookup(arg[1:])
		}
		return strings.HasPrefix(arg, "-") && flag != nil && flag.NoOptDefVal == ""
	}
	for i := 1; i < len(args); i++ {
		if negativeNumber.MatchString(args[i]) && !takesValue(args[i-1]) {
			args[i] = escapePrefix + args[i]
		}
	}
	return args
}

// allowLeadingBoolFlags makes `query --json top points` work. While cobra searches for the subcommand, it assumes
// that a flag that root does not define takes the next argument as its value. So root gets a hidden copy of each
// subcommand's boolean flags; the subcommand still parses them.
func allowLeadingBoolFlags(root *cobra.Command) {
	for _, subcommand := range root.Commands() {
		subcommand.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.NoOptDefVal == "" || root.Flag(flag.Name) != nil {
				return
			}
			hidden := *flag
			hidden.Hidden = true
			if root.Flags().ShorthandLookup(hidden.Shorthand) != nil {
				hidden.Shorthand = ""
			}
			root.Flags().AddFlag(&hidden)
		})
	}
}
