package store

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"
)

var outboxReadScript = loadScript("outbox_read")

// Reached is the part of a board that lists the thresholds that each member has reached. It is a hash.
const Reached Part = "reached"

// RuleIdentities is the field that lists the notification rules that a view's commits evaluate, one on each line.
const RuleIdentities Field = "rules"

// GetProgressField returns the field that says how far a rule's outbox is complete. It starts with a time and a space.
func GetProgressField(rule string) Field { return Field("notified:" + rule) }

// MaxRecentNotifications is the greatest size of RecentNotifications.
const MaxRecentNotifications = 1000

// RecentNotifications is a sorted set of summaries of the namespace's newest notifications, by time.
func (s *Store) RecentNotifications() string { return s.namespaceKey("notifications") }

// AddRecentNotifications adds entries to RecentNotifications, and removes its oldest beyond MaxRecentNotifications.
func (s *Store) AddRecentNotifications(ctx context.Context, entries []Scored) error {
	members := make([]redis.Z, len(entries))
	for i, entry := range entries {
		members[i] = redis.Z{Score: float64(entry.Score), Member: entry.Member}
	}
	pipe := s.client.Pipeline()
	pipe.ZAdd(ctx, s.RecentNotifications(), members...)
	pipe.ZRemRangeByRank(ctx, s.RecentNotifications(), 0, -MaxRecentNotifications-1)
	_, err := pipe.Exec(ctx)
	return err
}

// Outbox is a sorted set of a rule's notifications that the relay has yet to store, by time.
func (s Keyspace) Outbox(rule string) string { return s.prefix + "outbox:" + rule }

// ChangedBoards is a sorted set of the boards whose first rows a rule has yet to compare, by the time of the change.
func (s Keyspace) ChangedBoards(rule string) string { return s.prefix + "changed:" + rule }

// ReadOutbox returns a rule's progress field, or "", and the first limit entries up to the time in it.
func (s Keyspace) ReadOutbox(
	ctx context.Context, rule string, limit int,
) (progress string, entries []Scored, err error) {
	keys := []string{s.stateKey(), s.Outbox(rule)}
	reply, err := outboxReadScript.RunRO(ctx, s.client, keys, string(GetProgressField(rule)), limit).StringSlice()
	if err != nil {
		return "", nil, err
	}
	for pair := range slices.Chunk(reply[1:], 2) {
		score, err := parseScore(pair[1])
		if err != nil {
			return "", nil, err
		}
		entries = append(entries, Scored{Member: pair[0], Score: score})
	}
	return reply[0], entries, nil
}

// RemoveFromOutbox deletes entries without the write lock. No commit reads an entry that its progress has passed.
func (s Keyspace) RemoveFromOutbox(ctx context.Context, rule string, members []string) error {
	return s.client.ZRem(ctx, s.Outbox(rule), members).Err()
}

// DeleteField deletes a field of the state.
func (tx *Tx) DeleteField(field Field) {
	delete(tx.State.fields, string(field))
	tx.Writes.HDel(tx.Keyspace.stateKey(), string(field))
}

// Context returns the context of the transaction, for a read that does not go through Reads.
func (tx *Tx) Context() context.Context { return tx.ctx }
