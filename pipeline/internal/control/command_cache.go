package control

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sort"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/pipeline/internal/setup"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// commandCache is the commands that follow one command of the control stream.
type commandCache struct {
	afterID  int64 // the ID of that command, or 0 for the start of the stream
	commands []*Command

	// The last cached command or, while there is none, the one that afterID names.
	lastID       int64
	lastSequence uint64
	// lastBarriers is the encoding of the last cached command's BarrierOffsets, if they were prefetched.
	lastBarriers []byte
}

func (c *commandCache) listAfter(id int64) []*Command {
	return c.commands[sort.Search(len(c.commands), func(i int) bool { return c.commands[i].GetID() > id }):]
}

// LoadCommandsAfter returns the commands whose ID is above afterID, oldest first. Its cost hardly depends on the
// number of earlier commands. It stores the barrier offsets of any command that has none.
//
// A barrier offset is a stream's end at some moment after the command was stored. So a reader that has received
// message n, and then loads no new command, knows that no command belongs before n.
func (l *Log) LoadCommandsAfter(ctx context.Context, afterID int64, streamNames []string) ([]*Command, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last, err := source.IgnoreNotFound(l.stream.GetLastMsgForSubject(ctx, l.subjectPrefix+commandSubject))
	if err != nil {
		return nil, err
	}
	if l.cache == nil || afterID < l.cache.afterID {
		cache, err := l.newCommandCache(ctx, afterID, last)
		if err != nil {
			return nil, err
		}
		l.cache = cache
	}
	if last != nil {
		err = l.extendCache(ctx, last, streamNames)
	}
	return l.cache.listAfter(afterID), err
}

// newCommandCache returns an empty cache that starts after the command whose timestamp is afterID. If a binary search
// finds none, as when a clock went back and the ID is not a timestamp, the cache starts before the first command.
func (l *Log) newCommandCache(ctx context.Context, afterID int64, last *jetstream.RawStreamMsg) (*commandCache, error) {
	if afterID == 0 || last == nil {
		return &commandCache{}, nil
	}
	message := last
	for low, high := uint64(1), last.Sequence; message.Time.UnixNano() != afterID; {
		if low >= high {
			return &commandCache{}, nil
		}
		middle := low + (high-low)/2
		var err error
		message, err = l.fetchCommandMessageFrom(ctx, middle)
		if err != nil {
			return nil, err
		}
		if message.Time.UnixNano() < afterID {
			low = message.Sequence + 1
		} else {
			high = middle
		}
	}
	return &commandCache{afterID: afterID, lastID: afterID, lastSequence: message.Sequence}, nil
}

func (l *Log) fetchCommandMessageFrom(ctx context.Context, sequence uint64) (*jetstream.RawStreamMsg, error) {
	return l.stream.GetMsg(ctx, sequence, jetstream.WithGetMsgSubject(l.subjectPrefix+commandSubject))
}

// extendCache loads the commands up to the message last.
func (l *Log) extendCache(ctx context.Context, last *jetstream.RawStreamMsg, streamNames []string) error {
	if last.Sequence <= l.cache.lastSequence && last.Time.UnixNano() > l.cache.lastID {
		l.cache.lastSequence = 0 // the control stream was created again
	}
	prefetched, err := l.prefetchMessages(ctx, last.Sequence)
	if err != nil {
		return err
	}
	for l.cache.lastSequence < last.Sequence {
		if err := l.loadNextCommand(ctx, prefetched, streamNames); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) loadNextCommand(ctx context.Context, prefetched *prefetchedMessages, streamNames []string) error {
	message, err := l.getNextCommandMessage(ctx, prefetched)
	if err != nil {
		return err
	}
	cache := l.cache
	command := &Command{barrierSubject: formatBarrierSubject(message.Sequence)}
	err = json.Unmarshal(message.Data, &command.Body)
	if err != nil || !command.Body.IsValid() {
		return fmt.Errorf(
			"%w: message %d of the stream %s is no command that this program knows; upgrade, or delete the message",
			setup.ErrSetup, message.Sequence, l.stream.CachedInfo().Config.Name)
	}
	command.Body.Timestamp = message.Time.UnixNano()
	// The clock of a new stream leader may be behind that of the old one.
	command.Body.Stored = max(command.Body.Timestamp, cache.lastID+1)
	barriers := prefetched.barriers[l.subjectPrefix+command.barrierSubject]
	switch {
	case barriers == nil:
		command.BarrierOffsets, err = l.getOrCreateBarriers(ctx, message.Sequence, streamNames)
	case bytes.Equal(barriers, cache.lastBarriers):
		command.BarrierOffsets = cache.commands[len(cache.commands)-1].BarrierOffsets
	default:
		err = json.Unmarshal(barriers, &command.BarrierOffsets)
	}
	if err != nil {
		return err
	}
	cache.commands = append(cache.commands, command)
	cache.lastID = command.GetID()
	cache.lastSequence = message.Sequence
	cache.lastBarriers = barriers
	return nil
}
