package httpapi

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/tallyline/tallyline/internal/httpserve"
	"github.com/tallyline/tallyline/internal/reading/verbs"
	"github.com/tallyline/tallyline/internal/safetext"
	"github.com/tallyline/tallyline/internal/usage"
)

// Limits on watches. Each watched read polls Redis, so reads are counted, not connections.
const (
	MaxWatches                = 512 // for token holders, and again for anonymous clients
	MaxWatchesPerStream       = 128
	MaxPublicWatchesPerStream = 16
)

// limits bound the resources that one class of client can hold.
type limits struct {
	maxRequests         int64 // in progress, not counting established event streams
	maxWatchesPerStream int
	maxResultBytes      int
	maxBufferedBytes    int64 // in large events that clients have yet to receive; at least maxResultBytes
}

var (
	fullLimits = limits{
		maxRequests:         math.MaxInt64,
		maxWatchesPerStream: MaxWatchesPerStream,
		maxResultBytes:      32 << 20,
		maxBufferedBytes:    32 << 20,
	}
	publicLimits = limits{
		maxRequests:         256,
		maxWatchesPerStream: MaxPublicWatchesPerStream,
		maxResultBytes:      256 << 10,
		maxBufferedBytes:    16 << 20,
	}
)

// api serves the reads of one class of client. Each class has its own, so anonymous clients cannot exhaust the
// capacity of token holders.
type api struct {
	access       access
	limits       limits
	requestSlots *semaphore.Weighted
	streamer     *streamer
}

func newAPI(access access, limits limits, shutdown <-chan struct{}) *api {
	return &api{
		access:       access,
		limits:       limits,
		requestSlots: semaphore.NewWeighted(limits.maxRequests),
		streamer:     newStreamer(access, limits, shutdown),
	}
}

// serveRead serves /v1/VERB/VIEW, as one response or as an event stream.
func (a *api) serveRead(w http.ResponseWriter, r *http.Request) error {
	request, err := a.access.parseRequest(strings.TrimPrefix(r.URL.Path, "/v1/"), r.URL.RawQuery)
	if err != nil {
		return err
	}
	if strings.Contains(r.Header.Get("Accept"), eventStream) {
		return a.streamer.serveOne(w, r, request)
	}

	if !a.requestSlots.TryAcquire(1) {
		return fmt.Errorf("%w: the limit is %d at once; retry shortly", errTooManyRequests, a.limits.maxRequests)
	}
	defer a.requestSlots.Release(1)
	ctx, cancel := context.WithTimeout(r.Context(), verbs.ReadTimeout)
	defer cancel()
	result, err := a.access.execute(ctx, request)
	if err != nil {
		return err
	}
	body, err := encodeJSON(result, a.limits.maxResultBytes)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // fails only if the client has disconnected
	return nil
}

// serveWatch serves /v1/watch. It multiplexes reads because a browser opens at most six connections to a host.
func (a *api) serveWatch(w http.ResponseWriter, r *http.Request) error {
	values, err := httpserve.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return err
	}
	reads := values["read"]
	if len(values) != 1 || len(reads) == 0 {
		return usage.Errorf("watch takes only the parameter read, such as read=top/VIEW")
	}
	requests := make([]verbs.Request, len(reads))
	for i, read := range reads {
		target, err := url.Parse(read)
		if err != nil {
			return usage.Errorf("read %d: %v", i, err)
		}
		requests[i], err = a.access.parseRequest(target.Path, target.RawQuery)
		if err != nil {
			return fmt.Errorf("read %d: %w", i, err)
		}
	}
	// Checked after access, so that the dashboard gets 401 and asks for the token however many views it shows.
	if len(reads) > a.limits.maxWatchesPerStream {
		return usage.Errorf("read is given %d times; the maximum is %d", len(reads), a.limits.maxWatchesPerStream)
	}
	return a.streamer.serveMany(w, r, requests)
}

// encodeJSON returns value as one line of JSON, or a usage error if that is longer than maxBytes.
func encodeJSON(value any, maxBytes int) ([]byte, error) {
	var encoded bytes.Buffer
	if err := safetext.WriteJSON(&encoded, value); err != nil {
		return nil, err
	}
	if encoded.Len() > maxBytes {
		return nil, usage.Errorf("the result has %d bytes, and the maximum is %d; lower limit", encoded.Len(), maxBytes)
	}
	return encoded.Bytes(), nil
}
