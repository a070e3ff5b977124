package store

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

const (
	// scanCount is the number of elements that one step of a scan asks for, if they may be large.
	scanCount = 250
	// scanQueueLength is the number of pages that a scan reads ahead of its consumer.
	scanQueueLength = 32
)

type scanCommand func(ctx context.Context, key string, cursor uint64, match string, count int64) *redis.ScanCmd

// ScanMembers calls found with each member of each of the sorted sets keys, perhaps more than once.
// It reads in bounded steps, and leaves any error for Fetch to return.
func (r *Reads) ScanMembers(keys []string, found func(keyIndex int, member string)) {
	r.scanKeys(r.pipe.ZScan, keys, found)
}

// ScanFields is ScanMembers for the fields of hashes.
func (r *Reads) ScanFields(keys []string, found func(keyIndex int, field string)) {
	r.scanKeys(r.pipe.HScan, keys, found)
}

func (r *Reads) scanKeys(scan scanCommand, keys []string, found func(int, string)) {
	cursors := make(map[int]uint64, len(keys))
	for index := range keys {
		cursors[index] = 0
	}
	for len(cursors) > 0 && r.err == nil {
		nextCursors := map[int]uint64{}
		for index, cursor := range cursors {
			cmd := scan(r.ctx, keys[index], cursor, "", scanCount)
			r.queue(scanCount, func() error {
				namesAndValues, nextCursor := cmd.Val()
				for i := 0; i < len(namesAndValues); i += 2 {
					found(index, namesAndValues[i])
				}
				if nextCursor != 0 {
					nextCursors[index] = nextCursor
				}
				return nil
			})
		}
		_ = r.Fetch() // kept in r.err
		cursors = nextCursors
	}
}

// ScanScores calls found with each page of a sorted set's members. A member that is in the set
// throughout is found at least once, however its score changes. found runs while the next page is read.
func (s Keyspace) ScanScores(ctx context.Context, key string, found func([]Scored) error) error {
	return s.scanPages(ctx, "zscan", key, maxCommandWeight, func(pairs []string) error {
		page := make([]Scored, len(pairs)/2)
		for i := range page {
			score, err := strconv.ParseFloat(pairs[2*i+1], 64)
			if err != nil {
				return err
			}
			page[i] = Scored{Member: pairs[2*i], Score: int64(score)}
		}
		return found(page)
	})
}

// ScanValues is ScanScores for a hash, and calls found for each field. An error from found ends the scan.
// If hasLargeValues is true, the pages are shorter.
func (s Keyspace) ScanValues(
	ctx context.Context, key string, hasLargeValues bool, found func(field, value string) error,
) error {
	pageLength := maxCommandWeight
	if hasLargeValues {
		pageLength = scanCount
	}
	return s.scanPages(ctx, "hscan", key, pageLength, func(pairs []string) error {
		for pair := range slices.Chunk(pairs, 2) {
			if err := found(pair[0], pair[1]); err != nil {
				return err
			}
		}
		return nil
	})
}

// scanPages reads on one connection, which Watch reserves. A cursor is valid only on the server
// process that returned it, so a failover or a restart must fail the scan and not continue it.
func (s Keyspace) scanPages(
	ctx context.Context, command, key string, pageLength int, found func(pairs []string) error,
) error {
	tasks, ctx := errgroup.WithContext(ctx)
	pages := make(chan []string, scanQueueLength)
	readPages := func(conn *redis.Tx) error {
		for cursor := uint64(0); ; {
			cmd := redis.NewScanCmd(ctx, nil, command, key, cursor, "count", pageLength)
			if err := conn.Process(ctx, cmd); err != nil {
				return err
			}
			pairs, nextCursor := cmd.Val()
			select {
			case pages <- pairs:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			if nextCursor == 0 {
				return nil
			}
			cursor = nextCursor
		}
	}
	tasks.Go(func() error {
		defer close(pages)
		return s.client.Watch(ctx, readPages, key)
	})
	tasks.Go(func() error {
		for pairs := range pages {
			if err := found(pairs); err != nil {
				return err
			}
		}
		return nil
	})
	return tasks.Wait()
}

// NewReads returns an empty queue on the keyspace's client.
func (s Keyspace) NewReads(ctx context.Context) *Reads { return newReads(ctx, s.client) }

// HasSameBoards reports whether no event and no command changed a board from the state earlier to s.
// It does not cover what changes with time alone: expiry and rolling windows.
func (s State) HasSameBoards(earlier State) bool {
	if s.GetText(journalSealed) != "" || earlier.GetText(journalSealed) != "" {
		return false // a commit is partly applied
	}
	return s.GetText(CommandApplied) == earlier.GetText(CommandApplied) &&
		maps.EqualFunc(s.Checkpoints, earlier.Checkpoints, func(a, b *Checkpoint) bool {
			return a.Command == b.Command && maps.Equal(a.Counts, b.Counts)
		})
}
