// Package wholeboard reads every member of leaderboard boards while they are
// written: one board in order of rank, or several merged. Each Redis command is short.
package wholeboard

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/extsort"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

const (
	// sortBufferBytes is the memory of each of the two sorters of Sort.
	sortBufferBytes = 4 << 20
	// rankPageLength is the number of rows in one round trip of a read by rank.
	rankPageLength = 3000
)

// hasAllCells reports whether every member of a view has a cell, which then holds more than its sorted set does.
func hasAllCells(definition *schema.View) bool {
	return scoreset.HasRecords(definition) || scoreset.IsStamped(definition.Combine, definition.Ties)
}

// Sort returns a sorter that holds each ranked member of a board once, whatever is written meanwhile. A record has
// the score and the name of the member in the sorted set, and its cell if HasDetails. The caller must close the sorter.
func Sort(ctx context.Context, view *engine.View, board store.Board) (*extsort.Sorter, error) {
	if !scoreset.HasDetails(view.Definition) && !board.Period.IsRolling() {
		sorter := extsort.New(sortBufferBytes)
		isUnchanged, err := readUnchangedBoard(ctx, view, board, sorter)
		if err == nil && isUnchanged {
			return sorter, nil
		}
		sorter.Close()
		if err != nil {
			return nil, err
		}
	}
	sorter := extsort.New(sortBufferBytes)
	if err := scanChangingBoard(ctx, view, board, sorter); err != nil {
		sorter.Close()
		return nil, err
	}
	return sorter, nil
}

// readUnchangedBoard reads a board by rank, which costs Redis less than half of what a scan does.
// A write would move members across the pages, so it returns false as soon as the view has changed.
func readUnchangedBoard(
	ctx context.Context, view *engine.View, board store.Board, sorter *extsort.Sorter,
) (bool, error) {
	reads := view.Keyspace.NewReads(ctx)
	key := view.Keyspace.Key(board, store.Ranks)
	var initial store.State
	reads.State(view.Keyspace, func(state store.State) { initial = state })
	for offset := 0; ; offset += rankPageLength {
		var rowCount int
		var isUnchanged bool
		reads.Range(key, offset, rankPageLength, false, func(row store.Scored) {
			rowCount++
			reads.Fail(sorter.Add(extsort.Record{Key: row.Score, Name: row.Member}))
		})
		reads.State(view.Keyspace, func(state store.State) { isUnchanged = state.HasSameBoards(initial) })
		if err := reads.Fetch(); err != nil || !isUnchanged || rowCount < rankPageLength {
			return isUnchanged, err
		}
	}
}

// scanChangingBoard scans a key in which a member's name is constant. A scan may return a member twice,
// with two scores, so the members are first sorted by the hash of their names, which makes repeats adjacent.
func scanChangingBoard(ctx context.Context, view *engine.View, board store.Board, byRank *extsort.Sorter) error {
	byMember := extsort.New(sortBufferBytes)
	defer byMember.Close()
	err := scanMembers(ctx, view, board, func(member, value string) error {
		return byMember.Add(extsort.Record{Key: int64(xxh3.HashString(member)), Name: member, Value: value})
	})
	if err != nil {
		return err
	}
	codec := scoreset.NewCodec(view.Definition)
	previousMember := "" // no member has an empty name
	for record, err := range byMember.Sorted() {
		if err != nil {
			return err
		}
		if record.Name == previousMember {
			continue
		}
		previousMember = record.Name
		row, isRanked, err := decodeScanned(codec, view.Definition, record.Name, record.Value)
		if err != nil {
			return newCorruptCellError(view, board, record.Name, err)
		}
		if !isRanked {
			continue
		}
		if err := byRank.Add(extsort.Record{Key: row.Score, Name: row.Member, Value: row.Cell}); err != nil {
			return err
		}
	}
	return nil
}

// scanMembers calls found with each member's cell or, unless hasAllCells, with the 8 bytes of its rank score.
func scanMembers(
	ctx context.Context, view *engine.View, board store.Board, found func(member, value string) error,
) error {
	if hasAllCells(view.Definition) {
		return scanCells(ctx, view, board, found)
	}
	return view.Keyspace.ScanScores(ctx, view.Keyspace.Key(board, store.Ranks), func(page []store.Scored) error {
		for _, row := range page {
			score := binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(row.Score))
			if err := found(row.Member, string(score)); err != nil {
				return err
			}
		}
		return nil
	})
}

func scanCells(ctx context.Context, view *engine.View, board store.Board, found func(member, cell string) error) error {
	definition := view.Definition
	hasLargeCells := definition.Fields != nil || definition.Overall != "" || board.Period.IsRolling()
	return view.Keyspace.ScanValues(ctx, view.Keyspace.Key(board, store.Cells), hasLargeCells, found)
}

// decodeScanned returns the row of a value from scanMembers, without a rank, and whether the member has a rank.
func decodeScanned(
	codec *scoreset.Codec, definition *schema.View, member, value string,
) (row store.RankedRow, isRanked bool, err error) {
	switch {
	case scoreset.HasRecords(definition):
		return codec.ToRankedRow(member, value)
	case hasAllCells(definition):
		stored, err := scoreset.ParsePlainCell(value)
		row, isRanked = codec.ToPlainRow(member, stored)
		return row, isRanked, err
	default:
		row.Scored = store.Scored{Member: member, Score: int64(binary.BigEndian.Uint64([]byte(value)))}
		return row, true, nil
	}
}

func newCorruptCellError(view *engine.View, board store.Board, member string, cause error) error {
	return fmt.Errorf("%w: key %q field %q: %w", store.ErrCorrupt, view.Keyspace.Key(board, store.Cells), member, cause)
}
