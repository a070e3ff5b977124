package wholeboard

import (
	"context"
	"fmt"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	// MaxMergedBoards keeps a sum of scores, each of at most event.MaxUnits, within an int64.
	MaxMergedBoards = 1000
	// MaxMergedMembers bounds the memory of a merge.
	MaxMergedMembers = 2_000_000
	// prefetchedBoards is the number of boards that are read at once, so that Redis works while a reply is parsed.
	prefetchedBoards = 3
	// lookupLength is the number of names that are looked up together.
	lookupLength = 256
)

var errTooManyMembers = usage.Errorf(
	"the range has more than %d members: shorten it, or add a longer period to the view", MaxMergedMembers)

// mergedMember is the merge of a member's scores on the boards so far.
type mergedMember struct {
	score     scoreset.PlainScore
	cell      string // replaces score in a view with records
	lastBoard int    // the number, from 1, of the last board that was merged into it
}

// boardMerger merges boards in order of time. It takes each member of each board once.
type boardMerger struct {
	view        *engine.View
	codec       *scoreset.Codec
	names       *column.Dictionary
	members     []mergedMember // by index in names
	boardNumber int
	takenCount  int64 // of the current board's members
}

// Merge returns the rows that one board would have for all the events
// of boards, which are in order of time. The rows are in no order, and have no ranks.
func Merge(ctx context.Context, view *engine.View, boards []store.Board) ([]store.RankedRow, error) {
	merger := &boardMerger{view: view, codec: scoreset.NewCodec(view.Definition), names: column.NewDictionary()}
	merge := merger.mergeSortedSets
	if hasAllCells(view.Definition) {
		merge = merger.mergeCells
	}
	if err := merge(ctx, boards); err != nil {
		return nil, err
	}
	return merger.listRows()
}

func (m *boardMerger) startBoard() {
	m.boardNumber++
	m.takenCount = 0
}

// takeMember returns a member's merge, or nil if the current board has already provided the member.
func (m *boardMerger) takeMember(index uint32) *mergedMember {
	for int(index) >= len(m.members) {
		m.members = append(m.members, mergedMember{})
	}
	member := &m.members[index]
	if member.lastBoard == m.boardNumber {
		return nil
	}
	member.lastBoard = m.boardNumber
	m.takenCount++
	return member
}

func (m *boardMerger) checkMemberCount() error {
	memberCount := len(m.members) - 1 // without column.EmptyName
	if memberCount > MaxMergedMembers || m.names.Bytes() > column.MaxDictionaryBytes {
		return errTooManyMembers
	}
	return nil
}

// mergeScore merges a stored score into member. exactSums holds the sums of the board that have remainders.
func (m *boardMerger) mergeScore(
	member *mergedMember, name string, stored scoreset.PlainScore, exactSums map[string]event.Quantity,
) {
	if exact, hasRemainder := exactSums[name]; hasRemainder {
		stored.SetExactSum(exact)
	}
	member.score = m.codec.MergePlainScores(member.score, stored)
}

func (m *boardMerger) mergeCells(ctx context.Context, boards []store.Board) error {
	hasRecords := scoreset.HasRecords(m.view.Definition)
	for _, board := range boards {
		exactSums, err := fetchExactSums(ctx, m.view, board)
		if err != nil {
			return err
		}
		m.startBoard()
		err = scanCells(ctx, m.view, board, func(name, cell string) (err error) {
			member := m.takeMember(m.names.Intern(name))
			switch {
			case member == nil:
			case hasRecords && member.cell == "":
				member.cell = cell
			case hasRecords:
				member.cell, err = m.codec.MergeCells(member.cell, cell)
			default:
				var stored scoreset.PlainScore
				stored, err = scoreset.ParsePlainCell(cell)
				m.mergeScore(member, name, stored, exactSums)
			}
			if err != nil {
				return newCorruptCellError(m.view, board, name, err)
			}
			return m.checkMemberCount()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// fetchedBoard is a sorted set that was read by rank. If it changed meanwhile, rows may repeat or lack members.
type fetchedBoard struct {
	rows                     []store.Scored
	initialCount, finalCount int64
	exactSums                map[string]event.Quantity
	err                      error
}

func (m *boardMerger) mergeSortedSets(ctx context.Context, boards []store.Board) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var pending []chan fetchedBoard
	for index, board := range boards {
		for len(pending) < min(len(boards), index+prefetchedBoards) {
			next := boards[len(pending)]
			result := make(chan fetchedBoard, 1)
			go func() { result <- fetchBoard(ctx, m.view, next) }()
			pending = append(pending, result)
		}
		if err := m.mergeSortedSet(ctx, board, <-pending[index]); err != nil {
			return err
		}
	}
	return nil
}

// mergeSortedSet completes fetched with a scan, which is slower, unless it has as many different members as the board.
func (m *boardMerger) mergeSortedSet(ctx context.Context, board store.Board, fetched fetchedBoard) error {
	if fetched.err != nil {
		return fetched.err
	}
	mergeRows := func(rows []store.Scored) error { return m.mergeRows(rows, fetched.exactSums) }
	m.startBoard()
	if err := mergeRows(fetched.rows); err != nil {
		return err
	}
	if fetched.initialCount == fetched.finalCount && m.takenCount == fetched.finalCount {
		return nil
	}
	return m.view.Keyspace.ScanScores(ctx, m.view.Keyspace.Key(board, store.Ranks), mergeRows)
}

func (m *boardMerger) mergeRows(rows []store.Scored, exactSums map[string]event.Quantity) error {
	var names [lookupLength]string
	var indexes [lookupLength]uint32
	var hashes [lookupLength]uint64
	for block := range slices.Chunk(rows, lookupLength) {
		for i, row := range block {
			names[i] = row.Member
		}
		m.names.InternAll(names[:len(block)], indexes[:], hashes[:])
		for i, row := range block {
			member := m.takeMember(indexes[i])
			if member != nil {
				m.mergeScore(member, row.Member, m.codec.NewPlainScore(row.Score), exactSums)
			}
		}
		if err := m.checkMemberCount(); err != nil {
			return err
		}
	}
	return nil
}

func fetchBoard(ctx context.Context, view *engine.View, board store.Board) (fetched fetchedBoard) {
	reads := view.Keyspace.NewReads(ctx)
	key := view.Keyspace.Key(board, store.Ranks)
	var exactSumCount int64
	reads.FieldCount(view.Keyspace.Key(board, store.Remainders), func(count int64) { exactSumCount = count })
	fetched.initialCount = reads.FetchMemberCount(key)
	if fetched.initialCount > MaxMergedMembers {
		return fetchedBoard{err: errTooManyMembers}
	}
	fetched.rows = make([]store.Scored, 0, fetched.initialCount)
	reads.Range(key, 0, int(fetched.initialCount), false, func(row store.Scored) {
		fetched.rows = append(fetched.rows, row)
	})
	fetched.finalCount = reads.FetchMemberCount(key)
	fetched.err = reads.Fetch()
	if fetched.err == nil && exactSumCount > 0 {
		fetched.exactSums, fetched.err = fetchExactSums(ctx, view, board)
	}
	return fetched
}

func fetchExactSums(ctx context.Context, view *engine.View, board store.Board) (map[string]event.Quantity, error) {
	sums := map[string]event.Quantity{}
	key := view.Keyspace.Key(board, store.Remainders)
	err := view.Keyspace.ScanValues(ctx, key, false, func(member, encoded string) error {
		sum, err := scoreset.ParseExactSum(encoded)
		if err != nil {
			return fmt.Errorf("%w: key %q field %q: %w", store.ErrCorrupt, key, member, err)
		}
		sums[member] = sum
		return nil
	})
	return sums, err
}

func (m *boardMerger) listRows() ([]store.RankedRow, error) {
	rows := make([]store.RankedRow, 0, len(m.members))
	names := m.names.Snapshot()
	for index := range m.members { // column.EmptyName has no score, and so no rank
		member, name := &m.members[index], names.Get(uint32(index))
		row, isRanked := m.codec.ToPlainRow(name, member.score)
		if member.cell != "" {
			var err error
			row, isRanked, err = m.codec.ToRankedRow(name, member.cell)
			if err != nil {
				return nil, fmt.Errorf("%w: view %q: the cell of %q: %w", store.ErrCorrupt, m.view.Definition.Name, name, err)
			}
		}
		if !isRanked {
			continue
		}
		magnitude := max(row.Score, -row.Score)
		isClamped := magnitude == event.MaxUnits && member.cell != "" && m.codec.IsScoreClamped(member.cell)
		if magnitude > event.MaxUnits || isClamped {
			return nil, usage.Errorf("the score of %q over this range is too large to be exact: shorten the range", name)
		}
		rows = append(rows, row)
	}
	return rows, nil
}
