package writeapi

import (
	"context"
	"errors"
	"net/http"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/httpserve"
	"github.com/tallyline/tallyline/internal/ingress"
	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/pipeline/admin"
)

var (
	errNoRoute  = errors.New("no such path: GET " + openAPIPath + " lists them, and `query serve` serves the reads")
	errMethod   = errors.New("the method must be POST")
	errToken    = errors.New("the token is missing or wrong")
	errSlowBody = errors.New("the request did not arrive within " + readTimeout.String())
	errEncoding = errors.New("the Content-Encoding must be gzip, or absent")
)

var failureClasses = httpserve.FailureClasses{
	httpserve.NewFailureClass(usage.Err, http.StatusBadRequest, "usage", "the request is invalid"),
	httpserve.NewFailureClass(errToken, http.StatusUnauthorized, "unauthorized", errToken.Error()),
	httpserve.NewFailureClass(errNoRoute, http.StatusNotFound, "no_route", "no such path"),
	httpserve.NewFailureClass(aggregates.ErrNoView, http.StatusNotFound, "no_view", "no such view"),
	httpserve.NewFailureClass(errMethod, http.StatusMethodNotAllowed, "method", errMethod.Error()),
	httpserve.NewFailureClass(errSlowBody, http.StatusRequestTimeout, "slow_request", errSlowBody.Error()),
	httpserve.NewFailureClass(admin.ErrNotRetractable, http.StatusConflict, "not_retractable",
		"a view cannot be rebuilt without the events"),
	httpserve.NewFailureClass(ingress.ErrTooLarge, http.StatusRequestEntityTooLarge, "too_large",
		"the body, as sent or decompressed, does not fit in a NATS message"),
	httpserve.NewFailureClass(errEncoding, http.StatusUnsupportedMediaType, "encoding", errEncoding.Error()),
	httpserve.NewFailureClass(ingress.ErrKeyReused, http.StatusUnprocessableEntity, "key_reused",
		ingress.ErrKeyReused.Error()),
	httpserve.NewFailureClass(ingress.ErrBusy, http.StatusTooManyRequests, "too_many_requests",
		"the limit on requests or bytes in progress is reached"),
	httpserve.NewFailureClass(natspublish.ErrFull, http.StatusInsufficientStorage, "full", "the stream is full"),
	httpserve.NewFailureClass(context.DeadlineExceeded, http.StatusGatewayTimeout, "timeout",
		"NATS or the views did not answer in time; the request may have been stored"),
	httpserve.NewFailureClass(natspublish.ErrUnavailable, http.StatusServiceUnavailable, "unavailable",
		"NATS or Redis failed; the request may have been stored"),
}
