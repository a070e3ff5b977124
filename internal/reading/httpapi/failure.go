package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/httpserve"
	"github.com/tallyline/tallyline/internal/reading/verbs"
	"github.com/tallyline/tallyline/internal/servers/embedded"
	"github.com/tallyline/tallyline/internal/usage"
)

// Failure is the body of every error response.
type Failure = httpserve.Failure

var (
	errMethod = errors.New("the API is read-only: use GET")
	errHost   = errors.New("the Host header must be localhost or a loopback address; " +
		"to serve other names, set a token in " + TokenVariable)
	errToken           = errors.New("send the server's token in the header `Authorization: Bearer TOKEN`")
	errNotPublic       = fmt.Errorf("this read is not public: %w", errToken)
	errNoRead          = errors.New("not found")
	errTooManyRequests = errors.New("too many requests without the token")
	errTooManyExports  = fmt.Errorf("this server runs at most %d exports at once; retry shortly", maxConcurrentExports)
	errTooManyWatches  = fmt.Errorf(
		"this server watches at most %d reads at once; close a stream, or start another server", MaxWatches)
)

// The last class is also that of every unlisted error, because those come from Redis.
// A description also replaces the reader's message for an anonymous client.
var failureClasses = httpserve.FailureClasses{
	httpserve.NewFailureClass(usage.Err, http.StatusBadRequest, "usage",
		"the request is invalid for the read or the view, or exceeds a limit"),
	httpserve.NewFailureClass(errToken, http.StatusUnauthorized, "unauthorized", "the token is missing or wrong"),
	httpserve.NewFailureClass(errHost, http.StatusForbidden, "forbidden_host",
		"the Host header does not name this machine"),
	httpserve.NewFailureClass(errNoRead, http.StatusNotFound, "no_read", "no such read"),
	httpserve.NewFailureClass(aggregates.ErrNoView, http.StatusNotFound, "no_view", "no such view"),
	httpserve.NewFailureClass(embedded.ErrNoData, http.StatusNotFound, "no_view", "no worker has run yet"),
	httpserve.NewFailureClass(aggregates.ErrNoMember, http.StatusNotFound, "no_member", "no such member"),
	httpserve.NewFailureClass(errMethod, http.StatusMethodNotAllowed, "read_only", "the method is not GET or HEAD"),
	httpserve.NewFailureClass(errTooManyWatches, http.StatusTooManyRequests, "too_many_watches",
		"the limit on watched reads is reached"),
	httpserve.NewFailureClass(errTooManyRequests, http.StatusTooManyRequests, "too_many_requests",
		"the limit on anonymous requests is reached"),
	httpserve.NewFailureClass(errTooManyExports, http.StatusTooManyRequests, "too_many_exports",
		"the limit on concurrent exports is reached"),
	httpserve.NewFailureClass(context.DeadlineExceeded, http.StatusGatewayTimeout, "timeout", "the read timed out"),
	httpserve.NewFailureClass(verbs.ErrWaitTimeout, http.StatusGatewayTimeout, "timeout", "wait timed out"),
	httpserve.NewFailureClass(verbs.ErrLagging, http.StatusServiceUnavailable, "unavailable",
		"the data is unavailable or too far behind"),
}
