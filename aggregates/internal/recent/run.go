package recent

import (
	"cmp"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/tinylib/msgp/msgp"

	"github.com/tallyline/tallyline/internal/store"
)

// A sorted set takes as long over one event as over a run of them, so a large commit
// stores its events in runs. Runs have one length and never overlap, which keeps
// trimming and paging a matter of ranks. Late events are stored singly.
const (
	runLength         = 32
	maxRunBytes       = 128 << 10
	minEntriesForRuns = 128 // on one board in one commit
)

// compareNewestFirst orders entries as a reader gets them.
func compareNewestFirst(a, b store.Scored) int {
	if a.Score != b.Score {
		return cmp.Compare(b.Score, a.Score)
	}
	return cmp.Compare(b.Member, a.Member)
}

// countRuns returns the number of runs that hold entryCount entries.
func countRuns(entryCount int) int { return (entryCount + runLength - 1) / runLength }

// canStartRun reports whether the first of entries, which are newest first, make a run that overlaps no stored one.
func canStartRun(entries []store.Scored, newestInRuns store.Scored) bool {
	if len(entries) < runLength || compareNewestFirst(entries[runLength-1], newestInRuns) > 0 {
		return false
	}
	byteCount := 0
	for _, entry := range entries[:runLength] {
		byteCount += len(entry.Member)
	}
	return byteCount <= maxRunBytes
}

// encodeRun compresses entries that are newest first, because Lua spends as long on their bytes as the
// sorted set would on their number. A run has its first entry's score and prefix, and so sorts like it.
func encodeRun(entries []store.Scored, scratch *[]byte) store.Scored {
	plain := (*scratch)[:0]
	for _, entry := range entries {
		plain = msgp.AppendInt64(plain, entries[0].Score-entry.Score)
		plain = msgp.AppendString(plain, entry.Member)
	}
	*scratch = slices.Grow(plain, s2.MaxEncodedLen(len(plain)))
	//nolint:staticcheck // S2 is the stored format of a run
	compressed := s2.Encode((*scratch)[len(plain):cap(*scratch)], plain)
	return store.Scored{Member: entries[0].Member[:entryPrefixBytes] + string(compressed), Score: entries[0].Score}
}

func decodeRun(run store.Scored) ([]store.Scored, error) {
	rest, err := s2.Decode(nil, []byte(run.Member[min(entryPrefixBytes, len(run.Member)):]))
	if err != nil {
		return nil, err
	}
	entries := make([]store.Scored, runLength)
	for i := range entries {
		age, afterAge, ageErr := msgp.ReadInt64Bytes(rest)
		member, afterMember, memberErr := msgp.ReadStringBytes(afterAge)
		if err := cmp.Or(ageErr, memberErr); err != nil {
			return nil, err
		}
		entries[i] = store.Scored{Member: member, Score: run.Score - age}
		rest = afterMember
	}
	return entries, nil
}
