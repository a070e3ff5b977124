package writer

import (
	"context"
	"fmt"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/identity"
	"github.com/tallyline/tallyline/aggregates/internal/kinds"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// CommandReport is what a command changed.
type CommandReport struct {
	// Views lists the views that the command applies to.
	Views []ViewChange
	// Ingest counts, for a forget, the events that were rejected before they reached a view.
	Ingest Effect
}

// ListRemains describes all that a forget may have left of the member.
func (r *CommandReport) ListRemains() (remains []string) {
	for _, change := range r.Views {
		for _, remainder := range change.MayRemain {
			remains = append(remains, change.View+": "+remainder)
		}
	}
	if count := r.Ingest.UnidentifiedRejections; count > 0 {
		remains = append(remains, describeUnidentifiedRejections(count))
	}
	return append(remains,
		"the events in the stream, until source.retain removes them, and the member's name in the stored command")
}

// ViewChange is what a command changed in one view.
type ViewChange struct {
	View string
	// IsPending means that the view has yet to apply the command.
	IsPending bool
	// Effect is nil while the command is pending. It is also nil if the view has
	// kept no record of it, as after many later commands or for a ban or a forget before a rebuild.
	Effect *Effect
	// MayRemain describes what a forget may have left of the member in the view.
	MayRemain []string

	// The board of a set.
	Period, Label, Group string
}

// ReadCommandReport returns what the current generations have made of a stored command so far.
func ReadCommandReport(ctx context.Context, db *store.Store, command *Command) (*CommandReport, error) {
	snapshot, err := db.ReadCatalog(ctx)
	if err != nil {
		return nil, err
	}
	report, reads := &CommandReport{}, db.NewReads(ctx)
	for _, entry := range snapshot.Catalog.Views {
		if !CommandAppliesTo(command, entry.Current) {
			continue
		}
		view, err := kinds.OpenView(db, entry.Current)
		if err != nil {
			return nil, err
		}
		change, err := readViewChange(reads, view, command)
		if err != nil {
			return nil, err
		}
		report.Views = append(report.Views, change)
	}
	running := snapshot.Catalog.ListRunning()
	if command.Op != OpForget || len(running) == 0 {
		return report, nil
	}
	for _, stream := range running[0].Streams {
		effect, err := engine.FetchEffect(reads, db.GetIngestKeyspace(running[0], stream), command)
		if err != nil {
			return nil, err
		}
		if effect != nil {
			report.Ingest.Rejections += effect.Rejections
			report.Ingest.UnidentifiedRejections += effect.UnidentifiedRejections
		}
	}
	return report, nil
}

func readViewChange(reads *store.Reads, view *engine.View, command *Command) (ViewChange, error) {
	change := ViewChange{View: view.Definition.Name}
	reads.State(view.Keyspace, func(state store.State) {
		isApplied := command.Op != OpRetract && state.GetNumber(store.CommandApplied) >= command.Timestamp
		change.IsPending = !isApplied && !GetPreload(state).Covers(command)
	})
	if command.Op == OpRetract {
		score := command.Timestamp / 1000
		reads.Count(view.Keyspace.Retracted(), score, score, func(count int64) {
			if !change.IsPending {
				change.Effect = &Effect{Events: int(count)}
			}
		})
		err := reads.Fetch()
		return change, err
	}
	effect, err := engine.FetchEffect(reads, view.Keyspace, command)
	if effect != nil {
		change.Effect = effect
		change.IsPending = false
	}
	if command.Op == OpSet {
		change.Period = command.Period.GetResultName()
		change.Label = view.Calendar.FormatLabel(view.Calendar.FindWindow(command.Period, command.At))
		change.Group = command.Group
	}
	if command.Op == OpForget && effect != nil {
		change.MayRemain = listRemains(view, command, effect)
	}
	return change, err
}

// listRemains describes what a forget that had effect may have left in view.
func listRemains(view *engine.View, command *Command, effect *Effect) (remains []string) {
	definition := view.Definition
	hasSketch := definition.MemberFields() != nil && !view.Kind.Describe().HoldsMembers
	isMemberField := func(field string) bool { return slices.Contains(command.Fields, field) }
	switch {
	case hasSketch:
		remains = append(remains, "its sketches hold hashes, from which no member can be removed")
	case definition.MemberParts != nil && !slices.ContainsFunc(definition.MemberParts, isMemberField):
		remains = append(remains, fmt.Sprintf(
			"its member is %v, and only a whole one was looked for; --field names the part to erase by",
			definition.MemberParts))
	}
	names := definition.By
	if !hasSketch {
		names = slices.Concat(definition.MemberFields(), names)
	}
	settings := view.Generation.Events.NewLayout().Settings
	for _, name := range names {
		field := identity.NewField(name, settings)
		inputs := field.ListInputs()
		mayContainMember := isMemberField(name) || slices.ContainsFunc(inputs, isMemberField)
		if field.Derive != nil && mayContainMember && (len(inputs) > 1 || effect.Boards+effect.Groups == 0) {
			remains = append(remains, fmt.Sprintf("%s is derived as `%s`; a name that differs from the member's, "+
				"or only contains it, needs a forget of its own", name, field.Derive[name]))
		}
	}
	for _, name := range definition.Fields {
		// A recent view erases whole events, and a field among names is erased with its member or its group.
		if definition.Kind != schema.KindRecent && isMemberField(name) && !slices.Contains(names, name) {
			remains = append(remains, fmt.Sprintf("the entries of other members may name the member in the field %s; "+
				"`worker retract` removes the events that set them", name))
		}
	}
	if effect.UnidentifiedEvents > 0 {
		remains = append(remains, fmt.Sprintf("events stored without a member field: %d; "+
			"`worker rebuild %s` erases the member's", effect.UnidentifiedEvents, definition.Name))
	}
	if effect.UnidentifiedRejections > 0 {
		remains = append(remains, describeUnidentifiedRejections(effect.UnidentifiedRejections))
	}
	if len(definition.Rules) > 0 {
		remains = append(remains, "its notifications may name the member, until their stream removes them")
	}
	if effect.WasBanned {
		remains = append(remains, "the list of bans has the member until `worker unban`")
	}
	return remains
}

func describeUnidentifiedRejections(count int) string {
	return fmt.Sprintf("rejected events whose member cannot be read: %d; `query rejected` lists them", count)
}

// ListMemberFields returns the fields that identify the members of views.
func ListMemberFields(events schema.Events, views ...schema.View) (fields []MemberField) {
	for _, view := range views {
		settings := events.NewLayout().ForEach(view.ForEach).Settings
		for _, name := range view.MemberFields() {
			fields = identity.AddFields(fields, identity.NewField(name, settings))
		}
	}
	return fields
}
