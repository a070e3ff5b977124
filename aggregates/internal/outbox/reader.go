package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/tinylib/msgp/msgp"

	"github.com/tallyline/tallyline/internal/store"
)

// A page has at most maxPageLength notifications, and about maxPageRows rows of a leaderboard.
const (
	maxPageLength = 500
	maxPageRows   = 2000
)

// Entry is one notification in an outbox.
type Entry struct {
	Position Position
	Body     json.RawMessage

	member string // of the sorted set
}

// Page is the first entries of an outbox that no commit will change.
type Page struct {
	Entries []Entry
	// End is the position through which Entries is complete.
	End Position
}

// ReadPage returns the first page of the rule's outbox.
func (r Rule) ReadPage(ctx context.Context) (Page, error) {
	limit := min(maxPageLength, maxPageRows/max(1, r.Definition.Top))
	encodedProgress, members, err := r.View.Keyspace.ReadOutbox(ctx, r.Definition.Name, limit)
	if err != nil {
		return Page{}, err
	}
	progress, err := parseProgress(encodedProgress)
	if err != nil {
		return Page{}, err
	}
	page := Page{End: progress.GetEnd()}
	for _, stored := range members {
		entry, err := r.decodeEntry(stored)
		if err != nil {
			key := r.View.Keyspace.Outbox(r.Definition.Name)
			return Page{}, fmt.Errorf("%w: key %q: %w", store.ErrCorrupt, key, err)
		}
		if entry.Position.Compare(page.End) > 0 { // it is from a commit that is partly applied
			return page, nil
		}
		page.Entries = append(page.Entries, entry)
	}
	if len(members) == limit {
		page.End = page.Entries[limit-1].Position
	}
	return page, nil
}

func (r Rule) decodeEntry(stored store.Scored) (Entry, error) {
	position, payload, err := parseEntry(stored)
	entry := Entry{Position: position, Body: payload, member: stored.Member}
	if err != nil || payload[0] == '{' {
		return entry, err
	}
	group, afterGroup, groupErr := msgp.ReadStringBytes(payload)
	member, _, memberErr := msgp.ReadStringBytes(afterGroup)
	if err := cmp.Or(groupErr, memberErr); err != nil {
		return entry, err
	}
	n := r.NewNotification(position.Time, group, member, position.Time)
	n.Member = member
	n.At = n.Time
	entry.Body, err = json.Marshal(n)
	return entry, err
}

// RemoveEntries deletes entries from the rule's outbox.
func (r Rule) RemoveEntries(ctx context.Context, entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	members := make([]string, len(entries))
	for i, entry := range entries {
		members[i] = entry.member
	}
	return r.View.Keyspace.RemoveFromOutbox(ctx, r.Definition.Name, members)
}
