package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"
)

const (
	// maxCommandWeight is the most small elements that one command reads.
	maxCommandWeight = 1000
	// maxRoundTripWeight is the most work in one round trip, in small elements.
	// Redis serves no other client while it works through a pipeline.
	maxRoundTripWeight = 4000
)

// ErrCorrupt means that a stored value cannot be decoded.
var ErrCorrupt = errors.New("a stored value is corrupt (`worker rebuild VIEW` replaces it)")

// Reads sends many small reads in few round trips. Each method queues a read and takes a
// callback, which has run by the time Fetch returns; a method named Fetch… does both.
// Callbacks run in order, and must not queue reads. After an error nothing more is sent.
type Reads struct {
	ctx            context.Context
	pipe           redis.Pipeliner
	callbacks      []func() error
	weight         int
	err            error
	guard          func()
	guardCallbacks int // the number of callbacks that guard queued
}

// NewReads returns an empty queue.
func (s *Store) NewReads(ctx context.Context) *Reads { return newReads(ctx, s.client) }

func newReads(ctx context.Context, client redis.UniversalClient) *Reads {
	return &Reads{ctx: ctx, pipe: client.Pipeline()}
}

func (r *Reads) queue(weight int, callback func() error) {
	r.callbacks = append(r.callbacks, callback)
	r.weight += 2 + weight
	if r.weight >= maxRoundTripWeight {
		_ = r.Fetch() // kept in r.err
	}
}

// Fail makes Fetch return err, unless it has an error already.
func (r *Reads) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// SetGuard starts each round trip with the reads that guard queues, whose callbacks may Fail
// the rest: around a failover, two round trips may reach different servers. Nothing may be queued yet.
func (r *Reads) SetGuard(guard func()) {
	r.guard = guard
	r.startRoundTrip()
}

func (r *Reads) startRoundTrip() {
	r.pipe.Discard()
	r.callbacks = nil
	r.weight = 0
	if r.guard != nil {
		r.guard()
	}
	r.guardCallbacks = len(r.callbacks)
}

// Fetch sends what is queued, and returns the first error so far.
func (r *Reads) Fetch() error {
	if len(r.callbacks) == r.guardCallbacks {
		return r.err
	}
	defer r.startRoundTrip()
	if r.err != nil {
		return r.err
	}
	commands, err := r.pipe.Exec(r.ctx)
	if !errors.Is(err, redis.Nil) {
		r.Fail(err)
	}
	for _, cmd := range commands { // Exec's error may be an absent key that hides a real error
		if !errors.Is(cmd.Err(), redis.Nil) {
			r.Fail(cmd.Err())
		}
	}
	for _, callback := range r.callbacks {
		if r.err == nil {
			r.Fail(callback())
		}
	}
	return r.err
}

// lookup reads count elements of a key with ZMSCORE or HMGET, and calls found with each one that exists.
func (r *Reads) lookup(
	command, key string, count, elementWeight int, getName func(int) string, found func(int, any) error,
) {
	chunkLength := max(1, maxCommandWeight/elementWeight)
	for first := 0; first < count && r.err == nil; first += chunkLength {
		names := make([]string, min(chunkLength, count-first))
		args := append(make([]any, 0, 2+len(names)), command, key)
		for i := range names {
			names[i] = getName(first + i)
			args = append(args, &names[i]) // a pointer goes into an interface without an allocation
		}
		cmd := redis.NewSliceCmd(r.ctx, args...)
		cmd.SetFirstKeyPos(1)
		r.Fail(r.pipe.Process(r.ctx, cmd))
		r.queue(len(names)*elementWeight, func() error {
			for i, value := range cmd.Val() {
				if value == nil {
					continue
				}
				if err := found(first+i, value); err != nil {
					return fmt.Errorf("%w: key %q field %q: %w", ErrCorrupt, key, names[i], err)
				}
			}
			return nil
		})
	}
}

// HashFields reads count fields of a hash, whose values have about valueBytes each.
// An error from found means that the value is corrupt.
func (r *Reads) HashFields(
	key string, count, valueBytes int, getField func(int) string, found func(index int, value string) error,
) {
	r.lookup("hmget", key, count, 1+valueBytes/256, getField, func(index int, reply any) error {
		value, _ := reply.(string)
		return found(index, value)
	})
}

// Field reads one field of a hash. An error from found means that the value is corrupt.
func (r *Reads) Field(key, field string, found func(value string) error) {
	r.HashFields(key, 1, 0, func(int) string { return field }, func(_ int, value string) error { return found(value) })
}

// Bytes reads a string of about valueBytes, and calls found if it exists.
// An error from found means that the value is corrupt.
func (r *Reads) Bytes(key string, valueBytes int, found func([]byte) error) {
	cmd := r.pipe.Get(r.ctx, key)
	r.queue(valueBytes/1024, func() error {
		value, err := cmd.Bytes()
		if errors.Is(err, redis.Nil) {
			return nil
		}
		if err := found(value); err != nil {
			return fmt.Errorf("%w: key %q: %w", ErrCorrupt, key, err)
		}
		return nil
	})
}

// FieldCount reads the number of fields in a hash.
func (r *Reads) FieldCount(key string, done func(int64)) {
	r.queueInteger(r.pipe.HLen(r.ctx, key), done)
}

func (r *Reads) queueInteger(cmd *redis.IntCmd, done func(int64)) {
	r.queue(2, func() error {
		done(cmd.Val())
		return nil
	})
}

func formatInt(value int64) string { return strconv.FormatInt(value, 10) }
