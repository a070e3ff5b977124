package ledger

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/schema/event"
)

const second = int64(1e6)

// testLedger drives a Writer's id store with events that have no stream.
type testLedger struct {
	t           testing.TB
	client      *redis.Client
	options     Options
	settings    Settings
	memoryBytes int64
	writer      *Writer
}

func newTestLedger(t testing.TB, settings Settings, memoryBytes int64) *testLedger {
	client := testserver.Redis(t).Client()
	options := Options{Keyspace: store.New(client, "test").GetLedgerKeyspace(&store.Generation{}, "e"), WriterName: "w"}
	l := &testLedger{t: t, client: client, options: options, settings: settings, memoryBytes: memoryBytes}
	l.restart()
	return l
}

func (l *testLedger) restart() {
	l.writer = NewWriter(l.options, &store.Checkpoint{}, []Settings{l.settings}, l.memoryBytes)
}

func (l *testLedger) decideOutcomes(events []*event.Event, watermark int64) {
	require.NoError(l.t, l.writer.update(l.t.Context(), func(tx *store.Tx) error {
		return l.writer.ids.decideOutcomes(tx, events, &store.Checkpoint{Watermark: watermark})
	}))
}

func (l *testLedger) listKeys(pattern string) []string {
	keys, err := l.client.Keys(l.t.Context(), pattern).Result()
	require.NoError(l.t, err)
	return keys
}

func newMessage(now int64) *event.Message { return &event.Message{Stored: now * 1000} }

// newClusteredEvent returns an event whose id is in one of 4 partitions, so that few ids fill many buckets.
// Each two consecutive ids have the same hash in the index.
func newClusteredEvent(message *event.Message, id int, fingerprint uint64) *event.Event {
	hash := xxh3.HashString(strconv.Itoa(id / 2))
	return &event.Event{
		Message:     message,
		ID:          xxh3.Uint128{Lo: hash >> (partitionBits - 2), Hi: uint64(id) << 32},
		Fingerprint: fingerprint,
	}
}

// referenceLedger is the specification of the outcomes.
type referenceLedger struct {
	settings      Settings
	records       map[xxh3.Uint128]referenceRecord
	countByExpiry map[int64]int64
}

type referenceRecord struct {
	fingerprint uint64
	expiry      int64
}

func (r *referenceLedger) decideOutcome(e *event.Event) event.Outcome {
	now := e.Received()
	if stored := r.records[e.ID]; now < stored.expiry {
		return map[bool]event.Outcome{true: event.Replay, false: event.Conflict}[stored.fingerprint == e.Fingerprint]
	}
	var count int64
	for expiry, idCount := range r.countByExpiry {
		if now < expiry {
			count += idCount
		}
	}
	if count >= r.settings.IDCapacity {
		return event.Full
	}
	slice := r.settings.IDHorizon.Microseconds() / 4
	expiry := (now/slice+1)*slice + r.settings.IDHorizon.Microseconds()
	r.records[e.ID] = referenceRecord{e.Fingerprint, expiry}
	r.countByExpiry[expiry]++
	return event.Accepted
}

func TestOutcomesEqualTheReferenceThroughFlushesExpiryAndRestarts(t *testing.T) {
	for name, test := range map[string]struct{ memoryBytes, firstPosition int64 }{
		"no entry stays pending":       {memoryBytes: 0},
		"some entries are pending":     {memoryBytes: 64 << 10},
		"all entries are pending":      {memoryBytes: 64 << 20},
		"the page numbers wrap around": {memoryBytes: 64 << 10, firstPosition: (1<<32/chunkRecords - 2) * chunkRecords},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			settings := Settings{IDHorizon: 40 * time.Second, IDCapacity: 10_000}
			ledger := newTestLedger(t, settings, test.memoryBytes)
			require.NoError(t, ledger.options.Keyspace.Update(t.Context(), "w", func(tx *store.Tx) error {
				start := test.firstPosition
				log := idLog{FirstChunk: start / chunkRecords, Start: start, End: start}
				encoded, err := json.Marshal(idStoreState{Log: log})
				tx.SetText(store.IDLogState, string(encoded))
				return err
			}))
			reference := referenceLedger{settings, map[xxh3.Uint128]referenceRecord{}, map[int64]int64{}}
			random := rand.New(rand.NewPCG(1, 2))
			outcomeCounts := map[event.Outcome]int{}
			var now int64
			for commit := range 50 {
				var events []*event.Event
				var expected, actual []event.Outcome
				for range random.IntN(1500) + 8000*(commit%25/24) {
					now += random.Int64N(second / 150)
					id := random.IntN(40_000)
					if random.IntN(10) == 0 {
						id = commit*20 + random.IntN(20) // often repeats within the commit
					}
					e := newClusteredEvent(newMessage(now), id, random.Uint64N(2)<<47)
					events = append(events, e)
					expected = append(expected, reference.decideOutcome(e))
				}
				ledger.decideOutcomes(events, now)
				for _, e := range events {
					actual = append(actual, e.Outcome)
					outcomeCounts[e.Outcome]++
				}
				require.Equal(t, expected, actual, "commit %d", commit)
				if random.IntN(8) == 0 {
					ledger.restart()
				}
			}
			require.Len(t, outcomeCounts, 4)

			for range partitionCount / minCheckCount * 2 {
				ledger.decideOutcomes(nil, now+60*second)
			}
			require.Empty(t, ledger.listKeys("*id-log*"))
			require.Empty(t, ledger.listKeys("*id-index*"))
		})
	}
}

func TestBucketsAndMemoryStayBoundedAndFiltersReturnAfterARestart(t *testing.T) {
	const memoryBytes = 1 << 20
	ledger := newTestLedger(t, Settings{IDHorizon: time.Hour}, memoryBytes)
	message := newMessage(second)
	for commit := range 20 {
		var events []*event.Event
		for i := range 5000 {
			e := newClusteredEvent(message, commit*5000+i, 0)
			e.ID.Lo = xxh3.HashString(strconv.Itoa(commit*5000+i)) >> (partitionBits - 2)
			events = append(events, e)
		}
		ledger.decideOutcomes(events, 0)
		index := ledger.writer.ids.index
		allocatedBytes := 0
		for i := range index.partitions {
			allocatedBytes += index.partitions[i].filter.Bytes() + entryBytes*cap(index.partitions[i].pending)
		}
		require.Less(t, allocatedBytes, memoryBytes)
	}
	ledger.memoryBytes = 512 << 20
	ledger.restart()
	ledger.decideOutcomes(nil, 0)
	require.False(t, ledger.writer.ids.index.partitions[3].hasFilter(), "one small commit read the whole index")
	for range 4 {
		ledger.decideOutcomes(nil, 0)
	}
	require.True(t, ledger.writer.ids.index.partitions[3].hasFilter())
	state, err := ledger.options.Keyspace.ReadState(t.Context())
	require.NoError(t, err)
	require.Greater(t, state.GetNumber(store.FilterCoverage), int64(0.99e6))

	buckets := ledger.listKeys("*id-index*")
	require.NotEmpty(t, buckets)
	for _, key := range buckets {
		require.Less(t, ledger.client.StrLen(t.Context(), key).Val(), int64(bucketReadBytes*5/4), key)
	}
}

func TestIDsOfFormat1StayKnownUntilTheyExpire(t *testing.T) {
	const segmentCount, idsPerSegment, bucketCount = 12, 500, 65
	settings := Settings{IDHorizon: 120 * time.Second, IDCapacity: segmentCount * idsPerSegment}
	ledger := newTestLedger(t, settings, 64<<10)
	require.NoError(t, ledger.options.Keyspace.Update(t.Context(), "old", func(tx *store.Tx) error {
		var segments []map[string]int64
		for s := range int64(segmentCount) {
			closes := (s/3 + 1) * 30 * second
			segments = append(segments,
				map[string]int64{"id": s, "closes": closes, "capacity": 65536, "count": idsPerSegment})
			for i := range idsPerSegment {
				var log idLog
				log.appendRecord(newRecord(newClusteredEvent(nil, int(s)*idsPerSegment+i, 7)))
				tx.Writes.Append(tx.Keyspace.IDs(s, i%bucketCount), string(log.unwritten))
			}
			tx.Writes.EndBatch()
		}
		encoded, err := json.Marshal(map[string]any{"segments": segments, "next_id": segmentCount, "now": 100 * second})
		tx.SetText(store.LedgerSegments, string(encoded))
		return err
	}))
	for range 4 { // a conversion is resumed within a segment, and between two
		require.NoError(t, ledger.options.Keyspace.Update(t.Context(), "w", func(tx *store.Tx) error {
			require.NoError(t, ledger.writer.refreshIDStore(tx))
			return ledger.writer.ids.convertBuckets(tx)
		}))
		ledger.restart()
	}
	countOutcomes := func(now int64, fingerprint uint64) map[event.Outcome]int {
		var events []*event.Event
		for id := range segmentCount*idsPerSegment + 1 {
			events = append(events, newClusteredEvent(newMessage(now), id, fingerprint))
		}
		ledger.decideOutcomes(events, now)
		counts := map[event.Outcome]int{}
		for _, e := range events {
			counts[e.Outcome]++
		}
		return counts
	}
	require.Equal(t, map[event.Outcome]int{event.Replay: 6000, event.Full: 1}, countOutcomes(150*second-1, 7))
	require.Empty(t, ledger.listKeys("*:ids:*"))
	require.Equal(t, map[event.Outcome]int{event.Accepted: 1500, event.Conflict: 4500, event.Full: 1},
		countOutcomes(150*second, 8))

	state, err := ledger.options.Keyspace.ReadState(t.Context())
	require.NoError(t, err)
	require.False(t, json.Valid([]byte(state.GetText(store.LedgerSegments))), "a worker of format 1 must fail")
}

func TestFiltersExcludeTheEstimatedShareOfNewIDs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	newRecords := func(count int) []record {
		records := make([]record, count)
		for i := range records {
			records[i].id.low = random.Uint64() >> partitionBits
		}
		return records
	}
	const idCount, probeCount = 100_000, 2000
	for _, bitsPerID := range []int{2, 4, 8, 16} {
		index := &idIndex{}
		p := &index.partitions[0]
		for _, r := range newRecords(idCount) {
			p.pending = append(p.pending, newEntry(r.id, 0))
		}
		p.buildFilter(nil, idCount*bitsPerID/8)
		require.LessOrEqual(t, p.filter.Bytes(), idCount*bitsPerID/8)
		actual := float64(len(index.filterRecords(newRecords(probeCount)))) / probeCount
		expected := p.filter.EstimateFalsePositiveRate(p.filterKeyCount)
		require.InDelta(t, expected, actual, 0.005+expected/5, "%d bits for each id", bitsPerID)
	}
}

// BenchmarkNewIDs uses the id store's share of memory: 128MB. Set the number of ids with -benchtime 50000000x.
func BenchmarkNewIDs(b *testing.B) {
	ledger := newTestLedger(b, Settings{IDHorizon: 24 * time.Hour}, 128<<20/5)
	message, random := newMessage(second), rand.New(rand.NewPCG(1, 2))
	events := make([]*event.Event, 30_000)
	for i := range events {
		events[i] = &event.Event{Message: message}
	}
	b.ResetTimer()
	for remaining := b.N; remaining > 0; remaining -= len(events) {
		for _, e := range events {
			e.ID = xxh3.Uint128{Lo: random.Uint64(), Hi: random.Uint64()}
		}
		ledger.decideOutcomes(events[:min(remaining, len(events))], 0)
	}
	info := ledger.client.InfoMap(b.Context(), "cpu", "memory")
	perID := func(section, name string) float64 {
		value, err := strconv.ParseFloat(info.Item(section, name), 64)
		require.NoError(b, err)
		return value / float64(b.N)
	}
	b.ReportMetric(1e9*(perID("CPU", "used_cpu_user")+perID("CPU", "used_cpu_sys")), "redis-ns/op")
	b.ReportMetric(perID("Memory", "used_memory"), "redis-B/op")
}
