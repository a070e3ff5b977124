package consumer

import (
	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/ledger"
	"github.com/tallyline/tallyline/schema/event"
)

// ingestSink is the sink of a stream's IngestStats.
type ingestSink struct {
	stream    string
	hasLedger bool
	preloaded preloadedCommands
}

func (s ingestSink) newAccumulator() accumulator {
	stats := NewIngestStats(s.stream, s.hasLedger)
	stats.lookup = s.preloaded.lookup
	return stats
}

func (ingestSink) reportCommit(Commit) bool      { return false }
func (ingestSink) enableSequentialMode()         {}
func (ingestSink) needsRolling(store.State) bool { return false }
func (ingestSink) rollWindows(*store.Tx) error   { return nil }

func (s ingestSink) checkState(state store.State) error { return s.preloaded.checkState(state) }

func (s ingestSink) needsCommand(command *writer.Command) bool {
	return appliesToIngest(command) && !s.preloaded.preload.Covers(command)
}

func appliesToIngest(command *writer.Command) bool {
	return command.Op == writer.OpForget && command.View == ""
}

func (ingestSink) applyCommand(tx *store.Tx, command *writer.Command) (bool, error) {
	return true, writer.ForgetRejections(tx, command)
}

// IngestStats counts events by outcome, and records those that were rejected before they reached a view.
type IngestStats struct {
	stream         string
	hasLedger      bool
	outcomeCounts  [event.Invalid + 1]int64
	withoutIDCount int64
	eventCount     int
	rejections     writer.Rejections
	lookup         *writer.CommandLookup // may be nil
}

// NewIngestStats returns empty statistics. With hasLedger they also count the accepted events that have no id.
func NewIngestStats(stream string, hasLedger bool) *IngestStats {
	return &IngestStats{stream: stream, hasLedger: hasLedger}
}

// Add counts events, whose outcomes must be final.
func (s *IngestStats) Add(events []event.Event) {
	s.eventCount += len(events)
	for i := range events {
		e := &events[i]
		s.outcomeCounts[e.Outcome]++
		switch e.Outcome {
		case event.Accepted:
			if s.hasLedger && !e.HasID {
				s.withoutIDCount++
			}
		case event.Invalid:
			s.addRejection(e, e.Cause)
		case event.Conflict, event.Full:
			s.addRejection(e, ledger.GetCause(e.Outcome))
		case event.Replay:
		}
	}
}

func (s *IngestStats) addRejection(e *event.Event, cause error) {
	if !s.lookup.ErasesRejection(e) {
		s.rejections.Add(e, e.Outcome.String(), cause)
	}
}

// EventCount returns the number of events added.
func (s *IngestStats) EventCount() int { return s.eventCount }

// HasPendingEvents reports whether a commit would change a count.
func (s *IngestStats) HasPendingEvents() bool { return s.eventCount > 0 }

// ShouldFlush is always false: the statistics never need an early commit.
func (s *IngestStats) ShouldFlush() bool { return false }

// Bytes returns the memory of the recorded rejections.
func (s *IngestStats) Bytes() int { return s.rejections.Bytes() }

// getCounters returns the counts under the names that they have in a checkpoint.
func (s *IngestStats) getCounters() map[string]int64 {
	counters := map[string]int64{writer.WithoutID: s.withoutIDCount}
	for outcome, count := range s.outcomeCounts {
		counters[event.Outcome(outcome).String()] = count
	}
	return counters
}

// Commit adds the counts to checkpoint, and the rejections to tx.
func (s *IngestStats) Commit(tx *store.Tx, checkpoint *store.Checkpoint, _ bool) error {
	for name, count := range s.getCounters() {
		checkpoint.AddCount(name, count)
	}
	s.rejections.Write(tx, s.stream)
	return nil
}

// GetCounts returns the counts by outcome.
func (s *IngestStats) GetCounts() aggregates.EventCounts {
	counters := s.getCounters()
	return writer.NewEventCounts(func(name string) int64 { return counters[name] })
}

// ListRejections returns the recorded rejections.
func (s *IngestStats) ListRejections() []aggregates.Rejection { return s.rejections.List("") }
