package consumer

import (
	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

// sink is what a viewWriter writes: a view, or the ingest statistics of a stream.
type sink interface {
	newAccumulator() accumulator
	// checkState returns store.ErrConflict if a commit must not build on state.
	checkState(state store.State) error
	// needsCommand reports whether a command can change the keyspace. Any other costs no commit.
	needsCommand(*writer.Command) bool
	// applyCommand reports false if the command must wait for the checkpoint of another stream.
	applyCommand(*store.Tx, *writer.Command) (isApplied bool, err error)
	// needsRolling reports whether a step has left a rolling window, and rollWindows has yet to remove all of it.
	needsRolling(state store.State) bool
	rollWindows(*store.Tx) error
	// reportCommit is called after each commit. It reports whether a client is waiting for the next one.
	reportCommit(Commit) (isAwaited bool)
	// enableSequentialMode is called after a commit failed with writer.ErrSequentialModeRequired.
	enableSequentialMode()
}

// accumulator holds the effect of some events in memory until they are committed. See writer.Accumulator.
type accumulator interface {
	Add([]event.Event)
	EventCount() int
	HasPendingEvents() bool
	ShouldFlush() bool
	Bytes() int
	Commit(tx *store.Tx, checkpoint *store.Checkpoint, deleteExpired bool) error
}

// viewSink is the sink of one generation of a view.
type viewSink struct {
	aggregator *writer.Aggregator
	generation *store.Generation
	stream     string
	tuning     *Tuning
	onCommit   func(Commit) (isAwaited bool)
	preloaded  preloadedCommands
}

func (s *viewSink) newAccumulator() accumulator {
	return s.aggregator.NewAccumulator(s.stream, s.tuning.isSequential(s.generation.ID))
}

func (s *viewSink) checkState(state store.State) error { return s.preloaded.checkState(state) }

func (s *viewSink) needsCommand(command *writer.Command) bool {
	return !s.preloaded.preload.Covers(command) && writer.CommandAppliesTo(command, s.generation)
}

func (s *viewSink) applyCommand(tx *store.Tx, command *writer.Command) (bool, error) {
	if command.Op == writer.OpRetract { // the leader then starts a rebuild, which preloads the command
		tx.SetNumber(store.RetractionReached, command.Stored)
		return true, nil
	}
	if tx.State.GetNumber(store.CommandApplied) >= command.Stored {
		return true, nil
	}
	getCommandReached := func(checkpoint *store.Checkpoint) int64 { return checkpoint.CommandReached }
	if tx.State.GetMinimum(s.generation.Streams, getCommandReached) < command.Stored {
		return false, nil
	}
	err := s.aggregator.ApplyCommand(tx, command)
	tx.SetNumber(store.CommandApplied, command.Stored)
	return true, err
}

func (s *viewSink) reportCommit(commit Commit) bool {
	commit.View = s.generation.View.Name
	return s.onCommit(commit)
}

func (s *viewSink) enableSequentialMode() { s.tuning.setSequential(s.generation.ID) }

func (s *viewSink) needsRolling(state store.State) bool { return s.aggregator.NeedsRolling(state) }
func (s *viewSink) rollWindows(tx *store.Tx) error      { return s.aggregator.RollWindows(tx, 0) }
