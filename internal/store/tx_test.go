package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

var errDisconnected = errors.New("disconnected by the test")

// commandLimiter lets so many commands reach Redis, and then none.
type commandLimiter struct{ remaining int }

// isCounted leaves out a new connection's handshake.
func isCounted(cmd redis.Cmder) bool {
	return strings.HasPrefix(cmd.Name(), "eval") || cmd.Name() == "lrange"
}

func (f *commandLimiter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (f *commandLimiter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !isCounted(cmd) {
			return next(ctx, cmd)
		}
		if f.remaining == 0 {
			return errDisconnected
		}
		f.remaining--
		return next(ctx, cmd)
	}
}

func (f *commandLimiter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if !isCounted(cmds[0]) {
			return next(ctx, cmds)
		}
		sent := cmds[:min(f.remaining, len(cmds))]
		f.remaining -= len(sent)
		if len(sent) > 0 {
			if err := next(ctx, sent); err != nil || len(sent) == len(cmds) {
				return err
			}
		}
		return errDisconnected
	}
}

// disconnectAfter returns the keyspace as a writer sees it whose connection is cut after some commands.
func disconnectAfter(server *testserver.RedisServer, keyspace Keyspace, commands int) Keyspace {
	client := server.Client()
	client.AddHook(&commandLimiter{commands})
	return Keyspace{client: client, prefix: keyspace.prefix}
}

// writeBatches adds one member in each of so many batches, and then the position.
func writeBatches(count int) func(*Tx) error {
	return func(tx *Tx) error {
		for i := range count {
			tx.Writes.EndBatch()
			tx.Writes.ZAdd(tx.Keyspace.Groups(), int64(i), strconv.Itoa(i))
			tx.Writes.Append(tx.Keyspace.IDs(0, 0), "x") // shows a batch that ran twice
		}
		tx.SaveCheckpoint("s", &Checkpoint{Position: Position{Sequence: uint64(count)}})
		return nil
	}
}

// countStored takes the lock, as the next writer does, and counts what it finds.
func countStored(t *testing.T, keyspace Keyspace) (members, appended, position int64) {
	require.NoError(t, keyspace.Update(t.Context(), "w", func(tx *Tx) error {
		members = keyspace.client.ZCard(t.Context(), keyspace.Groups()).Val()
		appended = keyspace.client.StrLen(t.Context(), keyspace.IDs(0, 0)).Val()
		position = tx.State.GetMinimum([]string{"s"}, func(l *Checkpoint) int64 { return int64(l.Sequence) })
		return nil
	}))
	assert.Zero(t, keyspace.client.Exists(t.Context(), keyspace.journalKey()).Val())
	return members, appended, position
}

func TestACommitIsAllOrNothingWhereverTheConnectionEnds(t *testing.T) {
	server := testserver.Redis(t)
	db := New(server.Client(), "ns")
	require.NoError(t, db.openKeyspace("scripts").Update(t.Context(), "w", writeBatches(2)))

	for _, size := range []int{1, 2, maxShortBatches + 1, maxShortBatches + 2, 4*maxShortBatches + 3} {
		kept := map[int64]int{}
		for commands, done := 0, false; !done; commands++ {
			keyspace := db.openKeyspace(fmt.Sprint(size, ".", commands))
			err := disconnectAfter(server, keyspace, commands).Update(t.Context(), "w", writeBatches(size))
			done = err == nil
			if !done {
				require.ErrorIs(t, err, errDisconnected)
			}
			// Whoever finishes the journal may be cut off as well.
			_ = disconnectAfter(server, keyspace, commands%7).Update(t.Context(), "w", func(*Tx) error { return nil })

			members, appended, position := countStored(t, keyspace)
			require.Contains(t, []int64{0, int64(size)}, position)
			require.Equal(t, []int64{position, position}, []int64{members, appended},
				"%d batches, cut after %d commands", size, commands)
			kept[position]++
		}
		assert.Positive(t, kept[0])
		assert.Equal(t, size, kept[int64(size)], "the first batch decides, and each later one is a place to cut")
	}
}

func TestAWriterThatLostItsLockWritesNothing(t *testing.T) {
	client, ctx := testserver.Redis(t).Client(), t.Context()
	for name, loseLock := range map[string]func(Keyspace){
		"another writer acquired it": func(keyspace Keyspace) {
			require.NoError(t, client.HSet(ctx, keyspace.stateKey(), "until", 0).Err())
			_, err := keyspace.Begin(ctx, "w")
			require.NoError(t, err)
		},
		"Redis was wiped": func(Keyspace) { require.NoError(t, client.FlushAll(ctx).Err()) },
	} {
		for _, size := range []int{1, 3} {
			keyspace := New(client, "ns").openKeyspace(fmt.Sprint(name, size))
			tx, err := keyspace.Begin(ctx, "suspended")
			require.NoError(t, err)
			loseLock(keyspace)
			require.NoError(t, writeBatches(size)(tx))
			assert.ErrorIs(t, tx.Commit(), ErrConflict, name)
			tx.End()
			members, _, position := countStored(t, keyspace)
			assert.Zero(t, members+position, name)
		}
	}
}

func TestReadsFromAServerWithoutTheLockAreRefused(t *testing.T) {
	ctx, other := t.Context(), testserver.Redis(t).Client()
	keyspace := New(testserver.Redis(t).Client(), "ns").openKeyspace("v")
	err := keyspace.Update(ctx, "w", func(tx *Tx) error {
		tx.Reads.pipe = other.Pipeline()
		tx.Reads.startRoundTrip()
		tx.Reads.MemberCount(keyspace.Groups(), func(int64) { t.Error("the other server's answer was used") })
		return writeBatches(1)(tx)
	})
	assert.ErrorIs(t, err, ErrConflict)
}

func TestACheckpointIsGivenOnlyAtTheExpectedPosition(t *testing.T) {
	at := Position{StreamID: "a", Sequence: 5, Stored: 50, Command: 7}
	tx := &Tx{State: State{Checkpoints: map[string]*Checkpoint{"s": {Position: at}}}}
	_, err := tx.GetCheckpoint("s", at)
	require.NoError(t, err)
	_, err = tx.GetCheckpoint("other", Position{})
	assert.ErrorIs(t, err, ErrConflict)
	for _, wrong := range []Position{{"b", 5, 50, 7}, {"a", 4, 50, 7}, {"a", 5, 51, 7}, {"a", 5, 50, 0}} {
		_, err = tx.GetCheckpoint("s", wrong)
		assert.ErrorIs(t, err, ErrConflict, wrong)
	}
}

func TestAScriptThatFailsHalfWayIsFinishedLater(t *testing.T) {
	client, ctx := testserver.Redis(t).Client(), t.Context()
	keyspace := New(client, "ns").openKeyspace("v")
	require.NoError(t, client.LPush(ctx, keyspace.IDs(0, 0), "a key of another type").Err())
	require.ErrorContains(t, keyspace.Update(ctx, "w", writeBatches(1)), "WRONGTYPE")

	require.NoError(t, client.Del(ctx, keyspace.IDs(0, 0)).Err())
	members, appended, position := countStored(t, keyspace)
	assert.Equal(t, []int64{1, 1, 1}, []int64{members, appended, position})
}

func TestBatchesSentBehindOneThatFailsAreRefused(t *testing.T) {
	client, ctx := testserver.Redis(t).Client(), t.Context()
	keyspace := New(client, "ns").openKeyspace("v")
	require.NoError(t, client.LPush(ctx, keyspace.Bans(), "a key of another type").Err())
	require.ErrorContains(t, keyspace.Update(ctx, "w", func(tx *Tx) error {
		tx.Writes.Unlink(keyspace.RejectedOffsets())
		tx.Writes.EndBatch()
		tx.Writes.ZAdd(keyspace.Bans(), 1, "in the second batch")
		return writeBatches(3)(tx)
	}), "WRONGTYPE")

	require.NoError(t, client.Del(ctx, keyspace.Bans()).Err())
	members, appended, position := countStored(t, keyspace)
	assert.Equal(t, []int64{1, 3, 3, 3}, []int64{client.ZCard(ctx, keyspace.Bans()).Val(), members, appended, position})
}

func TestFewShortBatchesGoTogether(t *testing.T) {
	short, long := writeBatch{}, writeBatch{encoded: make([]byte, shortBatchBytes)}
	assert.Equal(t, maxShortBatches, countPipelinedBatches(slices.Repeat([]writeBatch{short}, 100)))
	assert.Equal(t, maxPipelinedBatches, countPipelinedBatches(slices.Repeat([]writeBatch{long}, 100)))
}

func TestBatchesAreBoundedInWritesAndInBytes(t *testing.T) {
	var many, large Writes
	for i := range 5 * maxBatchWeight {
		many.ZAdd("k", 0, strconv.Itoa(i))
		many.MarkBatchBoundary()
	}
	for range 10 {
		large.Set("k", strings.Repeat("x", maxBatchBytes/2))
		large.MarkBatchBoundary()
	}
	assert.Len(t, many.batches, 5)
	assert.Len(t, large.batches, 5)
}
