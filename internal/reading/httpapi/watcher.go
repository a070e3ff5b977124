package httpapi

import (
	"context"
	"fmt"

	"github.com/tallyline/tallyline/internal/reading/verbs"
)

// watcher polls one read of a stream.
type watcher struct {
	streamer *streamer
	out      *eventWriter
	format   eventFormat
	index    int
	request  verbs.Request
	poller   *verbs.Poller

	// budgetBytes is the buffer budget that the last event needed, and that the next poll reserves.
	budgetBytes int64
}

func newWatcher(s *streamer, out *eventWriter, format eventFormat, index int, request verbs.Request) *watcher {
	read := func(ctx context.Context) (verbs.Result, error) { return s.access.execute(ctx, request) }
	return &watcher{
		streamer: s, out: out, format: format, index: index, request: request,
		poller: verbs.NewPoller(request.Verb, read),
	}
}

func (w *watcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		w.sendIfChanged(ctx)
		w.poller.Wait(ctx)
	}
}

// sendIfChanged waits for buffer budget before it polls, while it holds no data. If the event outgrows that
// reservation and the budget is exhausted, it discards the event, and the next call reserves the new size.
func (w *watcher) sendIfChanged(ctx context.Context) {
	budget := w.streamer.bufferBudget
	reservedBytes := w.budgetBytes
	if reservedBytes > 0 { // even an acquisition of 0 would queue behind other watchers
		if err := budget.Acquire(ctx, reservedBytes); err != nil {
			return
		}
		defer budget.Release(reservedBytes)
	}
	name, data := w.pollEvent(ctx)
	if data == nil {
		return
	}
	w.budgetBytes = 0
	if len(data) > smallEventBytes {
		w.budgetBytes = int64(len(data))
	}
	if extraBytes := w.budgetBytes - reservedBytes; extraBytes > 0 {
		if !budget.TryAcquire(extraBytes) {
			w.poller.Reset()
			return
		}
		defer budget.Release(extraBytes)
	}
	w.out.write(fmt.Appendf(nil, "event: %s\ndata: ", name), data, []byte("\n"))
}

// pollEvent returns the next event, or nil data if the result is unchanged or ctx is done.
func (w *watcher) pollEvent(ctx context.Context) (name string, data []byte) {
	release, err := w.streamer.acquirePollSlot(ctx, w.request)
	if err != nil {
		return "", nil
	}
	defer release()
	update := w.poller.Poll(ctx)
	if !update.Changed || ctx.Err() != nil {
		return "", nil
	}
	err = update.Err
	if err == nil {
		name, data, err = w.encodeEvent(Change{Read: w.index, Result: update.Result})
	}
	if err != nil {
		name, data, _ = w.encodeEvent(Change{Read: w.index, Failure: failureClasses.NewFailure(err)})
	}
	return name, data
}

func (w *watcher) encodeEvent(change Change) (name string, data []byte, err error) {
	name, value := w.format(change)
	data, err = encodeJSON(value, w.streamer.maxResultBytes)
	return name, data, err
}
