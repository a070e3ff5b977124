package namespace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

// WithoutID is the name of the counter of accepted events that skip the ledger.
const WithoutID = "without_id"

// maxIdleAge is how old as_of gets when nothing is behind, because workers renew it each second.
const maxIdleAge = 2 * time.Second

// maxStreamEndAge is how long a recorded stream end gives a known lag. Workers renew it each second.
const maxStreamEndAge = 5 * time.Second

// EventCounts counts outcomes. WithoutID is a part of Accepted.
type EventCounts struct {
	Accepted  int64 `json:"accepted"`
	Replay    int64 `json:"replay"`
	Conflict  int64 `json:"conflict"`
	Full      int64 `json:"full"`
	Invalid   int64 `json:"invalid"`
	WithoutID int64 `json:"without_id"`
}

// NewEventCounts collects the counters with the outcomes' names, and WithoutID.
func NewEventCounts(getCount func(name string) int64) EventCounts {
	return EventCounts{
		Accepted:  getCount(event.Accepted.String()),
		Replay:    getCount(event.Replay.String()),
		Conflict:  getCount(event.Conflict.String()),
		Full:      getCount(event.Full.String()),
		Invalid:   getCount(event.Invalid.String()),
		WithoutID: getCount(WithoutID),
	}
}

// ViewStatus is one view's part of Status.
type ViewStatus struct {
	engine.ViewCounts
	Kind         string     `json:"kind"`
	State        string     `json:"state"`
	AsOf         *time.Time `json:"as_of"`
	CompleteFrom *time.Time `json:"complete_from,omitempty"`
	LagMessages  *uint64    `json:"lag_messages"`       // nil while no worker reports the streams' ends
	Progress     *float64   `json:"progress,omitempty"` // 0 to 1, while a generation fills
	Fullness     *float64   `json:"fullness,omitempty"` // seen: additions over capacity, in the fullest group
}

// Status is the result of Status. The lag is that of the live views.
type Status struct {
	query.Meta
	LagMessages  *uint64     `json:"lag_messages"` // nil while no worker reports the streams' ends
	LagSeconds   float64     `json:"lag_seconds"`
	WorkerSeenAt *time.Time  `json:"worker_seen_at"`
	Workers      int         `json:"workers"`
	Events       EventCounts `json:"events"`
	// DeletedMessages counts the unread messages that the streams deleted, which source.allow_deletes permits.
	DeletedMessages int64                 `json:"deleted_messages,omitempty"`
	Views           map[string]ViewStatus `json:"views"`
	Warnings        []string              `json:"warnings"`

	// MinLagMessages is the lag up to the streams' ends as a worker last saw them, however long ago.
	MinLagMessages uint64 `json:"-"`
}

// ReadStatus reports the lag, and what became of the events.
func ReadStatus(ctx context.Context, source query.Source, q query.Query) (*Status, error) {
	s, err := readSnapshot(ctx, source, q)
	if err != nil {
		return nil, err
	}
	workers, err := source.Store.ReadWorkerStatus(ctx, s.now)
	if err != nil {
		return nil, err
	}
	status := &Status{
		Meta:            s.newMeta(),
		WorkerSeenAt:    query.ToOptionalTime(workers.SeenAt),
		Workers:         workers.Workers,
		Events:          NewEventCounts(s.sumIngestCount),
		DeletedMessages: s.sumIngestCount(store.DeletedMessages),
		Views:           map[string]ViewStatus{},
		Warnings:        []string{},
	}
	status.MinLagMessages, status.LagSeconds = s.getLag(workers)
	if s.isLagKnown(workers, s.catalog.ListStreams()) {
		status.LagMessages = new(status.MinLagMessages)
	}
	if workers.Workers == 0 {
		status.Warnings = append(status.Warnings, "no worker is running")
	}
	status.Warnings = append(status.Warnings, workers.Warnings...)
	for _, k := range s.keyspaces {
		status.Warnings = append(status.Warnings, s.listRejectionWarnings(k)...)
		if k.viewName == "" {
			continue
		}
		status.Warnings = append(status.Warnings, s.listBarrierWarnings(k)...)
		if !k.isNext {
			view, err := source.OpenView(source.Store, k.generation)
			if err != nil {
				return nil, err
			}
			s.addView(status, view, k, workers)
		}
		addProgress(status, k, workers)
	}
	return status, s.reads.Fetch()
}

func (s *snapshot) isLagKnown(workers store.WorkerStatus, streams []string) bool {
	isStale := func(stream string) bool {
		return s.now-workers.StreamEndsSeenAt[stream] > maxStreamEndAge.Microseconds()
	}
	return workers.Workers > 0 && len(streams) > 0 && !slices.ContainsFunc(streams, isStale)
}

// listBarrierWarnings names each stream that has kept a view waiting at a command.
func (s *snapshot) listBarrierWarnings(k *keyspaceState) []string {
	var awaitedCommand int64
	for _, checkpoint := range k.state.Checkpoints {
		if checkpoint.CommandReached > checkpoint.Command && s.now-checkpoint.AsOf > maxStreamEndAge.Microseconds() {
			awaitedCommand = max(awaitedCommand, checkpoint.CommandReached)
		}
	}
	if awaitedCommand == 0 || !k.isLive() {
		return nil
	}
	var warnings []string
	for _, stream := range k.streams {
		if checkpoint := k.state.Checkpoints[stream]; checkpoint == nil || checkpoint.CommandReached < awaitedCommand {
			warnings = append(warnings, fmt.Sprintf(
				"%s waits at a command until the stream %s has been read up to it: check that stream in NATS",
				k.viewName, stream))
		}
	}
	return warnings
}

func (s *snapshot) sumIngestCount(name string) int64 {
	var total int64
	for _, k := range s.keyspaces {
		if k.viewName == "" {
			total += k.state.SumCount(name)
		}
	}
	return total
}

// getLag returns the lag of the keyspace that is furthest behind.
func (s *snapshot) getLag(workers store.WorkerStatus) (messages uint64, seconds float64) {
	messages = uint64(-s.getMinimum(func(k *keyspaceState) int64 { return -int64(k.countUnread(workers)) }))
	readUntil := s.getMinimum((*keyspaceState).getReadUntil)
	lag := time.Duration(s.now-readUntil) * time.Microsecond
	if readUntil == 0 || lag <= maxIdleAge && messages == 0 {
		return messages, 0
	}
	return messages, max(0, lag.Round(time.Millisecond).Seconds())
}

func (s *snapshot) addView(status *Status, view *engine.View, k *keyspaceState, workers store.WorkerStatus) {
	viewStatus := ViewStatus{
		ViewCounts:   engine.NewViewCounts(func(reason engine.Reason) int64 { return k.state.SumCount(reason.String()) }),
		Kind:         view.Definition.Kind,
		State:        getViewState(k.entry),
		AsOf:         query.ToOptionalTime(k.getAsOf()),
		CompleteFrom: query.ToOptionalTime(k.state.GetCompleteFrom()),
	}
	if s.isLagKnown(workers, k.streams) {
		viewStatus.LagMessages = new(k.countUnread(workers))
	}
	if kind, isBounded := view.Kind.(engine.BoundedKind); isBounded {
		fullness, warning := kind.GetFullness(view.Definition, k.state)
		viewStatus.Fullness = &fullness
		if warning != "" {
			status.Warnings = append(status.Warnings, warning)
		}
	}
	status.Views[k.viewName] = viewStatus
}

// addProgress reports how far a generation that is filling has come, or why it is blocked.
func addProgress(status *Status, k *keyspaceState, workers store.WorkerStatus) {
	if k.generation.Blocked != "" {
		status.Warnings = append(status.Warnings, k.generation.Blocked)
	}
	if !k.isRunning() || k.isLive() {
		return
	}
	var messageCount uint64
	for _, stream := range k.streams {
		messageCount += workers.StreamEnds[stream]
	}
	viewStatus := status.Views[k.viewName]
	viewStatus.Progress = new(1 - float64(k.countUnread(workers))/float64(max(1, messageCount)))
	status.Views[k.viewName] = viewStatus
}

// countUnread counts the messages after the keyspace's checkpoints, up to the streams' ends as workers last saw them.
func (k *keyspaceState) countUnread(workers store.WorkerStatus) uint64 {
	var count uint64
	for _, stream := range k.streams {
		end := workers.StreamEnds[stream]
		count += end - min(end, k.state.GetSequence(stream))
	}
	return count
}

// getReadUntil returns the time up to which the keyspace has the streams' events.
func (k *keyspaceState) getReadUntil() int64 {
	readUntil := k.state.GetMinimum(k.streams, func(c *store.Checkpoint) int64 { return max(c.AsOf, c.Stored/1000) })
	return cmp.Or(readUntil, k.generation.Created)
}
