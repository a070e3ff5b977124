package embedded

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tallyline/tallyline/internal/servers/child"
)

// RedisProgram finds $REDIS_SERVER, or else Redis or Valkey on PATH.
func RedisProgram() (string, error) {
	names := []string{"redis-server", "valkey-server"}
	if configured := os.Getenv("REDIS_SERVER"); configured != "" {
		names = []string{configured}
	}
	for _, name := range names {
		if program, err := exec.LookPath(name); err == nil {
			return filepath.Abs(program)
		}
	}
	return "", errors.New("cannot find " + strings.Join(names, " or ") + ": install Redis 7 or Valkey " +
		"(apt install redis-server, brew install redis), or name running servers with --redis and --nats")
}

// startRedis starts a server on the directory. The caller must hold the "redis" lock.
func startRedis(directory DataDirectory) (*child.Process, error) {
	program, err := RedisProgram()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(getRedisLogPath(directory), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(program,
		"--port", "0", "--unixsocket", socketName, "--unixsocketperm", "700",
		"--appendonly", "yes", "--save", "", "--maxmemory-policy", "noeviction")
	cmd.Dir = directory.Path("redis")
	cmd.Env = append(os.Environ(), "LC_ALL=C") // Redis exits if the user's locale is not installed
	cmd.Stdout, cmd.Stderr = log, log
	return child.Start(cmd)
}

func getRedisLogPath(directory DataDirectory) string {
	return directory.Path("redis", "redis.log")
}

func describeStartFailure(directory DataDirectory, exitErr error) error {
	logPath := getRedisLogPath(directory)
	text, _ := os.ReadFile(logPath)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	lastLines := strings.Join(lines[max(0, len(lines)-3):], "\n")
	return errors.Join(fmt.Errorf("the embedded Redis did not start. %s ends:\n%s", logPath, lastLines), exitErr)
}
