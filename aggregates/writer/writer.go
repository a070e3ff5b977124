// Package writer is the pipeline's one entry to the views: it aggregates a batch of events, commits the
// result, and applies an operator's command. It serves the worker, and is not part of the stable API.
//
// The views that read one stream share a Columns. For each decoded batch, call Columns.Load,
// and then Accumulator.Add for each view, in parallel if there are several.
package writer

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/identity"
	"github.com/tallyline/tallyline/aggregates/internal/kinds"
	"github.com/tallyline/tallyline/aggregates/internal/leaderboard"
	"github.com/tallyline/tallyline/aggregates/internal/namespace"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// Columns and the other types of the write path are documented in the engine.
type (
	Columns       = engine.Columns
	Aggregator    = engine.Aggregator
	Accumulator   = engine.Accumulator
	CacheBudget   = engine.CacheBudget
	Command       = engine.Command
	CommandLookup = engine.CommandLookup
	PastCommand   = engine.PastCommand
	Effect        = engine.Effect
	MemberField   = identity.Field
	LimitDecision = engine.LimitDecision
	Rejections    = engine.RejectionLog
	Target        = engine.Target
	ViewReport    = engine.ViewReport
)

// The operator's commands.
const (
	OpBan     = engine.OpBan
	OpUnban   = engine.OpUnban
	OpForget  = engine.OpForget
	OpSet     = engine.OpSet
	OpRetract = engine.OpRetract
)

// WithoutID is the name of the counter of accepted events that skip the ledger.
const WithoutID = namespace.WithoutID

// MaxDictionaryBytes is the most that Columns.Bytes may reach before Columns.ResetDictionary.
const MaxDictionaryBytes = column.MaxDictionaryBytes

// ErrSequentialModeRequired means that a commit's events must be added again, to a sequential accumulator.
var ErrSequentialModeRequired = engine.ErrSequentialModeRequired

// ErrRejectionEvicted means that a view's list of rejected events no longer reaches back to an event.
var ErrRejectionEvicted = engine.ErrRejectionEvicted

// NewColumns returns the columns of views that add their fields to layout.
func NewColumns(layout *event.Layout) *Columns { return engine.NewColumns(layout) }

// NewAggregator returns the write path of a generation, and adds its fields to columns.
// A view that stores only some fields of an event also stores a hash of each of memberFields, for a forget.
func NewAggregator(
	db *store.Store, generation *store.Generation, columns *Columns, memberFields ...MemberField,
) (*Aggregator, error) {
	view, err := kinds.OpenView(db, generation)
	if err != nil {
		return nil, err
	}
	view.MemberFields = memberFields
	return engine.NewAggregator(view, columns)
}

// NewEventCounts collects the counters with the outcomes' names, and WithoutID.
func NewEventCounts(getCount func(name string) int64) namespace.EventCounts {
	return namespace.NewEventCounts(getCount)
}

// GetViewCounts returns the counts in a view's state.
func GetViewCounts(state store.State) engine.ViewCounts {
	return engine.NewViewCounts(func(reason engine.Reason) int64 { return state.SumCount(reason.String()) })
}

// CommandAppliesTo reports whether command can change a generation of a view.
func CommandAppliesTo(command *Command, generation *store.Generation) bool {
	kind, err := kinds.Find(generation.View.Kind)
	return err == nil && command.AppliesTo(generation, kind)
}

// ValidateCommand returns a usage error if command can have no effect on the one view that it names.
func ValidateCommand(command *Command, generation *store.Generation) error {
	kind, err := kinds.Find(generation.View.Kind)
	if err != nil {
		return err
	}
	return command.ValidateFor(generation, kind)
}

// NewRetraction returns the command that removes the events with ids from every view of config.
func NewRetraction(config *schema.Config, ids []string) (*Command, error) {
	return engine.NewRetraction(config, ids)
}

// NewForget returns the command that erases member from one view of config or, if view is empty, from all.
func NewForget(config *schema.Config, member, view string, extraFields []string) (*Command, error) {
	return engine.NewForget(config, member, view, extraFields)
}

// AddMemberFields appends to fields those of added that it lacks.
func AddMemberFields(fields []MemberField, added ...MemberField) []MemberField {
	return identity.AddFields(fields, added...)
}

// ForgetRejections applies a forget to a stream's ingest keyspace.
func ForgetRejections(tx *store.Tx, command *Command) error {
	return engine.ForgetRejections(tx, command)
}

// PlanCorrection returns the command that sets a score on the board that q selects.
func PlanCorrection(
	ctx context.Context, client redis.UniversalClient, namespace string, q query.Query, score string,
) (*Command, error) {
	return leaderboard.PlanCorrection(ctx, kinds.NewSource(store.New(client, namespace)), q, score)
}
