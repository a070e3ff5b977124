package consumer

import (
	"context"
	"math"

	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/control"
)

// commandProgress is how far the generations of a session have come through the commands.
type commandProgress struct {
	// passedID is the ID of the last command that all of them have passed. A session needs no earlier command.
	passedID int64
	// awaitedIDs holds, by generation ID, the command at which a generation waits for another stream.
	awaitedIDs map[string]int64
}

func readCommandProgress(ctx context.Context, db *store.Store, assignment Assignment) (commandProgress, error) {
	progress := commandProgress{passedID: math.MaxInt64, awaitedIDs: map[string]int64{}}
	reads := db.NewReads(ctx)
	for _, generation := range assignment.Generations {
		reads.State(db.GetViewKeyspace(generation), func(state store.State) {
			progress.passedID = min(progress.passedID, getPassedCommand(state, assignment.Stream))
			if c := state.Checkpoints[assignment.Stream]; c != nil && c.CommandReached > c.Command {
				progress.awaitedIDs[generation.ID] = c.CommandReached
			}
		})
	}
	err := reads.Fetch()
	return progress, err
}

// getPassedCommand returns the ID of the last command that a keyspace has passed in stream, or 0.
func getPassedCommand(state store.State, stream string) int64 {
	if checkpoint := state.Checkpoints[stream]; checkpoint != nil {
		return checkpoint.Command
	}
	return 0
}

// loadMemberFields returns the fields by which a stored or a future forget may look for a member.
func (b *readerBuilder) loadMemberFields(ctx context.Context) ([]writer.MemberField, error) {
	snapshot, err := b.deps.Store.ReadCatalog(ctx)
	if err != nil {
		return nil, err
	}
	var fields []writer.MemberField
	for _, generation := range snapshot.Catalog.ListGenerations() {
		fields = writer.AddMemberFields(fields, writer.ListMemberFields(generation.Events, generation.View)...)
	}
	recorded, err := b.controlLog.GetMemberFields(ctx)
	fields = writer.AddMemberFields(fields, recorded...)
	for _, command := range b.pendingCommands {
		fields = writer.AddMemberFields(fields, command.Body.Definitions...)
	}
	return fields, err
}

// preloadedCommands is what the writer of a keyspace knows of the commands that it does not apply at their barriers.
type preloadedCommands struct {
	preload writer.Preload
	lookup  *writer.CommandLookup // nil if the writer has passed all preloaded commands
	// The lookup has the commands after passedID, which the keyspace's checkpoint in stream had passed.
	stream   string
	passedID int64
}

// checkState detects that Redis has lost the preload or the checkpoint, or that another stream's writer has just
// stored a preload.
func (p preloadedCommands) checkState(state store.State) error {
	if writer.GetPreload(state) != p.preload || getPassedCommand(state, p.stream) < p.passedID {
		return store.ErrConflict
	}
	return nil
}

// preloadCommands calls writer.PreloadCommands with the commands for which appliesTo is true.
func (b *readerBuilder) preloadCommands(
	ctx context.Context, keyspace store.Keyspace, appliesTo func(*writer.Command) bool, lookUpForgets bool,
	rules *writer.Rules,
) (preloadedCommands, error) {
	preloaded := preloadedCommands{stream: b.stream.Name}
	var commands []*control.Command
	err := keyspace.Update(ctx, b.writerName, func(tx *store.Tx) (err error) {
		// Under the write lock, these include every command that another stream's writer has preloaded.
		preloaded.passedID = getPassedCommand(tx.State, b.stream.Name)
		commands, err = b.controlLog.LoadCommandsAfter(ctx, preloaded.passedID, b.allStreams)
		var applicable []*writer.Command
		for _, command := range commands {
			if appliesTo(&command.Body) && rules.CanPreload(&command.Body) {
				applicable = append(applicable, &command.Body)
			}
		}
		preloaded.preload = writer.PreloadCommands(tx, applicable, lookUpForgets)
		return err
	})
	if err != nil {
		return preloaded, err
	}
	var lookedUp []writer.PastCommand
	var barrier uint64
	for _, command := range commands {
		barrier = max(barrier, command.GetBarrierSequence(b.stream)) // as in the batcher, commands keep their order
		if body := &command.Body; !body.IsBanOrUnban() && preloaded.preload.Covers(body) && appliesTo(body) {
			lookedUp = append(lookedUp, writer.PastCommand{Command: body, Barrier: barrier})
		}
	}
	if lookedUp != nil {
		preloaded.lookup, err = writer.NewCommandLookup(lookedUp)
	}
	return preloaded, err
}
