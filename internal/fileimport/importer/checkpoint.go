package importer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/natspublish"
)

// endHeader holds the index after the last event of the message that has it.
const endHeader = "Tallyline-Import-End"

var errConflict = errors.New("a concurrent import wrote first")

// checkpoint is the progress of the import of one version of a file. It is the only message on its subject.
type checkpoint struct {
	Attempt  string `json:"attempt"` // new each time the version is sent from Start
	Subject  string `json:"subject"`
	Stream   string `json:"stream"`
	Count    int64  `json:"count"`           // of the version's events
	Start    int64  `json:"start,omitempty"` // the events before this index belong to an earlier version
	Stored   int64  `json:"stored"`          // the events before this index are stored
	Sequence uint64 `json:"sequence"`        // of the last stored message, or of the stream's end before the first
	// Withheld means that the last event is an incomplete row, which Stored includes although it was not sent.
	Withheld bool `json:"withheld,omitempty"`
	// Followed means that Follow created the checkpoint, and deletes it once a later version is stored.
	Followed bool `json:"followed,omitempty"`
}

func (c checkpoint) isFinished() bool { return c.Stored == c.Count }

func (c checkpoint) nextMessageID() string { return c.Attempt + "." + strconv.FormatInt(c.Stored, 10) }

func (c checkpoint) ownsMessage(header nats.Header) bool {
	return strings.HasPrefix(header.Get(jetstream.MsgIDHeader), c.Attempt+".")
}

// advancePast returns the checkpoint advanced past a stored message, if that belongs to this attempt.
func (c checkpoint) advancePast(sequence uint64, header nats.Header) checkpoint {
	end, err := strconv.ParseInt(header.Get(endHeader), 10, 64)
	if err == nil && c.ownsMessage(header) {
		c.Stored = end
		c.Sequence = sequence
	}
	return c
}

// checkpointEntry is a checkpoint as the control stream holds it.
type checkpointEntry struct {
	checkpoint
	key      string // its subject
	revision uint64 // its sequence; 0 if there is none
}

// checkpointStore reads and writes the checkpoints in a namespace's control stream.
type checkpointStore struct {
	target  *natspublish.Target
	control jetstream.Stream
	prefix  string // NAMESPACE.control.
}

func (s *checkpointStore) load(ctx context.Context, key string) (checkpointEntry, error) {
	entry := checkpointEntry{key: key}
	message, err := s.control.GetLastMsgForSubject(ctx, s.prefix+key)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return entry, nil
	} else if err != nil {
		return entry, err
	}
	entry.revision = message.Sequence
	if err := json.Unmarshal(message.Data, &entry.checkpoint); err != nil {
		return entry, fmt.Errorf("the checkpoint on %s is not valid JSON: %w", message.Subject, err)
	}
	return entry, nil
}

// save writes entry if its key is still at entry.revision, and returns the new revision, or errConflict.
func (s *checkpointStore) save(ctx context.Context, entry checkpointEntry) (uint64, error) {
	return s.write(ctx, entry, jetstream.ExpectedLastSubjSeqHeader, entry.revision)
}

// create writes entry if the whole control stream still ends at lastSequence, so that no import has been added
// since the caller listed them. It returns the new revision, or errConflict.
func (s *checkpointStore) create(ctx context.Context, entry checkpointEntry, lastSequence uint64) (uint64, error) {
	return s.write(ctx, entry, jetstream.ExpectedLastSeqHeader, lastSequence)
}

func (s *checkpointStore) write(
	ctx context.Context, entry checkpointEntry, conditionHeader string, expectedSequence uint64,
) (uint64, error) {
	data, err := json.Marshal(entry.checkpoint)
	if err != nil {
		return 0, err
	}
	ack, err := s.target.Send(ctx, &nats.Msg{Subject: s.prefix + entry.key, Data: data, Header: nats.Header{
		jetstream.MsgRollup: {jetstream.MsgRollupSubject},
		conditionHeader:     {strconv.FormatUint(expectedSequence, 10)},
	}})
	if natspublish.IsWriteConflict(err) {
		return 0, errConflict
	} else if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// listKeys returns the keys that match a wildcard filter, and the control stream's last sequence before the listing.
func (s *checkpointStore) listKeys(ctx context.Context, filters ...string) ([]string, uint64, error) {
	// Info replaces the handle's cached configuration, so s.control cannot be used.
	stream, err := s.target.JetStream.Stream(ctx, s.control.CachedInfo().Config.Name)
	if err != nil {
		return nil, 0, err
	}
	lastSequence := stream.CachedInfo().State.LastSeq
	var keys []string
	for _, filter := range filters {
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(s.prefix+filter))
		if err != nil {
			return nil, 0, err
		}
		for subject := range info.State.Subjects {
			keys = append(keys, strings.TrimPrefix(subject, s.prefix))
		}
	}
	return keys, lastSequence, nil
}
