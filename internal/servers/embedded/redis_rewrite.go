package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

const rewritePollInterval = 10 * time.Millisecond

// RewriteRedisFiles replaces the files of the directory's Redis with a copy of its current data, so that they no
// longer hold the bytes of deleted data. client must be connected to that Redis. It returns when the old files
// have been removed.
func RewriteRedisFiles(ctx context.Context, directory DataDirectory, client redis.UniversalClient) error {
	// A rewrite that was killed leaves a temporary file, which Redis never removes.
	temporaryFiles, err := fs.Glob(os.DirFS(directory.Path("redis")), "temp-*")
	if err != nil {
		return err
	}
	if err := rewriteAppendOnlyFile(ctx, client); err != nil {
		return fmt.Errorf("rewrite the embedded Redis's files (its log is %s): %w", getRedisLogPath(directory), err)
	}
	// The server loads only the append-only file. A snapshot exists only if an operator ran SAVE.
	for _, name := range append(temporaryFiles, "dump.rdb") {
		if err := os.RemoveAll(directory.Path("redis", name)); err != nil {
			return err
		}
	}
	return nil
}

func rewriteAppendOnlyFile(ctx context.Context, client redis.UniversalClient) error {
	for {
		// A rewrite that is already in progress may have forked before the data was deleted.
		before, err := waitUntilNoRewrite(ctx, client)
		if err != nil {
			return err
		}
		err = client.BgRewriteAOF(ctx).Err()
		if redis.HasErrorPrefix(err, "Background append only file rewriting already in progress") {
			continue
		}
		if err != nil {
			return err
		}
		after, err := waitUntilNoRewrite(ctx, client)
		switch {
		case err != nil:
			return err
		case after.Item("Server", "run_id") != before.Item("Server", "run_id"):
			continue // the server restarted, which aborts a rewrite
		case after.Item("Persistence", "aof_last_bgrewrite_status") != "ok":
			return errors.New("BGREWRITEAOF failed: check that the disk has free space")
		default:
			return nil
		}
	}
}

// waitUntilNoRewrite returns the first INFO reply that shows no rewrite in progress or scheduled.
func waitUntilNoRewrite(ctx context.Context, client redis.UniversalClient) (*redis.InfoCmd, error) {
	for {
		info := client.InfoMap(ctx, "server", "persistence")
		if info.Err() != nil {
			return nil, info.Err()
		}
		persistence := info.Val()["Persistence"]
		if persistence["aof_rewrite_in_progress"] == "0" && persistence["aof_rewrite_scheduled"] == "0" {
			return info, nil
		}
		if err := Sleep(ctx, rewritePollInterval); err != nil {
			return nil, err
		}
	}
}
