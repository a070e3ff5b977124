package main_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var suggestedCommand = regexp.MustCompile(`(?m)^#   ((?:worker|query) .*)$`)

// Each example's opening comment suggests commands. These are their answers.
func TestExamples(t *testing.T) {
	for name, answers := range map[string][]string{
		"game":    {`replay`, `(?s)u2\t120.*NightOwl.*u1\t120.*u3\t45`, `(?s)u3\t59.804.*u1\t60.1`, `\t3\t3\t3\t`},
		"website": {`pages`, `(?s)/\t3.*/pricing\t2.*/checkout\t1\n$`, `\t3\t3\t3\t`, `2026-03-09\t2\t1\t1`},
		"shop":    {`over_cap`, `(?s)c17\t173.92.*c42\t119.94`, `\b9\b`, `(?s)^1002\t.*1003\t`},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "")
			files, err := filepath.Glob(filepath.Join("..", "..", "examples", name, "[^.]*"))
			require.NoError(t, err)
			var commands [][]string
			for _, file := range files {
				text, err := os.ReadFile(file)
				require.NoError(t, err)
				p.write(filepath.Base(file), string(text))
				commands = append(commands, suggestedCommand.FindAllStringSubmatch(string(text), -1)...)
			}
			require.Len(t, commands, len(answers))
			for i, command := range commands {
				words := strings.Fields(command[1])
				assert.Regexp(t, answers[i], p.requireSuccess(p.run(words[0], words[1:]...)), command[1])
			}
		})
	}
}
