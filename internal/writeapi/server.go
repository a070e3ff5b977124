// Package writeapi is the worker's HTTP API: it stores events, answers submit requests, and sends admin commands.
package writeapi

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/httpserve"
	"github.com/tallyline/tallyline/internal/ingress"
	"github.com/tallyline/tallyline/internal/receipt"
	"github.com/tallyline/tallyline/pipeline/admin"
)

// The limits. Each token has its own, so writers cannot keep an operator out.
const (
	maxWriteRequests = 1024 // in progress
	maxAdminRequests = 16
	maxBufferedBytes = 32 << 20 // of the bodies of the requests in progress, decompressed
	maxHeaderBytes   = 32 << 10
	readTimeout      = 10 * time.Second // for a request's headers and body
	writeTimeout     = time.Minute      // more than reading a request and the longest wait for its result
)

// Backend is what the API acts on.
type Backend struct {
	Events *ingress.Publisher
	// Submit is pipeline.Worker.Submit.
	Submit func(ctx context.Context, event []byte, header map[string][]string) (receipt.Receipt, error)
	Admin  *admin.Client
	Reader *aggregates.Reader
	// RewriteRedisFiles removes erased data from Redis's files after a forget. It reports false if it cannot.
	RewriteRedisFiles func(context.Context) (isRewritten bool, err error)
}

// Serve serves the API on listener until ctx is done. It then waits for the requests in progress, and returns nil.
// version is the program's, for the OpenAPI description.
func Serve(ctx context.Context, listener net.Listener, tokens Tokens, backend Backend, version string) error {
	return httpserve.Serve(ctx, &http.Server{
		Handler:        newRouter(tokens, backend, version),
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		MaxHeaderBytes: maxHeaderBytes,
	}, listener)
}

// role is the holders of one token, and the resources that they share.
type role struct {
	variable     string
	token        string // if it is empty, every request is refused
	maxRequests  int64
	requestSlots *semaphore.Weighted
	bufferBytes  *semaphore.Weighted
}

func newRole(variable, token string, maxRequests int64) *role {
	return &role{
		variable: variable, token: token, maxRequests: maxRequests,
		requestSlots: semaphore.NewWeighted(maxRequests), bufferBytes: semaphore.NewWeighted(maxBufferedBytes),
	}
}

// handler answers an authorized POST, whose body has been read.
type handler func(r *http.Request, body []byte) (status int, result any, err error)

type route struct {
	role   *role
	handle handler
}

type router struct {
	routes  map[string]route // by path
	events  *ingress.Publisher
	version string
}

func newRouter(tokens Tokens, backend Backend, version string) *router {
	writers := newRole(WriteTokenVariable, tokens.Write, maxWriteRequests)
	operators := newRole(AdminTokenVariable, tokens.Admin, maxAdminRequests)
	routes := map[string]route{
		eventsPath: {writers, backend.storeEvents},
		submitPath: {writers, backend.submitEvent},
	}
	for _, command := range commands {
		routes[adminPrefix+command.name] = route{operators, func(r *http.Request, body []byte) (int, any, error) {
			return backend.runCommand(r, command, body)
		}}
	}
	return &router{routes: routes, events: backend.Events, version: version}
}

func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, result, err := rt.serveRequest(w, r)
	if err != nil {
		failureClasses.WriteFailure(w, err)
		return
	}
	httpserve.WriteJSON(w, status, result)
}

func (rt *router) serveRequest(w http.ResponseWriter, r *http.Request) (status int, result any, err error) {
	if r.URL.Path == openAPIPath && r.Method == http.MethodGet {
		description, err := describeAPI(rt.version)
		return http.StatusOK, description, err
	}
	route, exists := rt.routes[r.URL.Path]
	switch {
	case !exists:
		return 0, nil, errNoRoute
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return 0, nil, errMethod
	case !httpserve.HasBearerToken(r, route.role.token):
		return 0, nil, fmt.Errorf("%w: send the worker's %s in the header `Authorization: Bearer TOKEN`",
			errToken, route.role.variable)
	case !route.role.requestSlots.TryAcquire(1):
		return 0, nil, fmt.Errorf("%w: the limit is %d at once; retry shortly", ingress.ErrBusy, route.role.maxRequests)
	}
	defer route.role.requestSlots.Release(1)
	body := bodyBuffer{budget: route.role.bufferBytes, maxBytes: min(rt.events.GetMaxMessageBytes(), maxBodyBytes)}
	defer body.release()
	if err := body.readRequest(w, r); err != nil {
		return 0, nil, err
	}
	return route.handle(r, body.data)
}
