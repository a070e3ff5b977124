package scoreset

import (
	"slices"
	"strconv"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/internal/store"
)

// denseBatchLength is the members in one write batch. Each may also change two levels, at two writes each.
const denseBatchLength = 100

// level is a score and tiebreak keys that some member has.
type level struct {
	score int64
	tie   string
}

func (l level) formatName() string { return l.tie + strconv.FormatInt(l.score, 10) }

// writeDense also keeps the set of levels: a dense rank is a count of levels.
// A level changes in the same batch as the members that change it, so ranks are right during a large commit too.
func (s *state) writeDense(tx *store.Tx, keys *boardKeys, changes []column.Ranked) error {
	levelsKey, countsKey := s.scope.GetKey(keys.board, store.Levels), s.scope.GetKey(keys.board, store.LevelCounts)
	levelCounts := map[level]int64{}
	if !s.scope.IsEmpty(keys.board) {
		if err := s.fetchLevelCounts(tx, countsKey, changes, levelCounts); err != nil {
			return err
		}
	}
	deltas := map[level]int64{}
	for batch := range slices.Chunk(changes, denseBatchLength) {
		if len(changes) > denseBatchLength {
			tx.Writes.EndBatch()
		}
		for _, change := range batch {
			s.writeMember(tx, keys, change.Index)
			s.visitLevels(change.Index, func(changed level, delta int64) { deltas[changed] += delta })
		}
		for changed, delta := range deltas {
			writeLevel(tx.Writes, levelsKey, countsKey, changed, levelCounts[changed], levelCounts[changed]+delta)
			levelCounts[changed] += delta
		}
		clear(deltas)
	}
	tx.Writes.MarkBatchBoundary()
	return nil
}

func writeLevel(writes *store.Writes, levelsKey, countsKey string, changed level, oldCount, newCount int64) {
	name := changed.formatName()
	switch newCount {
	case oldCount:
	case 0:
		writes.ZRem(levelsKey, name)
		writes.HDel(countsKey, name)
	default:
		if oldCount == 0 {
			writes.ZAdd(levelsKey, changed.score, name)
		}
		writes.HSet(countsKey, name, strconv.FormatInt(newCount, 10))
	}
}

// visitLevels calls visit with the level that a cell leaves and -1, and with the level that it joins and +1.
func (s *state) visitLevels(cell uint32, visit func(changed level, delta int64)) {
	tieBefore, tieAfter := s.getTies(cell)
	if before := s.stored.get(cell); before.isVisible() {
		visit(level{score: ToRankScore(s.definition, before.value.Units), tie: tieBefore}, -1)
	}
	if after := s.scores.get(cell); after.isVisible() {
		visit(level{score: ToRankScore(s.definition, after.value.Units), tie: tieAfter}, +1)
	}
}

// fetchLevelCounts sets counts to the number of members at each level that changes affect.
func (s *state) fetchLevelCounts(tx *store.Tx, key string, changes []column.Ranked, counts map[level]int64) error {
	var levels []level
	for _, change := range changes {
		s.visitLevels(change.Index, func(changed level, _ int64) {
			if _, known := counts[changed]; !known {
				counts[changed] = 0
				levels = append(levels, changed)
			}
		})
	}
	getField := func(i int) string { return levels[i].formatName() }
	tx.Reads.HashFields(key, len(levels), 0, getField, func(i int, count string) (err error) {
		counts[levels[i]], err = strconv.ParseInt(count, 10, 64)
		return err
	})
	return tx.Reads.Fetch()
}
