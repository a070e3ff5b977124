package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/catalog"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema"
)

// Change is what applying a configuration does to one View: an Action, and a Detail that explains it.
type Change = catalog.Change

// The values of Change.Action.
const (
	ActionKeep    = catalog.ActionKeep    // the view continues
	ActionAdd     = catalog.ActionAdd     // the view is new
	ActionRebuild = catalog.ActionRebuild // a new generation replaces the view once it has caught up
	ActionResume  = catalog.ActionResume  // a parked view continues from its checkpoints
	ActionBlocked = catalog.ActionBlocked // the view stays as it was until `worker rebuild`
	ActionPark    = catalog.ActionPark    // the view keeps its data and is no longer updated
)

// Plan returns what a worker would do with the configuration. It changes nothing.
func (c *Client) Plan(ctx context.Context) ([]Change, error) {
	snapshot, err := c.db.ReadCatalog(ctx)
	if err != nil {
		return nil, err
	}
	clone, err := snapshot.CloneCatalog()
	if err != nil {
		return nil, err
	}
	changes := catalog.ApplyConfig(clone, c.config)
	for i := range changes {
		change := &changes[i]
		before, after := snapshot.Catalog.FindView(change.View), clone.FindView(change.View)
		if before == nil {
			continue
		}
		if change.Action == ActionRebuild {
			loss, err := c.findHistoryLoss(ctx, change.View)
			if err != nil {
				return nil, err
			}
			if loss != nil {
				change.Action = ActionBlocked
				change.Detail = catalog.DescribeBlockedRebuild(change.View, loss)
			}
		}
		effects, err := catalog.DescribeKeepChange(ctx, c.db, before.Current, after.Current, snapshot.Now)
		if err != nil {
			return nil, err
		}
		if change.Action != ActionKeep || effects == nil {
			effects = slices.Insert(effects, 0, change.Detail)
		}
		change.Detail = strings.Join(effects, "; ")
	}
	return changes, nil
}

// findHistoryLoss returns what a configured stream has lost of the events that view counted, or nil.
func (c *Client) findHistoryLoss(ctx context.Context, view string) (*source.LossError, error) {
	controlLog, err := control.Open(ctx, c.js, c.config.Namespace)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, streamName := range c.config.Streams() {
		stream, err := source.OpenStream(ctx, c.js, streamName)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue // a worker creates it, or reports it
		}
		if err != nil {
			return nil, err
		}
		if loss, err := controlLog.FindHistoryLoss(ctx, view, stream); loss != nil || err != nil {
			return loss, err
		}
	}
	return nil, nil
}

// Rebuild makes the workers compute view again from the streams, as the configuration defines it. Queries switch
// once it has caught up. If a stream no longer holds all that the view counted, Rebuild fails unless acceptGap is set.
// The view adopts this host's rules for its time zones.
func (c *Client) Rebuild(ctx context.Context, view string, acceptGap bool) error {
	viewIndex := slices.IndexFunc(c.config.Views, func(configured schema.View) bool { return configured.Name == view })
	if viewIndex < 0 {
		return fmt.Errorf("%w: %q is not in the configuration", aggregates.ErrNoView, view)
	}
	opened, controlLog, err := c.openCatalog(ctx)
	if err != nil {
		return err
	}
	for _, streamName := range c.config.Streams() {
		stream, err := source.OpenStream(ctx, c.js, streamName)
		if err != nil {
			return err
		}
		if acceptGap {
			err = c.newGapAcceptor(opened, controlLog).acceptViewLosses(ctx, view, stream)
		} else {
			err = checkRebuildable(ctx, controlLog, view, stream)
		}
		if err != nil {
			return err
		}
	}
	if err := controlLog.DeleteZoneRules(ctx, view); err != nil { // the view adopts this host's
		return err
	}
	return c.updateCatalog(ctx, controlLog, func(stored *store.Catalog) {
		next := catalog.NewGeneration(stored, c.config, c.config.Views[viewIndex])
		next.Forced = true
		if entry := stored.FindView(view); entry != nil {
			entry.Next = next
		} else {
			stored.Views = append(stored.Views, &store.Entry{Current: next})
		}
	})
}

// updateCatalog is store.Store.UpdateCatalog for a change that may add generations.
func (c *Client) updateCatalog(ctx context.Context, controlLog *control.Log, change func(*store.Catalog)) error {
	return c.db.UpdateCatalog(ctx, func(stored *store.Catalog) error {
		before, err := c.db.ReadCatalog(ctx) // if it is newer than stored, UpdateCatalog calls this function again
		if err != nil {
			return err
		}
		change(stored)
		return catalog.SyncRecords(ctx, controlLog, before.Catalog, stored)
	})
}

func checkRebuildable(ctx context.Context, controlLog *control.Log, view string, stream *source.Stream) error {
	loss, err := controlLog.FindHistoryLoss(ctx, view, stream)
	if loss != nil {
		return errors.New(catalog.DescribeBlockedRebuild(view, loss))
	}
	return err
}

// Drop deletes the data of view. If view is still in the configuration, the next worker to start builds it again.
func (c *Client) Drop(ctx context.Context, view string) error {
	before, controlLog, err := c.openCatalog(ctx)
	if err != nil {
		return err
	}
	var after *store.Catalog
	var dropped *store.Entry
	err = c.db.UpdateCatalog(ctx, func(stored *store.Catalog) (err error) {
		dropped, err = catalog.GetEntry(stored, view)
		if err != nil {
			return err
		}
		stored.Views = slices.DeleteFunc(stored.Views, func(entry *store.Entry) bool { return entry == dropped })
		after = stored // UpdateCatalog adds the view's keyspaces to its Retired
		return nil
	})
	if err != nil {
		return err
	}
	for keyspaceName := range after.Retired {
		if _, wasRetired := before.Retired[keyspaceName]; wasRetired {
			continue
		}
		if err := c.db.DeleteKeyspace(ctx, keyspaceName); err != nil {
			return err
		}
	}
	return catalog.DeleteRecords(ctx, controlLog, dropped, after)
}

// DeleteReplacedViews deletes the old copies of rebuilt views, which a worker otherwise does a few seconds after the
// rebuild. It first waits up to 5 seconds for the queries that may still read them.
func (c *Client) DeleteReplacedViews(ctx context.Context) error { return c.db.DeleteRetiredViews(ctx) }
