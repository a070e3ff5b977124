package verbs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"
)

// ReadTimeout bounds one read of a watch or of an HTTP request.
const ReadTimeout = 10 * time.Second

const (
	defaultWatchInterval = 250 * time.Millisecond
	// The delay after a read is at least backoffFactor times its duration, so an expensive read cannot saturate Redis.
	backoffFactor = 10
)

// ReadFunc executes one request.
type ReadFunc func(context.Context) (Result, error)

// Update is the outcome of one poll.
type Update struct {
	Result Result // nil after most errors; see Request.Execute
	Err    error
	// Changed is false if only the fields that follow the clock differ from the previous update.
	Changed bool
}

// Poller repeats a read and detects changes. It keeps a digest of the last result, never the result itself.
type Poller struct {
	read     ReadFunc
	interval time.Duration

	lastDigest   [sha256.Size]byte
	lastDuration time.Duration
}

// NewPoller returns a poller that calls read at the watch interval of verb.
func NewPoller(verb *Verb, read ReadFunc) *Poller {
	return &Poller{read: read, interval: cmp.Or(verb.watchInterval, defaultWatchInterval)}
}

// Poll reads once. An error is an update like any other: a missing member may appear, and Redis may recover.
func (p *Poller) Poll(ctx context.Context) Update {
	ctx, cancel := context.WithTimeout(ctx, ReadTimeout)
	defer cancel()
	start := time.Now()
	result, err := p.read(ctx)
	p.lastDuration = time.Since(start)

	digest := computeDigest(result, err)
	changed := digest != p.lastDigest
	p.lastDigest = digest
	return Update{Result: result, Err: err, Changed: changed}
}

// Reset makes the next update count as changed. Call it after discarding an update.
func (p *Poller) Reset() { p.lastDigest = [sha256.Size]byte{} }

// Wait blocks until the next poll is due or ctx is done.
func (p *Poller) Wait(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(max(p.interval, min(backoffFactor*p.lastDuration, ReadTimeout))):
	}
}

// computeDigest hashes result without the fields that follow the clock, or readErr if there is no result.
func computeDigest(result Result, readErr error) [sha256.Size]byte {
	if result == nil {
		return sha256.Sum256([]byte(readErr.Error()))
	}
	meta := result.GetMeta()
	original := *meta
	defer func() { *meta = original }()
	meta.AsOf = nil
	meta.From = nil
	meta.To = nil
	meta.Start = nil
	meta.End = nil
	meta.Notes = make([]string, len(meta.Notes)) // only their number counts, because their text contains ages

	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(result); err != nil {
		fmt.Fprint(hash, err)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}
