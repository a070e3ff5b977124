// Package store is all that Tallyline knows about Redis: every key name, every
// script, and the transaction that moves a checkpoint together with its data.
// docs/stored-format.md describes what the keys hold.
package store

import (
	"strconv"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/tallyline/tallyline/schema"
)

// The roles of the keyspaces that a stream has beside those of its views.
const (
	ingestRole = "intake"
	ledgerRole = "ledger"
)

// Store is one namespace in Redis.
type Store struct {
	client    redis.UniversalClient
	namespace string
	parsed    atomic.Pointer[Snapshot] // the last catalog read
}

// New returns the namespace's store. It makes no call to Redis.
func New(client redis.UniversalClient, namespace string) *Store {
	return &Store{client: client, namespace: namespace}
}

// Namespace returns the namespace's name.
func (s *Store) Namespace() string { return s.namespace }

func (s *Store) namespaceKey(name string) string {
	return s.namespace + ":{" + s.namespace + "}:" + name
}

func (s *Store) catalogKey() string          { return s.namespaceKey("catalog") }
func (s *Store) leasesKey() string           { return s.namespaceKey("leases") }
func (s *Store) notesKey() string            { return s.namespaceKey("notes") }
func (s *Store) notificationChannel() string { return s.namespace + ":poke" }

// Keyspace is a set of keys under one hash tag that change together: one
// generation of a view, or one stream's ingest statistics or ledger. It has one writer at a time.
type Keyspace struct {
	client    redis.UniversalClient
	prefix    string
	allowsOOM bool // see AllowOOM
}

// GetViewKeyspace returns the keys of one generation of a view.
func (s *Store) GetViewKeyspace(g *Generation) Keyspace { return s.openKeyspace(g.KeyspaceName()) }

// GetIngestKeyspace returns the keys that count the outcomes of one stream's events.
func (s *Store) GetIngestKeyspace(g *Generation, stream string) Keyspace {
	return s.openKeyspace(g.getIngestName(ingestRole, stream))
}

// GetLedgerKeyspace returns the keys that remember one stream's ids.
func (s *Store) GetLedgerKeyspace(g *Generation, stream string) Keyspace {
	return s.openKeyspace(g.getIngestName(ledgerRole, stream))
}

func (g *Generation) getIngestName(role, stream string) string {
	return role + "." + stream + "." + g.IngestID
}

func (s *Store) openKeyspace(name string) Keyspace {
	return Keyspace{client: s.client, prefix: s.namespace + ":{" + name + "}:"}
}

func (s Keyspace) stateKey() string   { return s.prefix + "state" }
func (s Keyspace) journalKey() string { return s.prefix + "journal" }

// Rejected is a sorted set of rejected events, by arrival.
func (s Keyspace) Rejected() string { return s.prefix + "rejected" }

// Groups is a sorted set of a view's groups, by their latest event.
func (s Keyspace) Groups() string { return s.prefix + "groups" }

// Bans is a sorted set of hidden members, by the time of the ban.
func (s Keyspace) Bans() string { return s.prefix + "bans" }

// Effects is a sorted set of what the latest commands changed, by the time of the command.
func (s Keyspace) Effects() string { return s.prefix + "effects" }

// Retracted is a sorted set of the offsets of the events that a view left out, by the time of their retraction.
func (s Keyspace) Retracted() string { return s.prefix + "retracted" }

// Boards is a sorted set of one period's boards in all groups, by start.
func (s Keyspace) Boards(p schema.Period) string { return s.prefix + "boards:" + p.String() }

// Starts is a sorted set of the starts of one group's boards.
func (s Keyspace) Starts(p schema.Period, group string) string {
	return s.prefix + "starts:" + p.String() + ":" + group
}

// Expiries is a sorted set of the members of one rolling period's boards in all groups, by their oldest step.
func (s Keyspace) Expiries(p schema.Period) string { return s.prefix + "expiries:" + p.String() }

// DecisionTables is a sorted set of the numbers of a cap's tables, by their latest decision.
func (s Keyspace) DecisionTables() string { return s.prefix + "verdict-tables" }

// Decisions is a string of a cap's packed decisions.
func (s Keyspace) Decisions(table int64, bucket int) string {
	return s.prefix + "verdicts:" + strconv.FormatInt(table, 10) + ":" + strconv.Itoa(bucket)
}

// RejectedOffsets is a sorted set of the offsets of events that were not accepted.
func (s Keyspace) RejectedOffsets() string { return s.prefix + "drops" }

// IDs is a string of packed ledger records.
func (s Keyspace) IDs(segment int64, bucket int) string {
	return s.prefix + "ids:" + strconv.FormatInt(segment, 10) + ":" + strconv.Itoa(bucket)
}

// Board names one group's data for one period. A view without periods has the
// period all, and a view without groups has the group "".
type Board struct {
	Period schema.Period
	Start  int64 // Unix seconds; 0 for all
	Group  string
}

// Part is one of the keys that make up a board.
type Part string

// The parts. Each kind uses a few.
const (
	Ranks       Part = "ranks"      // sorted set: members, best first
	Cells       Part = "cells"      // hash: what a score cannot hold about a member
	Remainders  Part = "remainders" // hash: the exact sums that are not whole units
	Levels      Part = "levels"     // sorted set: the different scores
	LevelCounts Part = "holders"    // hash: how many members have each score
	Touched     Part = "touched"    // sorted set: members with cells, by their latest event
	Runs        Part = "runs"       // sorted set: packed events, by the newest in each
	Partial     Part = "partial"    // string: exists once max_members has rejected a member
	History     Part = "history"    // sorted set: the number of members online, by step
	Schedule    Part = "schedule"   // sorted set: groups, by a time before which none of their members expires
	Sketch      Part = "sketch"     // string: a HyperLogLog
)

// Key returns the name of a board's part. The group comes last, so that no
// text in it can be taken for another piece of the name.
func (s Keyspace) Key(b Board, part Part) string {
	return s.prefix + string(part) + ":" + b.Period.String() + ":" + strconv.FormatInt(b.Start, 10) + ":" + b.Group
}
