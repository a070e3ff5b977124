package catalog

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/schema"
)

// RollbackGracePeriod is how long a worker with a newer configuration may have no lease before an older
// configuration is applied. A Redis that loses its data loses the leases too.
const RollbackGracePeriod = 2 * time.Second

// Synchronizer keeps one worker's copy of the catalog current, and applies that worker's configuration once.
// It is not safe for concurrent use.
type Synchronizer struct {
	db           *store.Store
	js           jetstream.JetStream
	config       *schema.Config
	configDigest string
	log          zerolog.Logger

	snapshot      store.Snapshot
	configApplied bool
	deferredUntil time.Time // config is not applied before this; zero if it was never superseded
}

// NewSynchronizer returns a synchronizer that has not read the catalog.
func NewSynchronizer(db *store.Store, js jetstream.JetStream, config *schema.Config, log zerolog.Logger) *Synchronizer {
	return &Synchronizer{db: db, js: js, config: config, configDigest: DigestConfig(config), log: log}
}

// GetSnapshot returns the result of the last successful Sync. Before the first, its Catalog is nil.
func (s *Synchronizer) GetSnapshot() store.Snapshot { return s.snapshot }

// IsConfigApplied reports whether this worker has applied its configuration to the catalog.
func (s *Synchronizer) IsConfigApplied() bool { return s.configApplied }

// IsConfigReplaced reports whether the catalog has another configuration than this worker's.
func (s *Synchronizer) IsConfigReplaced() bool {
	return s.snapshot.Catalog != nil && !IsLatestConfig(s.snapshot.Catalog, s.configDigest)
}

// ExtendGracePeriod restarts the RollbackGracePeriod of a superseded configuration. The worker calls it while it
// cannot reach a server, because the newer worker may then be unable to renew its lease.
func (s *Synchronizer) ExtendGracePeriod() {
	if !s.deferredUntil.IsZero() {
		s.deferredUntil = time.Now().Add(RollbackGracePeriod)
	}
}

// Sync reads the catalog. It restores the catalog if Redis lost it, and applies the configuration if that is
// still to do. workerIDs lists the workers that hold a lease.
func (s *Synchronizer) Sync(ctx context.Context, controlLog *control.Log, workerIDs []string) error {
	snapshot, err := s.db.ReadCatalog(ctx)
	if err != nil {
		return err
	}
	if known := s.snapshot.Catalog; known != nil && snapshot.Catalog.Revision < known.Revision {
		snapshot, err = s.restoreCatalog(ctx, known)
		if err != nil {
			return err
		}
	}
	if !s.configApplied {
		snapshot, err = s.tryApplyConfig(ctx, controlLog, workerIDs)
		if err != nil {
			return err
		}
	}
	wasReplaced := s.IsConfigReplaced()
	s.snapshot = snapshot
	if s.configApplied && s.IsConfigReplaced() && !wasReplaced {
		s.log.Warn().Msg("another worker has applied a different configuration; following that one")
	}
	return nil
}

func (s *Synchronizer) restoreCatalog(ctx context.Context, known *store.Catalog) (store.Snapshot, error) {
	s.log.Warn().Msg("Redis has lost data; rebuilding it from the stream")
	if err := s.db.RestoreCatalog(ctx, known); err != nil {
		return store.Snapshot{}, err
	}
	snapshot, err := s.db.ReadCatalog(ctx)
	if err != nil {
		return snapshot, err
	}
	if snapshot.Catalog.Revision == 0 { // Redis lost it again, or another server answered
		return snapshot, store.ErrConflict
	}
	if IsLatestConfig(known, s.configDigest) && !IsLatestConfig(snapshot.Catalog, s.configDigest) {
		s.configApplied = false // Redis rolled back to before this configuration
	}
	return snapshot, nil
}

// tryApplyConfig applies the configuration, unless a live worker has one that replaced it.
func (s *Synchronizer) tryApplyConfig(
	ctx context.Context, controlLog *control.Log, workerIDs []string,
) (store.Snapshot, error) {
	var changes []Change
	err := s.db.UpdateCatalog(ctx, func(catalog *store.Catalog) error {
		if isSuperseded(catalog, s.configDigest, workerIDs) {
			s.deferredUntil = time.Now().Add(RollbackGracePeriod)
		}
		changes = nil // UpdateCatalog may call this function again
		if time.Now().After(s.deferredUntil) {
			changes = ApplyConfig(catalog, s.config)
		}
		before, err := s.db.ReadCatalog(ctx) // if it is newer than catalog, UpdateCatalog calls this function again
		if err != nil {
			return err
		}
		if err := SyncRecords(ctx, controlLog, before.Catalog, catalog); err != nil {
			return err
		}
		if err := recordLongerKeeps(ctx, s.db, before, catalog); err != nil {
			return err
		}
		return s.blockUnsafeResumes(ctx, controlLog, catalog, changes)
	})
	if err != nil {
		return store.Snapshot{}, err
	}
	s.configApplied = changes != nil
	if !s.configApplied && s.snapshot.Catalog == nil {
		s.log.Warn().Msg("a running worker has a newer configuration; following that one for as long as it runs")
	}
	for _, change := range changes {
		if change.Action == actionBlockResume || change.Action == ActionBlocked {
			s.log.Warn().Str("view", change.View).Msg(change.Detail)
		} else if change.Action != ActionKeep {
			s.log.Info().Str("view", change.View).Msg(change.Detail)
		}
	}
	return s.db.ReadCatalog(ctx)
}

// IsLatestConfig reports whether configDigest is that of the configuration last applied to catalog.
func IsLatestConfig(catalog *store.Catalog, configDigest string) bool {
	return len(catalog.Configs) > 0 && catalog.Configs[len(catalog.Configs)-1] == configDigest
}

// isSuperseded reports whether one of workerIDs contains the digest of a configuration that was applied after
// configDigest. So an old worker that restarts during an upgrade does not roll the upgrade back.
func isSuperseded(catalog *store.Catalog, configDigest string, workerIDs []string) bool {
	index := slices.Index(catalog.Configs, configDigest)
	if index < 0 {
		return false
	}
	for _, newerDigest := range catalog.Configs[index+1:] {
		if slices.ContainsFunc(workerIDs, func(id string) bool { return strings.Contains(id, newerDigest) }) {
			return true
		}
	}
	return false
}
