package importer

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/fileimport/records"
	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/testsupport/teststream"
	"github.com/tallyline/tallyline/schema"
)

var errKilled = errors.New("killed")

type testEnv struct {
	t         *testing.T
	nats      *teststream.Env
	directory string
	options   records.Options
}

func newTestEnv(t *testing.T, configure ...func(*server.Options)) *testEnv {
	env := &testEnv{t: t, nats: teststream.New(t, configure...), directory: t.TempDir()}
	env.options.MaxBytes = 3000
	return env
}

// useConfig makes files be read for a configuration with the given views.
func (env *testEnv) useConfig(views string) {
	config, err := schema.ParseConfig("tally.yaml", []byte("views: {"+views+"}"))
	require.NoError(env.t, err)
	env.options = records.OptionsFor(config)
	env.options.MaxBytes = 3000
}

func (env *testEnv) newImporter() *Importer {
	target, err := natspublish.FindTarget(env.t.Context(), env.nats.JetStream, teststream.Subject, 0)
	require.NoError(env.t, err)
	importer, err := New(env.t.Context(), target, "t")
	require.NoError(env.t, err)
	return importer
}

func (env *testEnv) getPath(name string) string { return filepath.Join(env.directory, name) }

func (env *testEnv) writeFile(name, text string) {
	require.NoError(env.t, os.WriteFile(env.getPath(name), []byte(text), 0o600))
}

func (env *testEnv) appendToFile(name, text string) {
	file, err := os.OpenFile(env.getPath(name), os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(env.t, err)
	_, err = file.WriteString(text)
	require.NoError(env.t, errors.Join(err, file.Close()))
}

func (env *testEnv) openFile(text string) *File {
	path := filepath.Join(env.t.TempDir(), "input")
	require.NoError(env.t, os.WriteFile(path, []byte(text), 0o600))
	file, err := Open(path, env.options)
	require.NoError(env.t, err)
	env.t.Cleanup(func() { _ = file.Close() })
	return file
}

// importText imports a new file with the given content.
func (env *testEnv) importText(text string) Result {
	env.t.Helper()
	result, err := env.importWithHook(text, false, nil)
	require.NoError(env.t, err)
	return result
}

// importWithHook imports a new file. beforeEvent, unless nil, is called with each event's index, and may fail.
func (env *testEnv) importWithHook(text string, again bool, beforeEvent func(index int) error) (Result, error) {
	file := env.openFile(text)
	s := file.newSnapshot()
	s.events.each = func(yield func([]byte) error) error {
		index := -1
		return file.Records.Each(func(event []byte) error {
			index++
			if beforeEvent == nil {
				return yield(event)
			}
			if err := beforeEvent(index); err != nil {
				return err
			}
			return yield(event)
		})
	}
	importer := env.newImporter()
	return importer.importSnapshot(env.t.Context(), newPrefixFinder(importer.store, file.content), s, again)
}

// interruptImport runs an import that fails at the event with index 200.
func (env *testEnv) interruptImport(text string, again bool) {
	_, err := env.importWithHook(text, again, func(index int) error {
		if index == 200 {
			return errKilled
		}
		return nil
	})
	require.ErrorIs(env.t, err, errKilled)
}

func joinLines(lines []string) string { return strings.Join(lines, "\n") + "\n" }

func compress(text string) string {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, _ = writer.Write([]byte(text)) // a buffer cannot fail
	_ = writer.Close()
	return buffer.String()
}
