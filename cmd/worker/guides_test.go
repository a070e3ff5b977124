package main_test

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/servers/child"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

// codeBlock matches a fenced block: its language, the name under which to save it if it has one, and its text.
var codeBlock = regexp.MustCompile("(?ms)^```(\\w+) ?(\\S*)\n(.*?)^```$")

func readGuide(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join("..", "..", "docs", name))
	require.NoError(t, err)
	return string(page)
}

func TestTheTutorialWorksAsWritten(t *testing.T) {
	newProject(t, "").followGuide(readGuide(t, "tutorial.md"))
}

func TestTheRecipesWorkAsWritten(t *testing.T) {
	t.Parallel()
	for recipe := range strings.SplitSeq(readGuide(t, "recipes.md"), "\n## ") {
		if !codeBlock.MatchString(recipe) {
			continue
		}
		title, _, _ := strings.Cut(recipe, "\n")
		t.Run(title, func(t *testing.T) {
			p := newProject(t, "")
			if strings.Contains(recipe, "NATS_URL") {
				p.createCompanyStream()
			}
			p.followGuide(recipe)
		})
	}
}

func (p *project) createCompanyStream() {
	nats, _ := p.useExternalServers()
	js, err := jetstream.New(nats.Connect())
	require.NoError(p.t, err)
	_, err = js.CreateStream(p.t.Context(), jetstream.StreamConfig{Name: "COMPANY", Subjects: []string{"co.>"}})
	require.NoError(p.t, err)
}

// followGuide saves each named block as a file, and runs the commands of each console block.
func (p *project) followGuide(text string) {
	for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
		language, fileName, content := block[1], block[2], block[3]
		if fileName != "" {
			p.write(fileName, content)
			continue
		}
		require.Equal(p.t, "console", language, "a block is a named file or a list of commands")
		for step := range strings.SplitSeq(strings.TrimPrefix(content, "$ "), "\n$ ") {
			command, expectedOutput, _ := strings.Cut(strings.TrimSpace(step), "\n")
			p.runGuideCommand(command, expectedOutput)
		}
	}
}

// runGuideCommand checks a command's output, if the guide shows it. A server gets a free port instead of its default.
func (p *project) runGuideCommand(command, expectedOutput string) {
	switch command {
	case "worker run &":
		p.startWorkerOnFreePort()
	case "query serve &":
		p.startDashboardOnFreePort()
	default:
		output := p.requireSuccess(p.run("sh", "-ec", command))
		if expectedOutput != "" {
			assert.Equal(p.t, expectedOutput, strings.TrimSpace(output), command)
		}
	}
}

func (p *project) startWorkerOnFreePort() {
	var flags []string
	if !slices.ContainsFunc(p.env, func(variable string) bool { return strings.HasPrefix(variable, "NATS_URL=") }) {
		flags = []string{"--listen", testserver.FreeAddr()}
	}
	p.start(flags...).waitUntilReady()
}

func (p *project) startDashboardOnFreePort() {
	addr := testserver.FreeAddr()
	process, err := child.Start(p.newCommand("query", "serve", "--listen", addr))
	require.NoError(p.t, err)
	p.t.Cleanup(func() { process.Stop(waitTimeout) })
	waitUntil(p.t, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
}
