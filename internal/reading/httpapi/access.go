package httpapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/httpserve"
	"github.com/tallyline/tallyline/internal/reading/verbs"
	"github.com/tallyline/tallyline/internal/usage"
)

// access decides what one class of client may request and see.
type access interface {
	// parseRequest takes a path below /v1/ and its query string.
	parseRequest(path, query string) (verbs.Request, error)
	execute(ctx context.Context, request verbs.Request) (verbs.Result, error)
}

// fullAccess allows every read.
type fullAccess struct{ reader *aggregates.Reader }

func (fullAccess) parseRequest(path, query string) (verbs.Request, error) {
	name, view, _ := strings.Cut(path, "/")
	verb, err := verbs.Find(name)
	if err != nil {
		return verbs.Request{}, fmt.Errorf("%w: %w", errNoRead, err)
	}
	values, err := httpserve.ParseQuery(query)
	if err != nil {
		return verbs.Request{}, err
	}
	return verb.Parse(view, values)
}

func (a fullAccess) execute(ctx context.Context, request verbs.Request) (verbs.Result, error) {
	return request.Execute(ctx, a.reader)
}

// maxConcurrentPublicReads is below the size of the Redis connection pool, which token holders share.
const maxConcurrentPublicReads = 4

// publicAccess allows bounded reads of the public views. It decides from the request alone, so the refusal of a
// private view is identical to that of a view that does not exist.
type publicAccess struct {
	reader    *aggregates.Reader
	views     []string
	readSlots *semaphore.Weighted
}

func newPublicAccess(reader *aggregates.Reader, views []string) publicAccess {
	return publicAccess{reader: reader, views: views, readSlots: semaphore.NewWeighted(maxConcurrentPublicReads)}
}

func (a publicAccess) parseRequest(path, query string) (verbs.Request, error) {
	name, view, _ := strings.Cut(path, "/")
	verb, err := verbs.Find(name)
	if err != nil || !verb.AllowsPublic() || verb.TakesView() && a.isPrivate(view) {
		return verbs.Request{}, errNotPublic
	}
	values, err := httpserve.ParseQuery(query)
	if err != nil {
		return verbs.Request{}, err
	}
	for _, param := range verb.Params {
		if param.ViewKind != "" && slices.ContainsFunc(values[param.Name], a.isPrivate) {
			return verbs.Request{}, errNotPublic
		}
	}
	request, err := verb.Parse(view, values)
	if err != nil {
		return verbs.Request{}, err
	}
	err = request.LimitPublic()
	return request, err
}

func (a publicAccess) isPrivate(view string) bool { return !slices.Contains(a.views, view) }

// execute removes what the reader writes for operators: notes, the list of views, and Redis's addresses and keys.
func (a publicAccess) execute(ctx context.Context, request verbs.Request) (verbs.Result, error) {
	if err := a.readSlots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer a.readSlots.Release(1)
	result, err := request.Execute(ctx, a.reader)
	if errors.Is(err, usage.Err) {
		return nil, err // describes only the views that the request names
	}
	if err != nil {
		class := failureClasses.Find(err)
		return nil, usage.Classify(class.Cause, errors.New(class.Description))
	}
	result.GetMeta().Notes = nil
	return result, nil
}
