package store

import (
	"fmt"

	"github.com/redis/go-redis/v9"
)

const (
	maxStageBytes   = 1 << 20 // in one call of the stage script
	maxStageBatches = 1000    // in one call of the stage script, which must unpack them
	resumeBatches   = 4       // that one command reads back from the journal

	// The scripts in one round trip. While the decoders keep every core busy, Go can take 10 ms
	// to notice a reply, and Redis must have work for that long. It serves other clients after
	// each 16 KB or so that it reads, so only a few short scripts may go together.
	maxPipelinedBatches = 64
	maxShortBatches     = 4
	shortBatchBytes     = 4 << 10
)

// AllowOOM returns the keyspace with transactions that commit while Redis is over maxmemory.
// It is for transactions that delete data or write a few bytes.
func (s Keyspace) AllowOOM() Keyspace {
	s.allowsOOM = true
	return s
}

func (tx *Tx) selectScript(standard, allowingOOM *redis.Script) *redis.Script {
	if tx.Keyspace.allowsOOM {
		return allowingOOM
	}
	return standard
}

// stage appends batches to the journal, where they have no effect until the first is applied.
func (tx *Tx) stage(batches []writeBatch) error {
	for len(batches) > 0 {
		args, byteCount := []any{tx.fence, tx.nextStep()}, 0
		for len(batches) > 0 && byteCount < maxStageBytes && len(args) < maxStageBatches {
			args = append(args, batches[0].encoded)
			byteCount += len(batches[0].encoded)
			batches = batches[1:]
		}
		script := tx.selectScript(stageScript, stageOOMScript)
		call := script.Run(tx.ctx, tx.Keyspace.client, tx.listScriptKeys(nil), args...)
		if err := checkScriptResult(call); err != nil {
			return err
		}
	}
	return nil
}

// apply runs batches in order. The first goes alone, which loads the script if Redis lacks it.
func (tx *Tx) apply(batches []writeBatch) error {
	client, first := tx.Keyspace.client, batches[0]
	script := tx.selectScript(applyScript, applyOOMScript)
	call := script.Run(tx.ctx, client, tx.listScriptKeys(first.keys), tx.fence, tx.nextStep(), first.encoded)
	if err := checkScriptResult(call); err != nil {
		return err
	}
	for rest := batches[1:]; len(rest) > 0; {
		count := countPipelinedBatches(rest)
		if err := tx.applyPipelined(rest[:count]); err != nil {
			return err
		}
		rest = rest[count:]
	}
	return nil
}

func (tx *Tx) applyPipelined(batches []writeBatch) error {
	pipe, calls := tx.Keyspace.client.Pipeline(), make([]*redis.Cmd, len(batches))
	script := tx.selectScript(applyScript, applyOOMScript)
	for i, batch := range batches {
		keys := tx.listScriptKeys(batch.keys)
		calls[i] = script.EvalSha(tx.ctx, pipe, keys, tx.fence, tx.nextStep(), batch.encoded)
	}
	if _, err := pipe.Exec(tx.ctx); err != nil {
		return err
	}
	for _, call := range calls {
		if err := checkScriptResult(call); err != nil {
			return err
		}
	}
	return nil
}

// countPipelinedBatches returns how many of the first batches may share a round trip.
func countPipelinedBatches(batches []writeBatch) int {
	count, shortCount := 0, 0
	for count < min(len(batches), maxPipelinedBatches) && shortCount < maxShortBatches {
		if len(batches[count].encoded) < shortBatchBytes {
			shortCount++
		}
		count++
	}
	return count
}

// finishJournal applies what an earlier writer sealed, and releases the lock.
func (tx *Tx) finishJournal() error {
	defer tx.End()
	return tx.Keyspace.WrapCorruption(tx.applyJournal())
}

func (tx *Tx) applyJournal() error {
	for {
		pending, err := tx.fetchJournalHead()
		if err != nil {
			return err
		}
		if len(pending) <= resumeBatches {
			return tx.apply(pending)
		}
		if err := tx.apply(pending[:resumeBatches]); err != nil {
			return err
		}
	}
}

// fetchJournalHead returns up to resumeBatches + 1 batches. For an
// empty journal it returns one empty batch, which clears the seal.
func (tx *Tx) fetchJournalHead() ([]writeBatch, error) {
	key := tx.Keyspace.journalKey()
	head := tx.Reads.pipe.LRange(tx.ctx, key, 0, resumeBatches)
	tx.Reads.queue(0, head.Err)
	if err := tx.Reads.Fetch(); err != nil {
		return nil, err
	}
	batches := make([]writeBatch, max(1, len(head.Val())))
	for i, entry := range head.Val() {
		batch, err := parseWriteBatch([]byte(entry))
		if err != nil {
			return nil, fmt.Errorf("%w: key %q: %w", ErrCorrupt, key, err)
		}
		batches[i] = batch
	}
	return batches, nil
}

func (tx *Tx) listScriptKeys(batchKeys []string) []string {
	return append([]string{tx.Keyspace.stateKey(), tx.Keyspace.journalKey()}, batchKeys...)
}

// nextStep returns the step that the next script expects, and advances it.
func (tx *Tx) nextStep() int {
	tx.step++
	return tx.step - 1
}

// checkScriptResult returns ErrConflict if the script found another fence or step.
func checkScriptResult(call *redis.Cmd) error {
	applied, err := call.Bool()
	if err == nil && !applied {
		return ErrConflict
	}
	return err
}
