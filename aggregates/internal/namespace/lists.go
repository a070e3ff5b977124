package namespace

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema/event"
)

const defaultRejectionLimit = 20

// Ban is a member hidden from a view.
type Ban struct {
	Member string    `json:"member"`
	View   string    `json:"view"`
	Since  time.Time `json:"since"`
}

// BanList is the result of Bans.
type BanList struct {
	query.Meta
	Bans []Ban `json:"bans"`
}

// RejectionList is the result of Rejected, newest first.
type RejectionList struct {
	query.Meta
	Entries []engine.RejectedEvent `json:"entries"`
}

// ReadBans lists the hidden members, of the query's view or of all.
func ReadBans(ctx context.Context, source query.Source, q query.Query) (*BanList, error) {
	s, err := readSnapshot(ctx, source, q)
	if err != nil {
		return nil, err
	}
	bans, limit := []Ban{}, cmp.Or(q.Limit, query.MaxLimit)
	for _, k := range s.keyspaces {
		if !k.isSelected(q.View) {
			continue
		}
		count := min(int(k.state.GetNumber(store.BanCount)), q.Offset+limit)
		s.reads.Range(k.keyspace.Bans(), 0, count, false, func(ban store.Scored) {
			bans = append(bans, Ban{Member: ban.Member, View: k.viewName, Since: time.UnixMicro(ban.Score).UTC()})
		})
	}
	if err := s.reads.Fetch(); err != nil {
		return nil, err
	}
	return &BanList{Meta: s.newMeta(), Bans: query.GetPage(bans, q.Offset, limit)}, nil
}

// ListRejectionReasons returns the reasons that the events in a RejectionList can have.
func ListRejectionReasons() []string {
	return []string{
		event.Invalid.String(), event.Conflict.String(), event.Full.String(), engine.BadValue.String(),
		engine.Overflow.String(), engine.Late.String(), engine.OverCap.String(), engine.OverSize.String(),
	}
}

// ReadRejected lists the newest events that were not accepted, or that a view
// rejected. If the query names a view, it lists only those of that view, and likewise for a reason.
func ReadRejected(ctx context.Context, source query.Source, q query.Query) (*RejectionList, error) {
	if reasons := ListRejectionReasons(); q.Reason != "" && !slices.Contains(reasons, q.Reason) {
		return nil, usage.Errorf("rejected lists no events with the reason %q: use one of %s",
			q.Reason, strings.Join(reasons, ", "))
	}
	s, err := readSnapshot(ctx, source, q)
	if err != nil {
		return nil, err
	}
	var cursors []*rejectionCursor
	for _, k := range s.keyspaces {
		if k.isSelected(q.View) {
			cursors = append(cursors, &rejectionCursor{source: k, reason: q.Reason})
		}
	}
	list := &RejectionList{Meta: s.newMeta(), Entries: []engine.RejectedEvent{}}
	end := min(q.Offset+cmp.Or(q.Limit, defaultRejectionLimit), engine.MaxRejectedEvents)
	pageBytes := 0
	for index := range end {
		rejected, exists := popNewest(s.reads, cursors)
		if !exists {
			break
		}
		if pageBytes >= query.MaxPageBytes {
			query.AddSizeNote(&list.Meta, index)
			break
		}
		if index >= q.Offset {
			list.Entries = append(list.Entries, rejected)
			pageBytes += len(rejected.Event) + len(rejected.EventBase64) + len(rejected.Detail)
		}
	}
	if err := s.reads.Fetch(); err != nil {
		return nil, err
	}
	return list, nil
}

// rejectionCursor reads one keyspace's rejected events, newest first, a few at a time.
type rejectionCursor struct {
	source    *keyspaceState
	reason    string // if set, other events are skipped
	buffered  []engine.RejectedEvent
	readCount int
	isAtEnd   bool
}

func (c *rejectionCursor) needsRefill() bool { return len(c.buffered) == 0 && !c.isAtEnd }

// refill queues a read of the next events, if the cursor needs them.
func (c *rejectionCursor) refill(reads *store.Reads) {
	if !c.needsRefill() {
		return
	}
	c.isAtEnd = true
	pageEnd := c.readCount + query.EventsPerStep
	reads.EventRange(c.source.keyspace.Rejected(), c.readCount, query.EventsPerStep, true, func(entry store.Scored) {
		rejected, err := engine.ParseRejectedEvent(entry)
		reads.Fail(err)
		rejected.View = c.source.viewName
		if c.reason == "" || c.reason == rejected.Reason {
			c.buffered = append(c.buffered, rejected)
		}
		c.readCount++
		c.isAtEnd = c.readCount < pageEnd
	})
}

// popNewest removes and returns the newest event of all the cursors. It leaves any error in reads.
func popNewest(reads *store.Reads, cursors []*rejectionCursor) (rejected engine.RejectedEvent, exists bool) {
	for slices.ContainsFunc(cursors, (*rejectionCursor).needsRefill) {
		for _, cursor := range cursors {
			cursor.refill(reads)
		}
		_ = reads.Fetch()
	}
	var newest *rejectionCursor
	for _, cursor := range cursors {
		if len(cursor.buffered) > 0 && (newest == nil || isNewer(&cursor.buffered[0], &newest.buffered[0])) {
			newest = cursor
		}
	}
	if newest == nil {
		return rejected, false
	}
	rejected = newest.buffered[0]
	newest.buffered = newest.buffered[1:]
	return rejected, true
}

func isNewer(a, b *engine.RejectedEvent) bool {
	return cmp.Or(a.Received.Compare(b.Received), cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Index, b.Index)) > 0
}
