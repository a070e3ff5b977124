package store

import (
	"context"
	"slices"
)

const (
	// maxRankedMembers is the most members that one script ranks; each costs a few lookups.
	maxRankedMembers = 250
	// maxDetailedRows is the most rows of one script if each costs a cell, which may be large, or a binary search.
	maxDetailedRows = 100
)

// RankedRow is one row of a board, as stored: a lower score is better.
type RankedRow struct {
	Scored
	Rank        int64
	BetterCount int64  // the members that are ranked strictly higher
	Cell        string // set with RankedBoard.WithCells
}

// RankedPage is some rows of a board, and the number of members on it.
type RankedPage struct {
	Total int64
	Rows  []RankedRow
}

// RankedBoard reads ranks from one board.
type RankedBoard struct {
	Keyspace  Keyspace
	Board     Board
	Ties      string
	TieLength int // the bytes of tiebreak keys at the start of each name
	WithCells bool
}

// ReadPage returns limit rows from offset.
func (b RankedBoard) ReadPage(ctx context.Context, offset, limit int) (RankedPage, error) {
	return b.readInChunks(ctx, offset, limit, "page")
}

// ReadRange returns limit rows from offset among those with scores from low to high.
func (b RankedBoard) ReadRange(ctx context.Context, low, high int64, offset, limit int) (RankedPage, error) {
	return b.readInChunks(ctx, offset, limit, "range", low, high)
}

// ReadAround returns limit rows centred on member, or none if it is not on the board.
func (b RankedBoard) ReadAround(ctx context.Context, member string, limit int) (RankedPage, error) {
	return b.runScript(ctx, "around", member, limit)
}

// ReadMembers returns the rows of those members that are on the board.
func (b RankedBoard) ReadMembers(ctx context.Context, members []string) (RankedPage, error) {
	var page RankedPage
	chunkLength := maxRankedMembers
	if b.WithCells || b.TieLength > 0 {
		chunkLength = maxDetailedRows
	}
	for chunk := range slices.Chunk(members, chunkLength) {
		args := []any{"members"}
		for _, member := range chunk {
			args = append(args, member)
		}
		part, err := b.runScript(ctx, args...)
		if err != nil {
			return page, err
		}
		page = RankedPage{Total: part.Total, Rows: append(page.Rows, part.Rows...)}
	}
	return page, nil
}

func (b RankedBoard) readInChunks(ctx context.Context, offset, limit int, mode ...any) (RankedPage, error) {
	var page RankedPage
	maxChunkLength := maxCommandWeight
	if b.WithCells {
		maxChunkLength = maxDetailedRows
	}
	for len(page.Rows) < limit {
		chunkLength := min(maxChunkLength, limit-len(page.Rows))
		part, err := b.runScript(ctx, append(mode, offset+len(page.Rows), chunkLength)...)
		if err != nil {
			return page, err
		}
		page = RankedPage{Total: part.Total, Rows: append(page.Rows, part.Rows...)}
		if len(part.Rows) < chunkLength {
			break
		}
	}
	return page, nil
}

func (b RankedBoard) runScript(ctx context.Context, args ...any) (RankedPage, error) {
	keys := []string{b.Keyspace.Key(b.Board, Ranks), b.Keyspace.Key(b.Board, Cells), b.Keyspace.Key(b.Board, Levels)}
	args = append([]any{b.Ties, b.TieLength, b.WithCells}, args...)
	reply, err := ranksScript.RunRO(ctx, b.Keyspace.client, keys, args...).Slice()
	if err != nil {
		return RankedPage{}, err
	}
	rowLength := 4
	if b.WithCells {
		rowLength++
	}
	page := RankedPage{Total: reply[0].(int64), Rows: make([]RankedRow, 0, len(reply)/rowLength)}
	for row := range slices.Chunk(reply[1:], rowLength) {
		score, err := parseScore(row[1])
		if err != nil {
			return page, err
		}
		member := Scored{Member: row[0].(string), Score: score}
		ranked := RankedRow{Scored: member, Rank: row[2].(int64), BetterCount: row[3].(int64)}
		if b.WithCells {
			ranked.Cell = row[4].(string)
		}
		page.Rows = append(page.Rows, ranked)
	}
	return page, nil
}

// Intersect counts the members that two sets share, and returns the first limit of them.
// The work is done in Redis a page at a time, and follows the size of firstKey.
func (s Keyspace) Intersect(
	ctx context.Context, firstKey, secondKey string, limit int,
) (count int64, members []string, err error) {
	members = []string{}
	for cursor := "-"; cursor != ""; {
		keys := []string{firstKey, secondKey}
		reply, err := intersectScript.RunRO(ctx, s.client, keys, cursor, maxCommandWeight, limit-len(members)).Slice()
		if err != nil {
			return 0, nil, err
		}
		cursor = reply[0].(string)
		count += reply[1].(int64)
		for _, member := range reply[2].([]any) {
			members = append(members, member.(string))
		}
	}
	return count, members, nil
}
