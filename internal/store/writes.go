package store

import (
	"slices"
	"strconv"
	"unsafe"

	"github.com/tinylib/msgp/msgp"
)

// A write batch ends at the first boundary past either limit. Its weight is about the number of
// sorted-set writes that cost as much: under 10 µs each on a board of ten million members.
const (
	maxBatchWeight = 400
	maxBatchBytes  = 256 << 10
)

// Writes collects a transaction's writes into write batches. No write is an increment, so a batch
// is safe to apply twice. Within a batch, writes with the same command and key become one
// command, at the position of the first. So a batch may write each element at most once.
type Writes struct {
	batches    []writeBatch
	writeCount int

	// The batch that is being filled.
	commands  []command
	indexes   map[target]int
	lastIndex int
	weight    int
	byteCount int
}

// MarkBatchBoundary marks a point at which a batch may end. Readers never see a state between two such points.
func (w *Writes) MarkBatchBoundary() {
	if w.weight >= maxBatchWeight || w.byteCount >= maxBatchBytes {
		w.EndBatch()
	}
}

// EndBatch ends the batch here, so that an element in it may be written again.
func (w *Writes) EndBatch() {
	if len(w.commands) == 0 {
		return
	}
	w.batches = append(w.batches, encodeWriteBatch(w.commands))
	w.commands = w.commands[:0]
	w.weight = 0
	w.byteCount = 0
	clear(w.indexes)
}

// Bytes returns the memory of the batches that have ended.
func (w *Writes) Bytes() int {
	total := 0
	for _, batch := range w.batches {
		total += cap(batch.encoded) + int(unsafe.Sizeof(""))*len(batch.keys)
	}
	return total
}

// CountWrites returns the number of elements written so far.
func (w *Writes) CountWrites() int { return w.writeCount }

// startCommand adds a command to the batch, in the memory of an earlier batch's if there is one.
func (w *Writes) startCommand(name, key string) *command {
	w.commands = slices.Grow(w.commands, 1)[:len(w.commands)+1]
	c := &w.commands[len(w.commands)-1]
	*c = command{target: target{name: name, key: key}, args: c.args[:0]}
	w.weight++
	return c
}

// findCommand returns the batch's one command with name and key, which has no arguments if it is new.
func (w *Writes) findCommand(name, key string) *command {
	t := target{name: name, key: key}
	if w.lastIndex < len(w.commands) && w.commands[w.lastIndex].target == t {
		return &w.commands[w.lastIndex]
	}
	if index, found := w.indexes[t]; found {
		w.lastIndex = index
		return &w.commands[index]
	}
	if w.indexes == nil {
		w.indexes = map[target]int{}
	}
	w.lastIndex = len(w.commands)
	w.indexes[t] = w.lastIndex
	return w.startCommand(name, key)
}

// addElement appends the arguments that write one element.
func (w *Writes) addElement(c *command, args ...string) {
	for _, arg := range args {
		c.args = msgp.AppendString(c.args, arg)
		w.byteCount += len(arg)
	}
	c.argCount += len(args)
	w.weight++
	w.writeCount++
}

// addScoredElement sends the score as text, because Lua would print a number slowly and with 14 digits.
func (w *Writes) addScoredElement(c *command, score int64, member string) {
	var digits [20]byte
	c.args = msgp.AppendStringFromBytes(c.args, strconv.AppendInt(digits[:0], score, 10))
	c.argCount++
	w.addElement(c, member)
}

// ZAdd sets a member's score.
func (w *Writes) ZAdd(key string, score int64, member string) {
	w.addScoredElement(w.findCommand("ZADD", key), score, member)
}

// ZRaise sets a member's score unless it is higher already. One key takes either ZAdd or ZRaise.
func (w *Writes) ZRaise(key string, score int64, member string) {
	c := w.findCommand("ZADD", key)
	if c.argCount == 0 {
		c.args = msgp.AppendString(c.args, "GT")
		c.argCount++
	}
	w.addScoredElement(c, score, member)
}

// ZAddCapped is ZAdd, and in the same batch removes the lowest members beyond size.
func (w *Writes) ZAddCapped(key string, score int64, member string, size int64) {
	c := w.findCommand("ZADD", key)
	isFirst := c.argCount == 0
	w.addScoredElement(c, score, member)
	if isFirst {
		w.addElement(w.startCommand("ZREMRANGEBYRANK", key), "0", formatInt(-size-1))
	}
}

// ZRem removes a member.
func (w *Writes) ZRem(key, member string) { w.addElement(w.findCommand("ZREM", key), member) }

// HSet sets a field.
func (w *Writes) HSet(key, field, value string) {
	w.addElement(w.findCommand("HSET", key), field, value)
}

// HDel removes a field.
func (w *Writes) HDel(key, field string) { w.addElement(w.findCommand("HDEL", key), field) }

// Trim removes the count members whose scores are at most maxScore, in bounded steps.
func (w *Writes) Trim(key string, maxScore, count int64) {
	for ; count > 0; count -= maxBatchWeight {
		step := min(count, maxBatchWeight)
		w.addElement(w.startCommand("TRIM", key), formatInt(maxScore), formatInt(step))
		w.weight += int(step)
		w.MarkBatchBoundary()
	}
}

// TrimTo removes the lowest of count members until keepCount are left, in bounded steps.
func (w *Writes) TrimTo(key string, count, keepCount int) {
	for count > keepCount {
		count = max(keepCount, count-maxBatchWeight)
		w.addElement(w.startCommand("ZREMRANGEBYRANK", key), "0", strconv.Itoa(-count-1))
		w.EndBatch() // repeated after an addition, it would remove more
	}
}

// Set replaces a string.
func (w *Writes) Set(key, value string) { w.addElement(w.startCommand("SET", key), value) }

// Append extends a string. Repeating a batch repeats it, so the string must be a set of whole records.
func (w *Writes) Append(key, records string) {
	w.addElement(w.startCommand("APPEND", key), records)
	w.weight += 4 // Redis may have to move the whole string
}

// Unlink deletes a key of any size without blocking Redis.
func (w *Writes) Unlink(key string) { w.addElement(w.startCommand("UNLINK", key)) }
