package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// blockUnsafeResumes parks again each view that changes resume, if a stream has lost events that the view needs.
// If that view ran, its *source.LossError would stop the worker and all other views.
func (s *Synchronizer) blockUnsafeResumes(
	ctx context.Context, controlLog *control.Log, catalog *store.Catalog, changes []Change,
) error {
	for i, change := range changes {
		if change.Action != ActionResume {
			continue
		}
		generation := catalog.FindView(change.View).Current
		err := s.checkResumable(ctx, controlLog, generation)
		if loss, isLoss := errors.AsType[*source.LossError](err); isLoss {
			generation.Parked = true
			generation.Blocked = fmt.Sprintf(
				"%s stays parked, as %s. To go on without those events: `worker accept-gap`",
				change.View, loss.Describe())
			changes[i] = Change{View: change.View, Action: actionBlockResume, Detail: generation.Blocked}
		} else if store.IsCorrupt(err) {
			pauseGeneration(catalog, generation, s.db.GetViewKeyspace(generation).WrapCorruption(err))
			changes[i] = Change{View: change.View, Action: actionBlockResume, Detail: generation.Blocked}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// checkResumable returns a *source.LossError unless each stream continues from the generation's checkpoint.
func (s *Synchronizer) checkResumable(
	ctx context.Context, controlLog *control.Log, generation *store.Generation,
) error {
	state, err := s.db.GetViewKeyspace(generation).ReadState(ctx)
	if err != nil {
		return err
	}
	for _, name := range generation.Streams {
		stream, err := source.OpenStream(ctx, s.js, name)
		if err != nil {
			return err
		}
		if checkpoint := state.Checkpoints[name]; checkpoint != nil {
			err = stream.CheckContinuity(ctx, checkpoint)
		} else { // Redis lost the checkpoint, or the stream is new to the view
			_, err = controlLog.EnsureStartOffset(ctx, generation.View.Name, stream)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ResumeBlockedViews resumes the views that stayed parked because a stream had lost events.
func ResumeBlockedViews(catalog *store.Catalog) {
	for _, entry := range catalog.Views {
		if entry.Current.Blocked != "" && !entry.Current.Corrupt {
			entry.Current.Parked = false
			entry.Current.Blocked = ""
		}
	}
}
