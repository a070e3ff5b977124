package ingress

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"sync"
)

const (
	maxCoalescedEventBytes = 4 << 10
	maxGroupBytes          = 256 << 10
	maxGroupsInFlight      = 1
)

// coalescer stores the events of concurrent requests in one message, which costs NATS and its disk about as much as
// one event. It adds no delay of its own: a group takes events only while another is in flight.
type coalescer struct {
	publish   func(context.Context, []byte) (Stored, error)
	sendSlots chan struct{} // a semaphore

	mu   sync.Mutex
	open *eventGroup // nil if no group takes events
}

type eventGroup struct {
	lines []byte
	done  chan struct{} // closed once stored and err are set

	stored Stored
	err    error
}

func newCoalescer(publish func(context.Context, []byte) (Stored, error)) *coalescer {
	return &coalescer{publish: publish, sendSlots: make(chan struct{}, maxGroupsInFlight)}
}

// canCoalesce reports whether data is one small, valid object on one line. Anything else could change how the worker
// splits the lines around it.
func canCoalesce(data []byte) bool {
	line := bytes.TrimRight(data, "\r\n")
	return len(line) <= maxCoalescedEventBytes && bytes.HasPrefix(line, []byte("{")) &&
		bytes.IndexByte(line, '\n') < 0 && json.Valid(line)
}

// publishEvent returns the message that holds data, once that is stored. canCoalesce(data) must be true.
func (c *coalescer) publishEvent(ctx context.Context, data []byte) (Stored, error) {
	group, isFirst := c.joinGroup(data)
	if isFirst {
		// The other events of the group do not depend on this request's client.
		group.stored, group.err = c.publishGroup(context.WithoutCancel(ctx), group)
		close(group.done)
	}
	<-group.done
	if errors.Is(group.err, ErrTooLarge) {
		return c.publish(ctx, data)
	}
	return group.stored, group.err
}

func (c *coalescer) joinGroup(data []byte) (group *eventGroup, isFirst bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isFirst = c.open == nil || len(c.open.lines)+len(data) > maxGroupBytes
	if isFirst {
		c.open = &eventGroup{done: make(chan struct{})}
	} else {
		c.open.lines = append(c.open.lines, '\n')
	}
	c.open.lines = append(c.open.lines, data...)
	return c.open, isFirst
}

func (c *coalescer) publishGroup(ctx context.Context, group *eventGroup) (Stored, error) {
	ctx, cancel := context.WithTimeout(ctx, StoreTimeout)
	defer cancel()
	select {
	case c.sendSlots <- struct{}{}:
		defer func() { <-c.sendSlots }()
		runtime.Gosched() // so that the handlers that are ready to run join the group
		c.closeGroup(group)
		return c.publish(ctx, group.lines)
	case <-ctx.Done():
		c.closeGroup(group)
		return Stored{}, fmt.Errorf("waiting for NATS to store earlier events: %w", ctx.Err())
	}
}

func (c *coalescer) closeGroup(group *eventGroup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == group {
		c.open = nil
	}
}
