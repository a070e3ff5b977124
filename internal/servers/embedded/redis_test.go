package embedded_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/internal/servers/embedded"
)

// A lock belongs to an open file, so each client here stands for a process.

func createDirectory(t *testing.T, name string) embedded.DataDirectory {
	t.Helper()
	directory := embedded.DataDirectory(filepath.Join(t.TempDir(), name))
	require.NoError(t, directory.Create())
	return directory
}

func openRedis(t *testing.T, directory embedded.DataDirectory) *embedded.Redis {
	t.Helper()
	r := embedded.OpenRedis(directory, zerolog.Nop())
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func getServerPID(t *testing.T, r *embedded.Redis) int {
	t.Helper()
	info, err := r.Client.InfoMap(t.Context(), "server").Result()
	require.NoError(t, err)
	pid, err := strconv.Atoi(info["Server"]["process_id"])
	require.NoError(t, err)
	return pid
}

func TestSecondClientRestartsTheServerAfterOwnerExitAndAfterCrash(t *testing.T) {
	t.Parallel()
	directory := createDirectory(t, strings.Repeat("a long name ", 15))
	owner, other := openRedis(t, directory), openRedis(t, directory)
	require.NoError(t, owner.Client.Set(t.Context(), "k", "v", 0).Err())
	first := getServerPID(t, owner)
	assert.Equal(t, first, getServerPID(t, other))

	require.NoError(t, owner.Close())
	assert.ErrorIs(t, syscall.Kill(first, 0), syscall.ESRCH)
	assert.Equal(t, "v", other.Client.Get(t.Context(), "k").Val())

	second := getServerPID(t, other)
	require.NoError(t, syscall.Kill(second, syscall.SIGKILL))
	assert.Equal(t, "v", other.Client.Get(t.Context(), "k").Val())
	assert.NotEqual(t, second, getServerPID(t, other))
}

func TestManyShortCommandsAtOnce(t *testing.T) {
	t.Parallel()
	directory := createDirectory(t, "data")
	var commands errgroup.Group
	commands.SetLimit(12)
	for i := range 60 {
		commands.Go(func() error {
			r := embedded.OpenRedis(directory, zerolog.Nop())
			defer r.Close()
			return r.Client.SAdd(t.Context(), "done", i).Err()
		})
	}
	require.NoError(t, commands.Wait())
	assert.EqualValues(t, 60, openRedis(t, directory).Client.SCard(t.Context(), "done").Val())
}

func TestCommandsWaitWhileTheServerLoads(t *testing.T) {
	directory := createDirectory(t, "data")
	writer := openRedis(t, directory)
	const script = `for i = 1, 3000 do redis.call("incr", KEYS[1]) end return 1`
	require.NoError(t, writer.Client.Eval(t.Context(), script, []string{"n"}).Err())
	require.NoError(t, writer.Close())

	program, err := embedded.RedisProgram()
	require.NoError(t, err)
	slow := filepath.Join(t.TempDir(), "slow-redis")
	wrapper := "#!/bin/sh\nexec '" + program + `' "$@" --key-load-delay 400`
	require.NoError(t, os.WriteFile(slow, []byte(wrapper), 0o700))
	t.Setenv("REDIS_SERVER", slow)

	var readers errgroup.Group
	for range 3 {
		client := openRedis(t, directory).Client
		readers.Go(func() error {
			count, err := client.Get(t.Context(), "n").Result()
			assert.Equal(t, "3000", count)
			return err
		})
	}
	require.NoError(t, readers.Wait())
}

func TestTheServerIsPrivateAndNeverEvicts(t *testing.T) {
	t.Parallel()
	directory := createDirectory(t, "data")
	settings := openRedis(t, directory).Client.ConfigGet(t.Context(), "*").Val()
	assert.Equal(t, "0", settings["port"])
	assert.Equal(t, "noeviction", settings["maxmemory-policy"])
	for _, path := range []string{directory.Path(), directory.Path("redis"), directory.Path("redis", "redis.sock")} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.EqualValues(t, 0o700, info.Mode().Perm(), path)
	}
}

func TestReadingCreatesNothingAndSucceedsOnceTheDirectoryExists(t *testing.T) {
	t.Parallel()
	directory := embedded.DataDirectory(filepath.Join(t.TempDir(), "data"))
	client := openRedis(t, directory).Client
	require.ErrorIs(t, client.Ping(t.Context()).Err(), embedded.ErrNoData)
	assert.False(t, directory.WorkerRunning())
	assert.NoDirExists(t, directory.Path())

	require.NoError(t, directory.Create())
	assert.NoError(t, client.Ping(t.Context()).Err())
}

func TestStartFailureReportsItsCause(t *testing.T) {
	directory := createDirectory(t, "data")
	require.NoError(t, os.WriteFile(directory.Path("redis", "appendonly.aof"), []byte("not an AOF\n"), 0o600))
	assert.ErrorContains(t, openRedis(t, directory).Client.Ping(t.Context()).Err(), "Bad file format")

	t.Setenv("REDIS_SERVER", "no-such-redis")
	assert.ErrorContains(t, openRedis(t, directory).Client.Ping(t.Context()).Err(), "cannot find no-such-redis")
}

func TestRewriteRemovesDeletedDataFromTheFiles(t *testing.T) {
	t.Parallel()
	directory := createDirectory(t, "data")
	server := openRedis(t, directory)
	client := server.Client
	findFilesContaining := func(text string) (paths []string) {
		require.NoError(t, filepath.WalkDir(directory.Path("redis"), func(path string, _ fs.DirEntry, err error) error {
			content, _ := os.ReadFile(path) // fails for a directory and the socket
			if strings.Contains(string(content), text) {
				paths = append(paths, path)
			}
			return err
		}))
		return paths
	}
	require.NoError(t, client.SAdd(t.Context(), "members", "erased-ada", "kept-bo").Err())
	require.NoError(t, client.Save(t.Context()).Err())
	require.NoError(t, os.WriteFile(directory.Path("redis", "temp-rewriteaof-1.aof"), []byte("erased-ada"), 0o600))
	require.Len(t, findFilesContaining("erased-ada"), 3)

	// This rewrite forks before the deletion, and is still in progress when RewriteRedisFiles is called.
	require.NoError(t, client.ConfigSet(t.Context(), "rdb-key-save-delay", "100000").Err())
	require.NoError(t, client.BgRewriteAOF(t.Context()).Err())
	require.NoError(t, client.SRem(t.Context(), "members", "erased-ada").Err())

	require.NoError(t, embedded.RewriteRedisFiles(t.Context(), directory, client))
	assert.Empty(t, findFilesContaining("erased-ada"))
	require.NoError(t, server.Close())
	assert.Equal(t, []string{"kept-bo"}, openRedis(t, directory).Client.SMembers(t.Context(), "members").Val())
}

func TestWorkersAndMarkersAreTrackedPerNamespace(t *testing.T) {
	t.Parallel()
	directory := createDirectory(t, "data")
	unregister, err := directory.RegisterWorker("a")
	require.NoError(t, err)
	assert.True(t, directory.WorkerRunning())
	assert.True(t, directory.HasWorker("a"))
	assert.True(t, directory.IsIdle("b"))
	require.NoError(t, unregister())
	assert.False(t, directory.WorkerRunning())

	require.NoError(t, directory.MarkUncounted("a"))
	require.NoError(t, directory.MarkCounted("b"))
	assert.False(t, directory.IsIdle("a"))
	require.NoError(t, directory.MarkCounted("a"))
	assert.True(t, directory.IsIdle("a"))
}
