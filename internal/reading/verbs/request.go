package verbs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/reading/render"
	"github.com/tallyline/tallyline/internal/usage"
)

// Request is a verb with its arguments.
type Request struct {
	aggregates.Query
	Verb *Verb
	Wait bool // status first waits for the views to catch up

	waitTimeout time.Duration
	maxLag      *time.Duration
}

// Parse builds a request from flags or a query string. Its errors match usage.Err. The reader validates whatever
// depends on the view's definition.
func (v *Verb) Parse(view string, values url.Values) (Request, error) {
	request := Request{Verb: v, Query: aggregates.Query{View: view}}
	switch {
	case v.TakesView() && view == "":
		return request, usage.Errorf("%s needs the name of a view", v.Name)
	case !v.TakesView() && view != "":
		return request, usage.Errorf("%s takes no view", v.Name)
	case v.Member == RequiredMember && !values.Has(MemberParam.Name):
		return request, usage.Errorf("%s needs a member", v.Name)
	}
	params := v.GetQueryParams()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		i := slices.IndexFunc(params, func(p Param) bool { return p.Name == name })
		if i < 0 {
			return request, usage.Errorf("%s has no parameter %q; it takes %s", v.Name, name, joinNames(params))
		}
		if err := params[i].apply(&request, values[name]); err != nil {
			return request, err
		}
	}
	if request.waitTimeout > 0 && !request.Wait {
		return request, usage.Errorf("timeout applies only to wait; give both")
	}
	return request, nil
}

func joinNames(params []Param) string {
	names := make([]string, len(params))
	for i, param := range params {
		names[i] = param.Name
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// Execute performs the read. With ErrLagging it also returns the result.
func (r Request) Execute(ctx context.Context, reader *aggregates.Reader) (Result, error) {
	return r.getHandler().execute(ctx, reader, r)
}

// Render lays out a result that r.Execute returned.
func (r Request) Render(result Result) *render.Table { return r.getHandler().render(result) }

func (r Request) getHandler() handler {
	if r.Member != "" && r.Verb.memberHandler != nil {
		return *r.Verb.memberHandler
	}
	return r.Verb.handler
}

// IsPermanentError reports whether err means that the request itself is invalid, so a watch should not start.
func IsPermanentError(err error) bool {
	return errors.Is(err, usage.Err) || errors.Is(err, aggregates.ErrNoView)
}
