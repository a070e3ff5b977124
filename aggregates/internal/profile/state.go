package profile

import (
	"strings"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/scoreset"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

type writer struct {
	fields []string
	slots  []event.Slot
}

// Prepare rejects an item if one of its fields could not be derived, or if it has none of them.
func (w *writer) Prepare(items []engine.Item) {
	for i := range items {
		it := &items[i]
		hasField := false
		for fieldIndex, slot := range w.slots {
			value := it.Event.Values[slot]
			hasField = hasField || !value.Missing()
			if value.Kind == event.Failed {
				_, err := value.Name()
				it.Reject(engine.RejectField(w.fields[fieldIndex], err))
			}
		}
		if !hasField {
			it.Reject(engine.MissingField)
		}
	}
}

func (w *writer) NewState(scope *engine.Scope) engine.State {
	return &state{slots: w.slots, scope: scope, entries: column.Table{Stride: uint32(len(w.slots))}}
}

// state is the latest value of each field that events have given each member.
type state struct {
	slots     []event.Slot
	scope     *engine.Scope
	entries   column.Table // the owner is a board's index times the number of fields, plus a field's index
	values    column.Column[fieldValue]
	jsonBytes int

	entriesByOwner column.Partition // set by Load
}

type fieldValue struct {
	stamp int64
	json  []byte // empty: the stored value is later
}

func (s *state) getOwner(board uint32, fieldIndex int) uint32 {
	return board*uint32(len(s.slots)) + uint32(fieldIndex)
}

func (s *state) getEntryName(fieldIndex int, entry uint32) string {
	return formatEntryName(fieldIndex, s.scope.Names.Get(s.entries.GetKey(entry).Name))
}

func (s *state) CountMembers() int {
	var members column.Table
	for entry := range uint32(s.entries.Len()) {
		key := s.entries.GetKey(entry)
		members.Find(column.Key{Owner: key.Owner / uint32(len(s.slots)), Name: key.Name})
	}
	return members.Len()
}

// Bytes counts the values twice, for their encoding.
func (s *state) Bytes() int {
	writeBytes := s.scope.Names.GetMeanLength() + scoreset.StampBytes + 8
	return s.entries.Bytes() + s.values.Bytes() + 2*s.jsonBytes + writeBytes*s.entries.Len()
}

func (s *state) Add(items []engine.Item) {
	for i := range items {
		it := &items[i]
		if it.Board == engine.NoBoard {
			continue
		}
		for fieldIndex, slot := range s.slots {
			if value := it.Event.Values[slot]; !value.Missing() {
				s.setValue(column.Key{Owner: s.getOwner(it.Board, fieldIndex), Name: it.Member}, it.Stamp, value)
			}
		}
	}
}

func (s *state) setValue(key column.Key, stamp int64, value event.Value) {
	entry := s.entries.Find(key)
	s.values.Extend(s.entries.Len())
	latest := s.values.At(entry)
	if len(latest.json) > 0 && stamp < latest.stamp {
		return
	}
	s.jsonBytes -= cap(latest.json)
	*latest = fieldValue{stamp: stamp, json: value.AppendJSON(latest.json[:0])}
	s.jsonBytes += cap(latest.json)
}

func (s *state) Load(tx *store.Tx) {
	s.entriesByOwner = s.entries.PartitionByOwner()
	for board := range s.scope.CountBoards() {
		if s.scope.IsEmpty(board) {
			continue
		}
		key := s.scope.GetKey(board, store.Cells)
		for fieldIndex := range s.slots {
			entries := s.entriesByOwner.GetIndexes(s.getOwner(board, fieldIndex))
			getName := func(i int) string { return s.getEntryName(fieldIndex, entries[i]) }
			tx.Reads.HashFields(key, len(entries), entryBytes, getName, func(i int, encoded string) error {
				stamp, _, err := parseEntry(encoded)
				if value := s.values.At(entries[i]); stamp > value.stamp {
					value.json = nil
				}
				return err
			})
		}
	}
}

func (s *state) Write(tx *store.Tx, board uint32) error {
	key := s.scope.GetKey(board, store.Cells)
	var encoded []byte
	for fieldIndex := range s.slots {
		for _, entry := range s.entriesByOwner.GetIndexes(s.getOwner(board, fieldIndex)) {
			if value := s.values.At(entry); len(value.json) > 0 {
				encoded = append(scoreset.AppendStamp(encoded[:0], value.stamp), value.json...)
				tx.Writes.HSet(key, s.getEntryName(fieldIndex, entry), string(encoded))
				tx.Writes.MarkBatchBoundary()
			}
		}
	}
	return nil
}

func (s *state) ApplyCommand(tx *store.Tx, task *engine.CommandTask) error {
	for _, cell := range task.Cells {
		key, member := s.scope.GetKey(cell.Owner, store.Cells), s.scope.Names.Get(cell.Name)
		getName := func(fieldIndex int) string { return formatEntryName(fieldIndex, member) }
		tx.Reads.HashFields(key, len(s.slots), entryBytes, getName, func(fieldIndex int, _ string) error {
			tx.Writes.HDel(key, getName(fieldIndex))
			tx.Writes.MarkBatchBoundary()
			task.MarkChanged(cell.Owner)
			return nil
		})
	}
	return tx.Reads.Fetch()
}

func (s *state) ScanMembers(reads *store.Reads, found func(board int, member string)) {
	reads.ScanFields(s.scope.ListKeys(store.Cells), func(board int, entryName string) {
		_, member, _ := strings.Cut(entryName, ":")
		found(board, member)
	})
}
