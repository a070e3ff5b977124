package store

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// The prefixes of the fields in the notes hash.
const (
	endPrefix       = "end:"
	endSeenAtPrefix = "end_seen_at:"
	warningsPrefix  = "warnings:"
)

const warningSeparator = "\x00"

// Heartbeat renews a worker's lease, or ends it if the length is 0. It returns
// the workers that hold one, in order of name.
func (s *Store) Heartbeat(ctx context.Context, worker string, length time.Duration) ([]string, error) {
	keys := []string{s.leasesKey(), s.notesKey()}
	alive, err := heartbeatScript.Run(ctx, s.client, keys, worker, length.Milliseconds()).StringSlice()
	slices.Sort(alive)
	return alive, err
}

// RecordStreamEnd records a stream's last sequence, from which readers tell the lag.
func (s *Store) RecordStreamEnd(ctx context.Context, stream string, sequence uint64) error {
	return streamEndScript.Run(ctx, s.client, []string{s.notesKey()}, stream, sequence).Err()
}

// RecordWarnings replaces the warnings of reporter, which expire after ttl. It succeeds in a full Redis too.
func (s *Store) RecordWarnings(ctx context.Context, reporter string, warnings []string, ttl time.Duration) error {
	text := strings.Join(warnings, warningSeparator)
	return warningsScript.Run(ctx, s.client, []string{s.notesKey()}, reporter, text, ttl.Milliseconds()).Err()
}

// WorkerStatus is what the workers have recorded about themselves and the streams.
type WorkerStatus struct {
	Workers    int
	SeenAt     int64 // microseconds; 0 if never
	StreamEnds map[string]uint64
	// StreamEndsSeenAt has the time of each of StreamEnds, in microseconds.
	StreamEndsSeenAt map[string]int64
	Warnings         []string // sorted, without duplicates
}

// ReadWorkerStatus reads the workers' records.
func (s *Store) ReadWorkerStatus(ctx context.Context, now int64) (WorkerStatus, error) {
	pipe := s.client.Pipeline()
	workers := pipe.ZCount(ctx, s.leasesKey(), formatInt(now/1000+1), "+inf")
	notes := pipe.HGetAll(ctx, s.notesKey())
	_, err := pipe.Exec(ctx)

	status := WorkerStatus{
		Workers:          int(workers.Val()),
		StreamEnds:       map[string]uint64{},
		StreamEndsSeenAt: map[string]int64{},
	}
	status.SeenAt = parseMillisAsMicros(notes.Val()["worker_seen_at"])
	for field, value := range notes.Val() {
		if stream, ok := strings.CutPrefix(field, endPrefix); ok {
			status.StreamEnds[stream], _ = strconv.ParseUint(value, 10, 64)
		}
		if stream, ok := strings.CutPrefix(field, endSeenAtPrefix); ok {
			status.StreamEndsSeenAt[stream] = parseMillisAsMicros(value)
		}
		expiry, text, _ := strings.Cut(value, " ")
		if strings.HasPrefix(field, warningsPrefix) && parseMillisAsMicros(expiry) > now {
			status.Warnings = append(status.Warnings, strings.Split(text, warningSeparator)...)
		}
	}
	slices.Sort(status.Warnings)
	status.Warnings = slices.Compact(status.Warnings)
	return status, err
}

// parseMillisAsMicros returns 0 unless text is an integer.
func parseMillisAsMicros(text string) int64 {
	millis, _ := strconv.ParseInt(text, 10, 64)
	return millis * 1000
}

// NotifyWorkers asks the workers to read the catalog, the leases and their streams
// now. They do so every second anyway, so a failed notification only costs time.
func (s *Store) NotifyWorkers(ctx context.Context) {
	s.client.Publish(ctx, s.notificationChannel(), "")
}

// SubscribeToNotifications subscribes to NotifyWorkers. The caller closes the subscription.
func (s *Store) SubscribeToNotifications(ctx context.Context) *redis.PubSub {
	return s.client.Subscribe(ctx, s.notificationChannel())
}
