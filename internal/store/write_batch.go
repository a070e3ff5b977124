package store

import (
	"fmt"
	"strconv"
	"unsafe"

	"github.com/tinylib/msgp/msgp"
)

// A write batch starts with a label in plain text, as long as what SLOWLOG keeps
// of an argument. So the log says what was written, and holds no binary data.
const labelBytes = 128

// writeBatch is what one script applies: see lua/apply.lua.
type writeBatch struct {
	encoded []byte
	keys    []string // they share the memory of encoded
}

// target identifies the command of a batch that a write joins.
type target struct{ name, key string }

type command struct {
	target   target
	args     []byte // MessagePack strings
	argCount int
}

func encodeWriteBatch(commands []command) writeBatch {
	size := labelBytes
	for _, c := range commands {
		size += len(c.target.name) + len(c.target.key) + len(c.args) + 3*msgp.StringPrefixSize
	}
	label := strconv.QuoteToASCII(commands[0].target.name + " " + commands[0].target.key)
	batch := writeBatch{
		encoded: fmt.Appendf(make([]byte, 0, size), "%-*.*s", labelBytes, labelBytes, label),
		keys:    make([]string, len(commands)),
	}
	for i, c := range commands {
		batch.encoded = msgp.AppendInt(batch.encoded, c.argCount)
		batch.encoded = msgp.AppendString(batch.encoded, c.target.name)
		batch.encoded = msgp.AppendString(batch.encoded, c.target.key)
		batch.keys[i] = unsafe.String(&batch.encoded[len(batch.encoded)-len(c.target.key)], len(c.target.key))
		batch.encoded = append(batch.encoded, c.args...)
	}
	return batch
}

// parseWriteBatch finds the keys in a batch from the journal.
func parseWriteBatch(encoded []byte) (writeBatch, error) {
	batch := writeBatch{encoded: encoded}
	for rest := encoded[min(labelBytes, len(encoded)):]; len(rest) > 0; {
		argCount, afterCount, err := msgp.ReadIntBytes(rest)
		if err != nil {
			return batch, err
		}
		rest = afterCount
		for i := range 2 + argCount {
			part, afterPart, err := msgp.ReadStringZC(rest)
			if err != nil {
				return batch, err
			}
			if i == 1 {
				batch.keys = append(batch.keys, string(part))
			}
			rest = afterPart
		}
	}
	return batch, nil
}
