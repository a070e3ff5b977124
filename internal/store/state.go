package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

const checkpointPrefix = "lane:"

// Position is how far a keyspace has come in a stream: through a message, and through an operator's command.
type Position struct {
	StreamID string `json:"stream_id"`
	Sequence uint64 `json:"sequence"`
	// Stored is that message's timestamp in nanoseconds, or 0 if it is unknown. A stream can reuse a sequence.
	Stored  int64 `json:"stored"`
	Command int64 `json:"command"` // the command's timestamp
}

// Checkpoint is a keyspace's record of one stream. Its own times are microseconds.
type Checkpoint struct {
	Position
	Counts map[string]int64 `json:"counts"`
	// RecentCounts is Counts for about the last RecentEventCount events.
	RecentCounts map[string]float64 `json:"recent,omitempty"`

	AsOf           int64  `json:"as_of,omitempty"`         // by Redis's clock
	Watermark      int64  `json:"clock,omitempty"`         // by the stream's clock: no later message is older
	CommandReached int64  `json:"reached,omitempty"`       // a command at which it waits for the other streams
	AcceptedGapEnd uint64 `json:"tolerate,omitempty"`      // gaps up to this sequence are accepted
	CompleteFrom   int64  `json:"complete_from,omitempty"` // the end of the last gap
}

// DeletedMessages is the name of a checkpoint's counter of the unread messages that source.allow_deletes skipped.
const DeletedMessages = "deleted_messages"

// AddCount adds to one of the counters. Those at zero are left out, because every commit reads the record.
func (c *Checkpoint) AddCount(name string, count int64) {
	if count != 0 {
		c.Counts[name] += count
	}
}

// State is a keyspace's small record: its checkpoints, and a few fields.
type State struct {
	Checkpoints map[string]*Checkpoint // by stream
	fields      map[string]string
}

func parseState(fields map[string]string) (State, error) {
	state := State{Checkpoints: map[string]*Checkpoint{}, fields: fields}
	for field, value := range fields {
		if stream, ok := strings.CutPrefix(field, checkpointPrefix); ok {
			checkpoint := &Checkpoint{}
			if err := json.Unmarshal([]byte(value), checkpoint); err != nil {
				return state, fmt.Errorf("%w: the checkpoint of the stream %s: %w", ErrCorrupt, stream, err)
			}
			state.Checkpoints[stream] = checkpoint
		}
	}
	return state, nil
}

// Field is the name of a value in a State.
type Field string

// The fields.
const (
	LastCommit          Field = "last"            // the fence of the transaction that wrote last
	CommandApplied      Field = "command_applied" // the last command that took effect
	BanCount            Field = "bans"
	HasRemainders       Field = "remainders"     // 1 once any board has had the part Remainders
	MostAdditions       Field = "most_additions" // to any one of a view's Bloom filters
	DecisionCount       Field = "verdicts"       // that a view with max_total has ever made
	KeptFrom            Field = "kept_from"      // a shorter keep deleted the periods that ended before this time
	RolledTo            Field = "rolled_to"      // no rolling board has a step that had left its window by this time
	LedgerSegments      Field = "ledger"
	RejectedOffsetsFrom Field = "drops_from" // the rejected offsets of earlier messages have been deleted

	Revision          Field = "revision"           // the number of commands that the view has applied or preloaded
	RetractionReached Field = "retraction_reached" // the last retraction that came after the view had begun to count

	// The last command of each type that the keyspace took into account before its first event.
	BansPreloaded        Field = "bans_preloaded"
	ForgetsPreloaded     Field = "forgets_preloaded"
	RetractionsPreloaded Field = "retractions_preloaded"

	// The scripts write these.
	lockFence     Field = "fence"
	lockStep      Field = "step"
	journalSealed Field = "sealed"
)

// GetText returns a field, or "".
func (s State) GetText(field Field) string { return s.fields[string(field)] }

// GetNumber returns a field, or 0.
func (s State) GetNumber(field Field) int64 {
	number, _ := strconv.ParseInt(s.GetText(field), 10, 64)
	return number
}

// GetSequence returns the last message of a stream that the keyspace has passed, or 0.
func (s State) GetSequence(stream string) uint64 {
	if checkpoint := s.Checkpoints[stream]; checkpoint != nil {
		return checkpoint.Sequence
	}
	return 0
}

// GetMinimum returns the lowest getValue of the streams' checkpoints, or 0 if a stream has none.
func (s State) GetMinimum(streams []string, getValue func(*Checkpoint) int64) int64 {
	var minimum int64
	for i, stream := range streams {
		checkpoint := s.Checkpoints[stream]
		if checkpoint == nil {
			return 0
		}
		if value := getValue(checkpoint); i == 0 || value < minimum {
			minimum = value
		}
	}
	return minimum
}

// GetAsOf returns the time before which everything published to the streams is in the keyspace.
func (s State) GetAsOf(streams []string) int64 {
	return s.GetMinimum(streams, func(c *Checkpoint) int64 { return c.AsOf })
}

// GetWatermark returns the stream time that all the streams' checkpoints have passed.
func (s State) GetWatermark(streams []string) int64 {
	return s.GetMinimum(streams, func(c *Checkpoint) int64 { return c.Watermark })
}

// GetCompleteFrom returns the end of the latest gap in any stream or KeptFrom, whichever is later, or 0.
func (s State) GetCompleteFrom() int64 {
	latest := s.GetNumber(KeptFrom)
	for _, checkpoint := range s.Checkpoints {
		latest = max(latest, checkpoint.CompleteFrom)
	}
	return latest
}

// HasPendingRetraction reports whether the view may have counted an event that has been retracted since.
func (s State) HasPendingRetraction() bool { return s.GetNumber(RetractionReached) > 0 }

// SumCount returns the sum of a counter over the checkpoints.
func (s State) SumCount(name string) int64 {
	var total int64
	for _, checkpoint := range s.Checkpoints {
		total += checkpoint.Counts[name]
	}
	return total
}

// ReadState reads the keyspace's state.
func (s Keyspace) ReadState(ctx context.Context) (State, error) {
	fields, err := s.client.HGetAll(ctx, s.stateKey()).Result()
	if err != nil {
		return State{}, err
	}
	return parseState(fields)
}

// State queues a read of a keyspace's state.
func (r *Reads) State(keyspace Keyspace, done func(State)) {
	cmd := r.pipe.HGetAll(r.ctx, keyspace.stateKey())
	r.queue(10, func() error {
		state, err := parseState(cmd.Val())
		done(state)
		return err
	})
}
