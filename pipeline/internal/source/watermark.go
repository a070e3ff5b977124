package source

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/store"
)

const (
	// PollInterval is the longest time between two high watermarks.
	PollInterval = time.Second
	// ClockMargin allows for a message that a NATS cluster has timestamped and not yet stored.
	ClockMargin = time.Second

	fetchTimeout = 3 * time.Second
)

// HighWatermark is the end of a stream at one moment. A checkpoint that has reached LastSequence covers every
// message that was published before AsOf.
type HighWatermark struct {
	FirstSequence uint64
	LastSequence  uint64
	AsOf          int64 // Redis's clock just before LastSequence was read, in microseconds
	StreamTime    int64 // no message after LastSequence has an earlier timestamp, in microseconds
	ServerTime    time.Time
	FetchedAt     time.Time
}

// Monitor polls the high watermark of a stream.
type Monitor struct {
	js     jetstream.JetStream
	db     *store.Store
	stream *Stream
}

// NewMonitor returns a monitor that compares each high watermark with the snapshot in stream.
func NewMonitor(js jetstream.JetStream, db *store.Store, stream *Stream) *Monitor {
	return &Monitor{js: js, db: db, stream: stream}
}

// Run calls publish with a high watermark at once, at each PollInterval, and after each receive from refresh.
// It returns nil when ctx ends, and ErrStreamChanged if the stream is replaced or shrinks, or NATS reconnects.
func (m *Monitor) Run(ctx context.Context, refresh <-chan struct{}, publish func(*HighWatermark)) error {
	ticker := time.NewTicker(PollInterval)
	defer ticker.Stop()
	conn := m.js.Conn()
	reconnectCount := conn.Stats().Reconnects
	lastSequence := m.stream.LastSequence
	for {
		watermark, err := m.fetchHighWatermark(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		if watermark.LastSequence < lastSequence || conn.Stats().Reconnects != reconnectCount {
			return ErrStreamChanged
		}
		lastSequence = watermark.LastSequence
		publish(watermark)
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		case <-refresh:
		}
	}
}

// fetchHighWatermark reads Redis's clock before the stream's end, so that AsOf is never too late.
func (m *Monitor) fetchHighWatermark(ctx context.Context) (*HighWatermark, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	snapshot, err := m.db.ReadCatalog(ctx)
	if err != nil {
		return nil, err
	}
	current, err := OpenStream(ctx, m.js, m.stream.Name)
	if err != nil {
		return nil, err
	}
	if current.ID != m.stream.ID {
		return nil, ErrStreamChanged
	}
	watermark := &HighWatermark{
		FirstSequence: current.FirstSequence,
		LastSequence:  current.LastSequence,
		AsOf:          snapshot.Now,
		StreamTime:    current.getStreamTime(),
		ServerTime:    current.ServerTime,
		FetchedAt:     time.Now(),
	}
	return watermark, m.db.RecordStreamEnd(ctx, current.Name, current.LastSequence)
}
