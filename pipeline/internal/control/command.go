package control

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

const (
	commandSubject       = "command"
	barrierSubjectPrefix = "pin."
	memberFieldsSubject  = "member-fields"
)

// Command is an operator's command, with its barrier offset in each event stream: the last message before it.
type Command struct {
	Body           writer.Command
	BarrierOffsets map[string]source.Offset // by stream name

	barrierSubject string
}

// GetID returns the command's timestamp in nanoseconds. IDs are unique, and increase in the control stream's order.
func (c *Command) GetID() int64 { return c.Body.Stored }

// GetBarrierSequence returns the sequence in stream that the command follows.
// It is 0 for a stream that was added or created again, and not restored, after the command.
func (c *Command) GetBarrierSequence(stream *source.Stream) uint64 {
	if offset := c.BarrierOffsets[stream.Name]; stream.HadID(offset.StreamID, c.GetID()) {
		return offset.Sequence
	}
	return 0
}

// FindUnreachableCommand returns the first command whose barrier is past the end of stream, with the loss that
// this proves, or nil and nil. Such a barrier is the only evidence of a tail that was lost before it was read.
func FindUnreachableCommand(commands []*Command, stream *source.Stream) (*Command, *source.LossError) {
	for _, command := range commands {
		if barrier := command.GetBarrierSequence(stream); barrier > stream.LastSequence {
			return command, source.NewLossError(stream.Name,
				"has lost its tail: it had reached message %d at a `worker %s`, and now ends at %d",
				barrier, command.Body.Op, stream.LastSequence)
		}
	}
	return nil, nil
}

// AppendCommand stores a command, and then its barrier offsets in the named streams. It sets command.Timestamp,
// and command.Stored to the same. Its cost does not depend on the number of earlier commands.
func (l *Log) AppendCommand(ctx context.Context, command *writer.Command, streamNames []string) error {
	// No reader can pass a command until it has a barrier offset in every stream.
	if _, err := l.fetchStreamEnds(ctx, streamNames); err != nil {
		return err
	}
	if err := l.recordMemberFields(ctx, command.Definitions); err != nil {
		return err
	}
	// The sender of the previous command may have stopped before it stored the offsets.
	previous, err := source.IgnoreNotFound(l.stream.GetLastMsgForSubject(ctx, l.subjectPrefix+commandSubject))
	if err != nil {
		return err
	}
	if previous != nil {
		if _, err := l.getOrCreateBarriers(ctx, previous.Sequence, streamNames); err != nil {
			return err
		}
	}
	data, err := json.Marshal(command)
	if err != nil {
		return err
	}
	ack, err := l.js.Publish(ctx, l.subjectPrefix+commandSubject, data)
	if err != nil {
		return err
	}
	if _, err := l.getOrCreateBarriers(ctx, ack.Sequence, streamNames); err != nil {
		return err
	}
	stored, err := l.stream.GetMsg(ctx, ack.Sequence)
	if err != nil {
		return err
	}
	command.Timestamp = stored.Time.UnixNano()
	command.Stored = command.Timestamp
	return nil
}

// GetMemberFields returns the fields by which forgets have looked for members.
func (l *Log) GetMemberFields(ctx context.Context) (fields []writer.MemberField, err error) {
	_, err = l.getValue(ctx, memberFieldsSubject, &fields)
	return fields, err
}

// recordMemberFields may lose a field to a concurrent call. The next forget by that field records it again.
func (l *Log) recordMemberFields(ctx context.Context, added []writer.MemberField) error {
	if len(added) == 0 {
		return nil
	}
	recorded, err := l.GetMemberFields(ctx)
	if fields := writer.AddMemberFields(recorded, added...); err == nil && len(fields) > len(recorded) {
		return l.putValue(ctx, memberFieldsSubject, fields)
	}
	return err
}

func formatBarrierSubject(commandSequence uint64) string {
	return barrierSubjectPrefix + strconv.FormatUint(commandSequence, 10)
}

func (l *Log) getOrCreateBarriers(
	ctx context.Context, commandSequence uint64, streamNames []string,
) (map[string]source.Offset, error) {
	fetchEnds := func() (map[string]source.Offset, error) { return l.fetchStreamEnds(ctx, streamNames) }
	return getOrCreate(ctx, l, formatBarrierSubject(commandSequence), fetchEnds)
}

// LoadCommandsAndStream calls LoadCommandsAfter before it opens the named stream, so that no barrier offset is newer
// than the stream's snapshot.
func (l *Log) LoadCommandsAndStream(
	ctx context.Context, afterID int64, name string, streamNames []string,
) ([]*Command, *source.Stream, error) {
	commands, err := l.LoadCommandsAfter(ctx, afterID, streamNames)
	if err != nil {
		return nil, nil, err
	}
	stream, err := source.OpenStream(ctx, l.js, name)
	return commands, stream, err
}

func (l *Log) fetchStreamEnds(ctx context.Context, streamNames []string) (map[string]source.Offset, error) {
	ends := map[string]source.Offset{}
	for _, name := range streamNames {
		stream, err := source.OpenStream(ctx, l.js, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		ends[name] = source.Offset{StreamID: stream.ID, Sequence: stream.LastSequence}
	}
	return ends, nil
}

// RewindBarriers recomputes, from the commands' timestamps, each barrier offset after lastKeptSequence in a stream
// that lost the messages after it. Those commands would otherwise wait until the stream reached the old offsets.
func (l *Log) RewindBarriers(
	ctx context.Context, stream *source.Stream, lastKeptSequence uint64, streamNames []string,
) error {
	commands, err := l.LoadCommandsAfter(ctx, 0, streamNames)
	if err != nil {
		return err
	}
	for _, command := range commands {
		barrier := command.GetBarrierSequence(stream)
		if barrier <= lastKeptSequence {
			continue
		}
		previous, err := stream.FindLastStoredBy(ctx, command.GetID(), barrier)
		if err != nil {
			return err
		}
		barrier = max(lastKeptSequence, previous.Sequence)
		command.BarrierOffsets = maps.Clone(command.BarrierOffsets) // commands with equal barriers share the map
		command.BarrierOffsets[stream.Name] = source.Offset{StreamID: stream.ID, Sequence: barrier}
		if err := l.putValue(ctx, command.barrierSubject, command.BarrierOffsets); err != nil {
			return err
		}
	}
	return nil
}
