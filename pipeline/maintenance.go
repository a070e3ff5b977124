package pipeline

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/catalog"
	"github.com/tallyline/tallyline/pipeline/internal/consumer"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema"
)

const (
	maintenanceInterval = 2 * time.Second
	// The stream is trimmed up to the checkpoints of one interval ago, because Redis may lose its latest writes.
	maxTrimInterval = time.Minute
)

// maintenance is the work that belongs to no stream. The leader, which is the oldest worker, does most of it.
type maintenance struct {
	db     *store.Store
	js     jetstream.JetStream
	config *schema.Config
	tuning *consumer.Tuning
	log    zerolog.Logger

	lastStartTime time.Time
	isRunning     atomic.Bool
	lastError     atomic.Pointer[error] // from runMaintenance, until runTick returns it

	// Only runMaintenance uses these.
	trimSequence uint64 // every checkpoint had reached this at lastTrimTime
	lastTrimTime time.Time
	trimRetain   time.Duration // the catalog's Retain when trimSequence was read
}

// maintenanceScope selects the work of one tick.
type maintenanceScope struct {
	isLeader    bool
	isRedisFull bool // this worker's commits fail with OOM
	controlLog  *control.Log
}

func newMaintenance(
	db *store.Store, js jetstream.JetStream, config *schema.Config, tuning *consumer.Tuning, log zerolog.Logger,
) *maintenance {
	return &maintenance{db: db, js: js, config: config, tuning: tuning, log: log}
}

// runTick promotes the generations that have caught up. It starts runMaintenance in background when that is due,
// because it may take longer than the lease lasts.
func (m *maintenance) runTick(
	ctx context.Context, snapshot store.Snapshot, background *sync.WaitGroup, scope maintenanceScope,
) error {
	lastError := m.lastError.Swap(nil)
	if lastError != nil {
		return *lastError
	}
	if time.Since(m.lastStartTime) >= maintenanceInterval && !m.isRunning.Load() {
		m.isRunning.Store(true)
		m.lastStartTime = time.Now()
		background.Go(func() {
			defer m.isRunning.Store(false)
			if err := m.runMaintenance(ctx, snapshot, scope); err != nil {
				m.lastError.Store(&err)
			}
		})
	}
	if !scope.isLeader {
		return nil
	}
	if err := catalog.StartRetractionRebuilds(ctx, m.db, snapshot.Catalog); err != nil {
		return err
	}
	return catalog.PromoteGenerations(ctx, m.db, snapshot, m.log)
}

func (m *maintenance) runMaintenance(ctx context.Context, snapshot store.Snapshot, scope maintenanceScope) error {
	m.tuning.DecreaseOOMBackoff()
	if scope.isRedisFull {
		collector := expiredDataCollector{db: m.db, js: m.js, controlLog: scope.controlLog}
		if err := collector.deleteExpired(ctx, snapshot); err != nil {
			return err
		}
	}
	if !scope.isLeader {
		return nil
	}
	if err := m.db.CheckServer(ctx); err != nil { // the eviction policy or the primary may have changed
		return err
	}
	retiredBy := snapshot.Now - store.RetiredGracePeriod.Microseconds()
	if err := m.db.DeleteRetired(ctx, snapshot.Catalog, retiredBy); err != nil {
		return err
	}
	return m.trimStream(ctx, snapshot.Catalog)
}

// trimStream applies the latest configuration's source.retain to the namespace's own stream.
// The server's max_age cannot do this, because it would also delete unread messages.
func (m *maintenance) trimStream(ctx context.Context, stored *store.Catalog) error {
	retain := stored.Retain
	if retain != m.trimRetain {
		m.trimSequence = 0 // a replaced value must not trim, even if a stale catalog shows it once more
		m.trimRetain = retain
	}
	if retain == 0 {
		return nil
	}
	if time.Since(m.lastTrimTime) < min(retain/2, maxTrimInterval) {
		return nil
	}
	streamName := m.config.OwnStream()
	keyspaces := catalog.ListKeyspaces(m.db, stored.ListRunning(), streamName)
	if len(keyspaces) == 0 {
		return nil
	}
	minSequence, err := m.readMinSequence(ctx, keyspaces, streamName)
	if err != nil {
		return err
	}
	maxTrimmedSequence := min(minSequence, m.trimSequence)
	m.trimSequence = minSequence
	m.lastTrimTime = time.Now()

	stream, err := source.OpenStream(ctx, m.js, streamName)
	if err != nil {
		return err
	}
	return stream.PurgeStoredBy(ctx, stream.ServerTime.Add(-retain), maxTrimmedSequence)
}

// readMinSequence returns the lowest checkpoint of keyspaces in stream. A missing checkpoint counts as 0.
func (m *maintenance) readMinSequence(ctx context.Context, keyspaces []store.Keyspace, stream string) (uint64, error) {
	minSequence := uint64(math.MaxUint64)
	reads := m.db.NewReads(ctx)
	for _, keyspace := range keyspaces {
		reads.State(keyspace, func(state store.State) { minSequence = min(minSequence, state.GetSequence(stream)) })
	}
	err := reads.Fetch()
	return minSequence, err
}
