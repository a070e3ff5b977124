package store

import (
	"embed"
	"strings"

	"github.com/redis/go-redis/v9"
)

//go:embed lua/*.lua
var luaFiles embed.FS

// Each script's contract is at the top of its file.
var (
	beginScript       = loadScript("begin")
	lockTTLScript     = loadScript("lock_ttl")
	stageScript       = loadScript("stage")
	applyScript       = loadScript("apply")
	ranksScript       = loadScript("ranks")
	intersectScript   = loadScript("intersect")
	catalogReadScript = loadScript("catalog_read")
	catalogSwapScript = loadScript("catalog_swap")
	heartbeatScript   = loadScript("heartbeat")
	streamEndScript   = loadScript("stream_end")
	warningsScript    = loadScript("warnings")

	stageOOMScript = loadScriptAllowingOOM("stage")
	applyOOMScript = loadScriptAllowingOOM("apply")
)

func loadScript(name string) *redis.Script { return redis.NewScript(readScript(name)) }

// loadScriptAllowingOOM returns a variant of a script with no flags that also runs while Redis is over maxmemory.
func loadScriptAllowingOOM(name string) *redis.Script {
	return redis.NewScript(strings.Replace(readScript(name), "#!lua", "#!lua flags=allow-oom", 1))
}

func readScript(name string) string {
	source, err := luaFiles.ReadFile("lua/" + name + ".lua")
	if err != nil {
		panic(err) // the files are part of the program
	}
	return string(source)
}
