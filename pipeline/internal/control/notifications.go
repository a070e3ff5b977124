package control

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema"
)

const (
	ruleStartsSubject = "notification-rules"
	relaySubject      = "notification-relay"
)

// RelayState is what must outlive Redis and the notifications themselves, for each to be stored once.
type RelayState struct {
	// Cursors has, by a rule's identity, the position up to which its notifications are stored or in Batch.
	Cursors map[string]writer.OutboxPosition `json:"cursors"`
	Batch   *RelayBatch                      `json:"batch,omitempty"`

	revision uint64 // the record's sequence in the control stream, or 0
}

// RelayBatch is a redo journal: notifications of one rule, each with a fixed sequence in the notification stream.
// So that stream's last sequence says which are stored, even after they have been deleted from it.
type RelayBatch struct {
	After  source.Offset     `json:"after"` // Bodies[0] has the next sequence
	Rule   string            `json:"rule"`
	Bodies []json.RawMessage `json:"bodies"`
	// IsRefused means that the stream was full and has none of Bodies, so deleting the stream does not delete them.
	IsRefused bool `json:"refused,omitempty"`
}

// LoadRelayState returns the stored state, or an empty one.
func (l *Log) LoadRelayState(ctx context.Context) (*RelayState, error) {
	state := &RelayState{Cursors: map[string]writer.OutboxPosition{}}
	var err error
	state.revision, err = l.loadRecord(ctx, relaySubject, state)
	return state, err
}

// SaveRelayState stores state, unless another relay has stored one since it was loaded or saved.
func (l *Log) SaveRelayState(ctx context.Context, state *RelayState) (err error) {
	state.revision, err = l.replaceRecord(ctx, relaySubject, state.revision, state)
	return err
}

// loadRecord decodes the last message on subject into value, and returns its sequence, or 0 if there is none.
func (l *Log) loadRecord(ctx context.Context, subject string, value any) (uint64, error) {
	message, err := source.IgnoreNotFound(l.stream.GetLastMsgForSubject(ctx, l.subjectPrefix+subject))
	if err != nil || message == nil {
		return 0, err
	}
	return message.Sequence, json.Unmarshal(message.Data, value)
}

// replaceRecord replaces the message on subject, whose sequence must be revision, and returns the new sequence.
func (l *Log) replaceRecord(ctx context.Context, subject string, revision uint64, value any) (uint64, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return 0, err
	}
	message := nats.NewMsg(l.subjectPrefix + subject)
	message.Data = data
	message.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	ack, err := l.js.PublishMsg(ctx, message, jetstream.WithExpectLastSequencePerSubject(revision))
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// updateRuleStarts calls change with each rule's start time by identity, and stores the map if it reports a change.
func (l *Log) updateRuleStarts(ctx context.Context, change func(map[string]int64) bool) (map[string]int64, error) {
	for {
		starts := map[string]int64{}
		revision, err := l.loadRecord(ctx, ruleStartsSubject, &starts)
		if err != nil || !change(starts) {
			return starts, err
		}
		if _, err := l.replaceRecord(ctx, ruleStartsSubject, revision, starts); !natspublish.IsWriteConflict(err) {
			return starts, err
		}
	}
}

// EnsureRuleStarts records start, in microseconds, for each of the views' rules that has no start time yet.
// It returns the start times by identity.
func (l *Log) EnsureRuleStarts(ctx context.Context, start int64, views ...schema.View) (map[string]int64, error) {
	return l.updateRuleStarts(ctx, func(starts map[string]int64) bool {
		previousCount := len(starts)
		for _, identity := range listRuleIdentities(views) {
			if _, exists := starts[identity]; !exists {
				starts[identity] = start
			}
		}
		return len(starts) > previousCount
	})
}

// DeleteOtherRuleStarts deletes the start time of each rule that views lack, so that it is new if it is added again.
func (l *Log) DeleteOtherRuleStarts(ctx context.Context, views []schema.View) error {
	identities := listRuleIdentities(views)
	_, err := l.updateRuleStarts(ctx, func(starts map[string]int64) bool {
		previousCount := len(starts)
		maps.DeleteFunc(starts, func(identity string, _ int64) bool { return !slices.Contains(identities, identity) })
		return len(starts) < previousCount
	})
	return err
}

func listRuleIdentities(views []schema.View) []string {
	var identities []string
	for _, view := range views {
		for _, rule := range view.Rules {
			identities = append(identities, view.IdentifyRule(rule))
		}
	}
	return identities
}

// LoadRuleBounds returns the bounds of each of the view's rules. One that has no start time starts now.
func (l *Log) LoadRuleBounds(ctx context.Context, view schema.View, now int64) ([]writer.RuleBounds, error) {
	if len(view.Rules) == 0 {
		return nil, nil
	}
	starts, err := l.EnsureRuleStarts(ctx, now, view)
	if err != nil {
		return nil, err
	}
	state, err := l.LoadRelayState(ctx)
	if err != nil {
		return nil, err
	}
	var bounds []writer.RuleBounds
	for _, identity := range listRuleIdentities([]schema.View{view}) {
		bounds = append(bounds, writer.RuleBounds{Start: starts[identity], Cursor: state.Cursors[identity], Now: now})
	}
	return bounds, nil
}
