package store

import (
	"errors"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

const maxWriteAheadStrings = 16 // in one MULTI

var renameScript = loadScript("rename")

// KeyValue is a Redis string and its key.
type KeyValue struct {
	Key   string
	Value []byte
}

// WriteAhead sets strings at once, and they stay even if tx is never committed. So nothing that is committed may
// refer to them yet. It is fenced like any write, and a commit succeeds only on a server that has the strings.
// The values bypass Lua and the journal, which together cost several times as much for each byte.
func (tx *Tx) WriteAhead(values []KeyValue) error {
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	for group := range slices.Chunk(values, maxWriteAheadStrings) {
		pipe, keys := tx.Keyspace.client.TxPipeline(), []string{tx.Keyspace.stateKey()}
		for i, value := range group {
			temporaryKey := tx.Keyspace.prefix + "temporary:" + strconv.Itoa(i)
			pipe.Set(tx.ctx, temporaryKey, value.Value, 0)
			keys = append(keys, temporaryKey, value.Key)
		}
		call := renameScript.Eval(tx.ctx, pipe, keys, tx.fence, tx.nextStep())
		if commands, err := pipe.Exec(tx.ctx); err != nil {
			return findAbortCause(commands, err)
		}
		if err := checkScriptResult(call); err != nil {
			return err
		}
	}
	return nil
}

// findAbortCause returns the error of a command that Redis refused to queue, which execErr does not name.
func findAbortCause(commands []redis.Cmder, execErr error) error {
	for _, cmd := range commands {
		if err := cmd.Err(); err != nil && !errors.Is(err, execErr) {
			return err
		}
	}
	return execErr
}
