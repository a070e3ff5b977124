package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"
)

const (
	lockTTL   = 2 * time.Second       // after a writer dies, until another may acquire the write lock
	waiterTTL = 50 * time.Millisecond // how long a waiter stays first in line without asking again
)

// ErrConflict means that the store is not in the state that the writer expected: another worker
// wrote, a reply was lost, or Redis lost data. As with any other error, it is unknown whether
// a commit that returns it took effect. The stored checkpoint is the authority.
var ErrConflict = errors.New("the stored position is not the expected one")

// Tx holds a keyspace's write lock. It reads what is stored and collects
// writes; Commit then makes all of them happen, or none.
//
// Writes that fit in one write batch are one script. More are first staged in a journal, and
// applying the first batch seals it: from then on, whoever acquires the lock finishes the journal
// before anything else. A script runs only if the stored fence and step equal the transaction's,
// so a repeated call, a writer that was suspended, and a Redis that was rolled back are all refused.
type Tx struct {
	Reads    *Reads
	Writes   *Writes
	State    State
	Keyspace Keyspace

	ctx   context.Context
	fence string
	step  int
	ended chan struct{}
}

// Begin waits for the keyspace's write lock. Concurrent writers need different names. The caller must call End.
func (s Keyspace) Begin(ctx context.Context, writer string) (*Tx, error) {
	for delay := time.Millisecond / 2; ; delay = min(delay+delay/4, waiterTTL/5) {
		tx, err := s.tryLock(ctx, writer)
		switch {
		case err != nil:
			return nil, err
		case tx == nil:
			time.Sleep(delay)
		case tx.State.GetText(journalSealed) == "":
			return tx, nil
		default:
			if err := tx.finishJournal(); err != nil {
				return nil, err
			}
		}
	}
}

// Update runs change in a transaction, and commits it unless change fails.
func (s Keyspace) Update(ctx context.Context, writer string, change func(*Tx) error) error {
	tx, err := s.Begin(ctx, writer)
	if err != nil {
		return err
	}
	defer tx.End()
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// tryLock returns nil if another writer has the lock.
func (s Keyspace) tryLock(ctx context.Context, writer string) (*Tx, error) {
	keys := []string{s.stateKey(), s.journalKey()}
	call := beginScript.Run(ctx, s.client, keys, writer, lockTTL.Milliseconds(), waiterTTL.Milliseconds())
	reply, err := call.StringSlice()
	if err != nil || len(reply) == 0 {
		return nil, err
	}
	fields := make(map[string]string, len(reply)/2)
	for pair := range slices.Chunk(reply, 2) {
		fields[pair[0]] = pair[1]
	}
	state, err := parseState(fields)
	if err != nil {
		return nil, err
	}
	tx := &Tx{
		Reads:    newReads(ctx, s.client),
		Writes:   &Writes{},
		State:    state,
		Keyspace: s,
		ctx:      ctx,
		fence:    state.GetText(lockFence),
		ended:    make(chan struct{}),
	}
	tx.Reads.SetGuard(tx.queueFenceCheck)
	tx.renewLock()
	return tx, nil
}

// queueFenceCheck fails a round trip of reads with ErrConflict unless the stored fence and step
// equal tx.fence and tx.step. Only such a server is sure to have every earlier write.
func (tx *Tx) queueFenceCheck() {
	stored := tx.Reads.pipe.HMGet(tx.ctx, tx.Keyspace.stateKey(), string(lockFence), string(lockStep))
	tx.Reads.queue(0, func() error {
		if !slices.Equal(stored.Val(), []any{tx.fence, strconv.Itoa(tx.step)}) {
			return ErrConflict
		}
		return nil
	})
}

// renewLock extends the lock in the background until the transaction ends.
func (tx *Tx) renewLock() {
	time.AfterFunc(lockTTL/4, func() {
		if !tx.hasEnded() {
			tx.setLockTTL(lockTTL)
			tx.renewLock()
		}
	})
}

func (tx *Tx) hasEnded() bool {
	select {
	case <-tx.ended:
		return true
	default:
		return false
	}
}

// setLockTTL ignores errors: the lock then expires, and the next script detects that.
func (tx *Tx) setLockTTL(ttl time.Duration) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(tx.ctx), lockTTL/4)
	defer cancel()
	lockTTLScript.Run(ctx, tx.Keyspace.client, []string{tx.Keyspace.stateKey()}, tx.fence, ttl.Milliseconds())
}

// End releases the lock, unless Commit has.
func (tx *Tx) End() {
	if !tx.hasEnded() {
		close(tx.ended)
		tx.setLockTTL(0)
	}
}

// GetFence returns the transaction's unique token. After the commit, it is the state's LastCommit.
func (tx *Tx) GetFence() string { return tx.fence }

// GetCheckpoint returns a stream's checkpoint, or ErrConflict unless
// its position equals expected. This check makes each event count once.
func (tx *Tx) GetCheckpoint(stream string, expected Position) (*Checkpoint, error) {
	checkpoint := tx.State.Checkpoints[stream]
	if checkpoint == nil || checkpoint.Position != expected {
		return nil, ErrConflict
	}
	return checkpoint, nil
}

// SaveCheckpoint writes a stream's checkpoint. It must follow the writes that it accounts for.
func (tx *Tx) SaveCheckpoint(stream string, checkpoint *Checkpoint) {
	encoded, err := json.Marshal(checkpoint)
	tx.Reads.Fail(err)
	tx.State.Checkpoints[stream] = checkpoint
	tx.Writes.HSet(tx.Keyspace.stateKey(), checkpointPrefix+stream, string(encoded))
}

// SetText writes a field of the state.
func (tx *Tx) SetText(field Field, value string) {
	tx.State.fields[string(field)] = value
	tx.Writes.HSet(tx.Keyspace.stateKey(), string(field), value)
}

// SetNumber writes a field of the state.
func (tx *Tx) SetNumber(field Field, value int64) { tx.SetText(field, formatInt(value)) }

// Commit applies the writes and releases the lock.
func (tx *Tx) Commit() error {
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	tx.Writes.EndBatch()
	batches := tx.Writes.batches
	if len(batches) == 0 {
		return nil
	}
	if len(batches) > 1 {
		if err := tx.stage(batches); err != nil {
			return err
		}
	}
	if err := tx.apply(batches); err != nil {
		return err
	}
	close(tx.ended)
	return nil
}
