package control

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/ledger"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema"
)

// ledgerSettings is every value that a ledger's settings have had in one stream, oldest first.
type ledgerSettings struct {
	StreamID string            `json:"stream_id"`
	History  []ledger.Settings `json:"history"`
}

func getLedgerSettingsSubject(ingestDigest string, stream *source.Stream) string {
	return "ledger-settings." + ingestDigest + "." + stream.Name
}

// ReadLedgerSettings returns the history that RecordLedgerSettings last stored for stream, or nil.
func (l *Log) ReadLedgerSettings(
	ctx context.Context, ingestDigest string, stream *source.Stream,
) ([]ledger.Settings, error) {
	var stored ledgerSettings
	_, err := l.getValue(ctx, getLedgerSettingsSubject(ingestDigest, stream), &stored)
	if stored.StreamID != stream.ID {
		return nil, err
	}
	return stored.History, err
}

// RecordLedgerSettings returns the history of the settings of a ledger in stream. If events has other settings than
// the last ones, it first records that they hold after checkpoint, which is the ledger's. ingestDigest identifies
// the ledger.
func (l *Log) RecordLedgerSettings(
	ctx context.Context, ingestDigest string, events schema.Events, stream *source.Stream, checkpoint *store.Checkpoint,
) ([]ledger.Settings, error) {
	subject := getLedgerSettingsSubject(ingestDigest, stream)
	message, err := source.IgnoreNotFound(l.stream.GetLastMsgForSubject(ctx, l.subjectPrefix+subject))
	if err != nil {
		return nil, err
	}
	var stored ledgerSettings
	var storedSequence uint64
	if message != nil {
		storedSequence = message.Sequence
		if err := json.Unmarshal(message.Data, &stored); err != nil {
			return nil, err
		}
	}
	history := stored.rewindHistory(stream, checkpoint)
	current := ledger.Settings{IDHorizon: events.IDHorizon, IDCapacity: events.IDCapacity}
	history = appendSettings(history, current, stream, checkpoint)
	if stored.StreamID == stream.ID && slices.Equal(history, stored.History) {
		return history, nil
	}
	updated := ledgerSettings{StreamID: stream.ID, History: history}
	return history, l.putValue(ctx, subject, updated, jetstream.WithExpectLastSequencePerSubject(storedSequence))
}

// rewindHistory returns a copy of the history without the sequences that stream has lost and will reuse.
func (s ledgerSettings) rewindHistory(stream *source.Stream, checkpoint *store.Checkpoint) []ledger.Settings {
	if s.StreamID != stream.ID && !stream.IsRestored {
		return nil
	}
	history := slices.Clone(s.History)
	for i := len(history) - 1; i >= 0 && history[i].AfterSequence > stream.LastSequence; i-- {
		history[i].AfterSequence = min(checkpoint.Sequence, stream.LastSequence)
	}
	for i := len(history) - 1; i > 0; i-- {
		history[i-1].AfterSequence = min(history[i-1].AfterSequence, history[i].AfterSequence)
	}
	return history
}

// appendSettings appends current to history, unless it has the same values as the last settings.
func appendSettings(
	history []ledger.Settings, current ledger.Settings, stream *source.Stream, checkpoint *store.Checkpoint,
) []ledger.Settings {
	if len(history) == 0 {
		return []ledger.Settings{current}
	}
	last := history[len(history)-1]
	if last.IDHorizon == current.IDHorizon && last.IDCapacity == current.IDCapacity {
		return history
	}
	current.AfterSequence = max(last.AfterSequence, checkpoint.Sequence)
	current.Time = max(last.Time, checkpoint.Watermark, checkpoint.Stored/1000)
	if checkpoint.Watermark == 0 { // Redis has lost the ledger, which may have decided any message of the stream
		current.AfterSequence = stream.LastSequence
		current.Time = stream.ServerTime.UnixMicro()
	}
	return append(history, current)
}
