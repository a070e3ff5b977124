// Package importer sends a file's events to NATS exactly once, even if the file grows, is renamed or gzipped, or
// the import is interrupted.
//
// A version is a file's content, decompressed, at the time of one import. Each has a checkpoint in the control
// stream. An import finds the longest version that the file begins with (version.go), finishes that one's import if
// it was interrupted, and sends the remaining events under a new checkpoint (transfer.go). Follow does the same for
// each chunk that is appended to a file.
package importer

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nuid"

	"github.com/tallyline/tallyline/internal/fileimport/records"
	"github.com/tallyline/tallyline/internal/natspublish"
)

var errSnapshotOutdated = errors.New("a longer version of the file has been imported")

// Importer imports files to one subject. It is safe for concurrent use.
type Importer struct {
	target *natspublish.Target
	store  *checkpointStore
}

// New returns an Importer that keeps its checkpoints in the control stream of namespace.
func New(ctx context.Context, target *natspublish.Target, namespace string) (*Importer, error) {
	store := &checkpointStore{target: target, prefix: namespace + ".control."}
	err := target.Retry(ctx, func(ctx context.Context) (err error) {
		store.control, err = natspublish.FindStream(ctx, target.JetStream, store.prefix+"file")
		return err
	})
	return &Importer{target: target, store: store}, err
}

// Result says what one import did.
type Result struct {
	Before int64 // the file's events that earlier imports had stored
	Stored int64 // the file's events that are known to be stored now, including Before

	AlreadyPublished bool // the same content had been imported, and nothing was sent
	Grown            bool // the file begins with a shorter imported version
	Resumed          bool // an interrupted import was continued
	Withheld         bool // the last row is incomplete, and was not sent

	// Truncated is an event that an earlier import sent from a last line that has since been continued. Views may
	// have counted it, so Completed, the event that the line holds now, was not sent.
	Truncated, Completed []byte
}

// snapshot is a file's content at one moment, with its events.
type snapshot struct {
	fingerprint fingerprint
	events      *eventSource
	options     records.Options
	format1Key  string // under which stored format 1 has the same file, if it does
	followed    bool
}

// Import sends the file's events that are not yet stored. With again, it sends all of them, unless an interrupted
// import of the file can be resumed.
func (im *Importer) Import(ctx context.Context, file *File, again bool) (Result, error) {
	for {
		result, err := im.importSnapshot(ctx, newPrefixFinder(im.store, file.content), file.newSnapshot(), again)
		if !errors.Is(err, errSnapshotOutdated) {
			return result, err
		}
		if err := errors.Join(file.Close(), file.open()); err != nil {
			return result, err
		}
	}
}

func (im *Importer) importSnapshot(ctx context.Context, finder *prefixFinder, s snapshot, again bool) (Result, error) {
	run := &importRun{target: im.target, store: im.store, finder: finder, snapshot: s, again: again}
	for {
		err := run.execute(ctx)
		if !errors.Is(err, errConflict) && !errors.Is(err, errCheckpointDeleted) {
			return run.result, err
		}
		// The transfer of the longest prefix, or a concurrent import, has changed the checkpoints.
	}
}

// importRun is the state of one import of a snapshot.
type importRun struct {
	target   *natspublish.Target
	store    *checkpointStore
	finder   *prefixFinder
	snapshot snapshot
	again    bool

	result Result
	// continuedKey is the version whose last line has been compared with the snapshot, and resendLast the outcome.
	continuedKey string
	resendLast   bool
}

// execute makes one attempt at the import. It returns errConflict if it must be called again.
func (r *importRun) execute(ctx context.Context) error {
	var longest prefix
	var entry checkpointEntry
	var lastSequence uint64
	err := r.target.Retry(ctx, func(ctx context.Context) (err error) {
		longest, lastSequence, err = r.finder.findLongest(ctx)
		if err == nil {
			entry, err = r.loadCheckpoint(ctx, &longest)
		}
		return err
	})
	if err != nil {
		return err
	}
	isSame := longest.length >= r.snapshot.fingerprint.version.length
	switch {
	case longest.length > r.snapshot.fingerprint.size:
		return errSnapshotOutdated
	case entry.revision == 0:
		return r.sendFrom(ctx, 0, entry, lastSequence)
	case !entry.isFinished():
		err := r.resume(ctx, entry, longest, isSame)
		if r.again && errors.Is(err, ErrCannotResume) {
			r.result = Result{}
			return r.sendFrom(ctx, 0, entry, lastSequence)
		}
		if err != nil || isSame {
			return err
		}
		r.again = false
		return errConflict
	case r.again:
		return r.sendFrom(ctx, 0, entry, lastSequence)
	case isSame:
		r.recordProgress(entry.checkpoint)
		r.result.Before = r.result.Stored
		r.result.AlreadyPublished = true
		return nil
	}
	start, err := r.findStart(entry, longest)
	if err != nil {
		return err
	}
	r.result.Grown = true
	return r.sendFrom(ctx, start, entry, lastSequence)
}

// loadCheckpoint returns the checkpoint of longest. If that is shorter than the snapshot, and stored format 1 has
// the very same file, it replaces longest with that.
func (r *importRun) loadCheckpoint(ctx context.Context, longest *prefix) (checkpointEntry, error) {
	if r.snapshot.format1Key != "" && longest.length < r.snapshot.fingerprint.version.length {
		entry, err := r.store.load(ctx, r.snapshot.format1Key)
		if entry.revision != 0 {
			*longest = prefix{version: version{key: entry.key, length: r.snapshot.fingerprint.size}}
		}
		if entry.revision != 0 || err != nil {
			return entry, err
		}
	}
	if longest.key == "" {
		return checkpointEntry{}, nil
	}
	return r.store.load(ctx, longest.key)
}

// resume finishes the interrupted import of longest, with the events that the file had then.
func (r *importRun) resume(ctx context.Context, entry checkpointEntry, longest prefix, isSame bool) (err error) {
	t := &transfer{target: r.target, store: r.store, saved: entry}
	err = r.target.Retry(ctx, func(ctx context.Context) (err error) {
		t.progress, err = recoverProgress(ctx, r.target, entry.checkpoint)
		return err
	})
	if err != nil {
		return err
	}
	events := r.snapshot.events
	if !isSame || events.first > t.progress.Stored {
		events, err = newPrefixSource(r.finder.content, longest.version, r.snapshot.options)
		if err != nil {
			return err
		}
		events.unterminated = longest.endsMidLine
	}
	if entry.Count != events.count {
		return fmt.Errorf("%w: the file then held %d events, and with this configuration it holds %d",
			ErrCannotResume, entry.Count, events.count)
	}
	r.result.Before = t.progress.Stored
	r.result.Resumed = true
	err = t.run(ctx, events)
	r.recordProgress(t.progress)
	return err
}

// findStart returns the index of the first event that the finished import of longest has not sent.
func (r *importRun) findStart(entry checkpointEntry, longest prefix) (int64, error) {
	if entry.Withheld {
		return entry.Count - 1, nil
	}
	if longest.endsMidLine && r.continuedKey != longest.key {
		if err := r.compareContinuedLine(longest, entry.Count-1); err != nil {
			return 0, err
		}
	}
	if r.continuedKey == longest.key && r.resendLast {
		return entry.Count - 1, nil
	}
	return entry.Count, nil
}

// compareContinuedLine compares the last event of longest, at index, with the event that the snapshot has there.
// If they differ, the earlier one came from an incomplete line.
func (r *importRun) compareContinuedLine(longest prefix, index int64) error {
	r.continuedKey = longest.key
	r.resendLast = false
	head, err := r.finder.content.readHead()
	if err != nil || startsWithArray(head) || index < r.snapshot.events.first { // an array ends with a whole element
		return err
	}
	earlier, err := newPrefixSource(r.finder.content, longest.version, r.snapshot.options)
	if err != nil {
		return err
	}
	truncated, err := earlier.readEvent(index)
	if err != nil {
		return err
	}
	completed, err := r.snapshot.events.readEvent(index)
	if err != nil || bytes.Equal(truncated, completed) {
		return err
	}
	r.resendLast = isUncountable(truncated, earlier.columns != nil, r.snapshot.options)
	if !r.resendLast {
		r.result.Truncated = truncated
		r.result.Completed = completed
	}
	return nil
}

// sendFrom creates the snapshot's checkpoint, if the control stream still ends at lastSequence, and sends the
// events from index start on. previous is the checkpoint of the longest prefix.
func (r *importRun) sendFrom(ctx context.Context, start int64, previous checkpointEntry, lastSequence uint64) error {
	entry := checkpointEntry{key: r.snapshot.fingerprint.version.key}
	start = min(start, r.snapshot.events.count)
	entry.checkpoint = checkpoint{
		Attempt: nuid.Next(), Subject: r.target.Subject, Stream: r.target.Stream,
		Count: r.snapshot.events.count, Start: start, Stored: start, Followed: r.snapshot.followed,
	}
	err := r.target.Retry(ctx, func(ctx context.Context) error {
		stream, err := natspublish.OpenStream(ctx, r.target.JetStream, r.target.Stream)
		if err != nil {
			return err
		}
		entry.Sequence = stream.CachedInfo().State.LastSeq
		entry.revision, err = r.store.create(ctx, entry, lastSequence)
		return err
	})
	if err != nil {
		return err
	}
	r.again = false
	if !r.result.Resumed {
		r.result.Before = start
	}
	t := &transfer{target: r.target, store: r.store, saved: entry, progress: entry.checkpoint}
	err = t.run(ctx, r.snapshot.events)
	r.recordProgress(t.progress)
	if err == nil && r.snapshot.followed && previous.Followed && previous.key != entry.key {
		_ = r.store.control.DeleteMsg(ctx, previous.revision) // a leftover is never the longest prefix
	}
	return err
}

func (r *importRun) recordProgress(progress checkpoint) {
	r.result.Stored = progress.Stored
	r.result.Withheld = progress.Withheld
	if progress.Withheld {
		r.result.Stored--
	}
}
