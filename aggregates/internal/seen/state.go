package seen

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/sketches"
)

type writer struct{ filter sketches.PagedFilter }

func (writer) Prepare([]engine.Item) {}

func (w writer) NewState(scope *engine.Scope) engine.State {
	return &state{filter: w.filter, scope: scope}
}

// state is the members to add to each page of each board.
type state struct {
	filter  sketches.PagedFilter
	scope   *engine.Scope
	pages   column.Table // the owner is a board, and the name a page's number
	members column.Table // the owner is an index in pages

	// Set by Load.
	pagesByBoard  column.Partition
	membersByPage column.Partition // in order of arrival, which decides who counts as an addition
	storedPages   []string
	usages        []sketches.Usage // by board
}

func (s *state) CountMembers() int { return s.members.Len() }

// Bytes counts each page twice: as the commit reads it, and as it writes it.
func (s *state) Bytes() int {
	return s.pages.Bytes() + s.members.Bytes() + 2*s.filter.PageBytes()*s.pages.Len()
}

func (s *state) Add(items []engine.Item) {
	for i := range items {
		if it := &items[i]; it.Board != engine.NoBoard {
			page := s.pages.Find(column.Key{Owner: it.Board, Name: uint32(s.filter.PageOf(it.MemberHash))})
			s.members.Find(column.Key{Owner: page, Name: it.Member})
		}
	}
}

func (s *state) getPageField(page uint32) string { return strconv.Itoa(int(s.pages.GetKey(page).Name)) }

func (s *state) Load(tx *store.Tx) {
	s.pagesByBoard = s.pages.PartitionByOwner()
	s.membersByPage = s.members.PartitionByOwner()
	s.storedPages = make([]string, s.pages.Len())
	s.usages = make([]sketches.Usage, s.scope.CountBoards())
	for board := range s.scope.CountBoards() {
		if s.scope.IsEmpty(board) {
			continue
		}
		key, pages := s.scope.GetKey(board, store.Cells), s.pagesByBoard.GetIndexes(board)
		readUsage(tx.Reads, key, &s.usages[board])
		getField := func(i int) string { return s.getPageField(pages[i]) }
		tx.Reads.HashFields(key, len(pages), s.filter.PageBytes(), getField, func(i int, encoded string) error {
			s.storedPages[pages[i]] = encoded
			return nil
		})
	}
}

func (s *state) Write(tx *store.Tx, board uint32) error {
	key, usage := s.scope.GetKey(board, store.Cells), &s.usages[board]
	filter := s.filter.Resume(usage)
	var name []byte
	for _, index := range s.pagesByBoard.GetIndexes(board) {
		page, err := filter.Open([]byte(s.storedPages[index]))
		if err != nil {
			return fmt.Errorf("%w: key %q field %q: %w", store.ErrCorrupt, key, s.getPageField(index), err)
		}
		isChanged := usage.Add(page, func(add func([]byte)) {
			for _, member := range s.membersByPage.GetIndexes(index) {
				name = append(name[:0], s.scope.Names.Get(s.members.GetKey(member).Name)...)
				add(name)
			}
		})
		if isChanged {
			tx.Writes.HSet(key, s.getPageField(index), string(page.Encode()))
			tx.Writes.MarkBatchBoundary()
		}
	}
	encodedUsage, err := json.Marshal(usage)
	tx.Writes.HSet(key, usageField, string(encodedUsage))
	if usage.Additions > tx.State.GetNumber(store.MostAdditions) {
		tx.SetNumber(store.MostAdditions, usage.Additions)
	}
	return err
}
