package query

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

// AnyKind makes Execute accept a view of any kind.
const AnyKind = ""

// Source is the namespace that queries read.
type Source struct {
	Store *store.Store
	// OpenView returns the view of a generation, with its kind.
	OpenView func(*store.Store, *store.Generation) (*engine.View, error)
}

// Context is one query of one view while it runs.
type Context struct {
	Query      Query
	View       *engine.View
	Definition *schema.View
	State      store.State
	Reads      *store.Reads
	Meta       *Meta // of the result
	Now        int64 // by Redis's clock

	source            Source
	unconfirmedGroups map[string]bool // the selected groups that Redis has not yet shown to exist
}

// Result is a pointer to a result type T.
type Result[T any] interface {
	*T
	GetMeta() *Meta
}

// Execute opens the query's view, which must be of kind, and calls fill to complete a result.
// It then fetches the reads that fill left queued. An error in reading precedes an error from fill.
func Execute[T any, P Result[T]](
	ctx context.Context, source Source, q Query, kind string, fill func(*Context, P) error,
) (P, error) {
	result := P(new(T))
	qc, err := source.newContext(ctx, q, kind, result.GetMeta())
	if err != nil {
		return nil, err
	}
	fillErr := fill(qc, result)
	if err := cmp.Or(qc.finish(), fillErr); err != nil {
		return nil, err
	}
	return result, nil
}

func (s Source) newContext(ctx context.Context, q Query, kind string, meta *Meta) (*Context, error) {
	snapshot, err := s.ReadCatalog(ctx, q)
	if err != nil {
		return nil, err
	}
	if q.View == "" {
		return nil, usage.Errorf("name a view: %s", joinViewNames(snapshot.Catalog))
	}
	generation := snapshot.Catalog.FindView(q.View).Current
	view, err := s.OpenView(s.Store, generation)
	if err != nil {
		return nil, err
	}
	if kind != AnyKind && generation.View.Kind != kind {
		cause := usage.Errorf("%s is a %s view, and this reads a %s view", q.View, generation.View.Kind, kind)
		return nil, usage.Classify(ErrWrongKind, cause)
	}
	state, err := view.Keyspace.ReadState(ctx)
	if err != nil {
		return nil, err
	}
	*meta = Meta{View: q.View, CompleteFrom: ToOptionalTime(state.GetCompleteFrom())}
	SetAsOf(meta, state.GetAsOf(generation.Streams), snapshot.Now)
	if generation.Blocked != "" {
		AddNote(meta, "%s", generation.Blocked)
	} else if generation.Parked {
		AddNote(meta, "%s is no longer in the workers' configuration, so it is not updated", q.View)
	}
	return &Context{
		Query:      q,
		View:       view,
		Definition: view.Definition,
		State:      state,
		Reads:      s.Store.NewReads(ctx),
		Meta:       meta,
		Now:        snapshot.Now,
		source:     s,
	}, nil
}

// ReadCatalog validates what all queries have in common, and reads a catalog that has the query's view, if any.
func (s Source) ReadCatalog(ctx context.Context, q Query) (store.Snapshot, error) {
	if err := validate(q); err != nil {
		return store.Snapshot{}, err
	}
	snapshot, err := s.Store.ReadCatalog(ctx)
	switch {
	case err != nil:
		return snapshot, err
	case snapshot.Catalog.Revision == 0:
		return snapshot, newError(ErrNoView,
			"the namespace %s has no views in this Redis: start a worker, or check the namespace", s.Store.Namespace())
	case q.View != "" && snapshot.Catalog.FindView(q.View) == nil:
		return snapshot, newError(ErrNoView,
			"there is no view %q: the views are %s", q.View, joinViewNames(snapshot.Catalog))
	}
	return snapshot, nil
}

func joinViewNames(catalog *store.Catalog) string {
	names := make([]string, len(catalog.Views))
	for i, entry := range catalog.Views {
		names[i] = entry.Name()
	}
	return strings.Join(names, ", ")
}

// finish fetches the queued reads, and notes the selected groups that do not exist.
func (qc *Context) finish() error {
	if err := qc.Reads.Fetch(); err != nil {
		return err
	}
	for _, group := range qc.Query.Groups {
		if qc.unconfirmedGroups[group] {
			qc.AddNote("%s has no group %q: `query groups %[1]s` lists them", qc.Definition.Name, group)
		}
	}
	return nil
}

// AddNote adds a note to the result.
func (qc *Context) AddNote(format string, args ...any) { AddNote(qc.Meta, format, args...) }

// GetLimit returns the query's Limit, or defaultLimit if it has none.
func (qc *Context) GetLimit(defaultLimit int) int { return cmp.Or(qc.Query.Limit, defaultLimit) }

// GetKey returns the Redis key of one part of a board.
func (qc *Context) GetKey(board store.Board, part store.Part) string {
	return qc.View.Keyspace.Key(board, part)
}

// RequireMember returns a usage error unless the query names a member.
func (qc *Context) RequireMember() error {
	if qc.Query.Member == "" {
		return usage.Errorf("name a member")
	}
	return nil
}

// NewNoMemberError returns the ErrNoMember for the query's member, with the result's notes.
func (qc *Context) NewNoMemberError() error {
	if err := qc.finish(); err != nil {
		return err
	}
	message := fmt.Sprintf("%q is not in %s", qc.Query.Member, qc.Definition.Name)
	if qc.Meta.Label != "" && qc.Meta.Period != schema.All.String() {
		message += " for " + qc.Meta.Label
	}
	return newError(ErrNoMember, "%s", strings.Join(append([]string{message}, qc.Meta.Notes...), "; "))
}
