package presence

import (
	"slices"
	"strings"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	encodedDeviceBytes = 48
	// maxExpiredMembers is the most expired members that a commit removes from a board, beyond the number that it writes.
	maxExpiredMembers = 100_000
)

// deviceWriter is presence with `leave`. It keeps each device's latest event, leaves too,
// so that the order of arrival changes nothing. A member is online while any device is.
type deviceWriter struct {
	timing  timing
	leave   event.Matcher
	devices *engine.NameColumn // nil if the view has no device field
}

func newDeviceWriter(definition *schema.View, timing timing, columns *engine.Columns) (*deviceWriter, error) {
	leave, err := definition.Leave.Compile(columns.Layout())
	w := &deviceWriter{timing: timing, leave: leave}
	if definition.Device != "" {
		w.devices = columns.AddNames(definition.Device)
	}
	return w, err
}

func (w *deviceWriter) Prepare(items []engine.Item) {
	w.timing.setLastSeen(items)
	for i := range items {
		it := &items[i]
		it.Ends = w.leave.Match(it.Event)
		if w.devices == nil {
			continue
		}
		name, rejection := w.devices.GetIndex(it)
		it.Detail = name
		if rejection != nil && rejection != engine.MissingField {
			it.Reject(rejection)
		}
	}
}

func (w *deviceWriter) NewState(scope *engine.Scope) engine.State {
	return &deviceState{timing: w.timing, scope: scope, cells: scope.NewCellTable()}
}

// deviceState is the latest event of each device. A cell is one member on one board.
type deviceState struct {
	timing  timing
	scope   *engine.Scope
	cells   column.Table
	devices column.Table // the owner is a cell, and the name a device
	events  column.Column[deviceEvent]

	foundCells, foundDevices []uint32 // the results of findCells

	// Set by Load.
	cellsByBoard  column.Partition
	devicesByCell column.Partition
	stored        map[uint32][]device // by cell
	expiredCounts []int64             // by board

	writtenLastSeen []int64 // by cell; set by Write and ApplyCommand
}

func (s *deviceState) getMember(cell uint32) string {
	return s.scope.Names.Get(s.cells.GetKey(cell).Name)
}

func (s *deviceState) CountMembers() int { return s.cells.Len() }

func (s *deviceState) Bytes() int {
	nameBytes := s.scope.Names.GetMeanLength()
	cellCommitBytes := column.SortBytes + 3*(nameBytes+12) + 72
	deviceCommitBytes := 2 * (encodedDeviceBytes + nameBytes)
	return s.cells.Bytes() + s.devices.Bytes() + s.events.Bytes() +
		cellCommitBytes*s.cells.Len() + deviceCommitBytes*s.devices.Len()
}

func (s *deviceState) Add(items []engine.Item) {
	for i := range items {
		it := &items[i]
		if !isStorable(it) {
			continue
		}
		cell := s.cells.Find(column.Key{Owner: it.Board, Name: it.Member})
		index := s.devices.Find(column.Key{Owner: cell, Name: it.Detail})
		s.events.Extend(s.devices.Len())
		latest := s.events.At(index)
		*latest = latest.merge(deviceEvent{time: it.Time, stamp: it.Stamp, isLeave: it.Ends, isSet: true})
	}
}

func (s *deviceState) Load(tx *store.Tx) {
	s.cellsByBoard = s.cells.PartitionByOwner()
	s.devicesByCell = s.devices.PartitionByOwner()
	s.stored = map[uint32][]device{}
	s.writtenLastSeen = slices.Repeat([]int64{neverSeen}, s.cells.Len())
	s.expiredCounts = make([]int64, s.scope.CountBoards())
	maxExpiredScore := s.timing.getMaxOfflineScore(s.scope.Watermark)
	for board := range s.scope.CountBoards() {
		if s.scope.IsEmpty(board) {
			continue
		}
		touchedKey, cellsKey := s.scope.GetKey(board, store.Touched), s.scope.GetKey(board, store.Cells)
		tx.Reads.Count(touchedKey, store.Lowest, maxExpiredScore, func(count int64) { s.expiredCounts[board] = count })
		cells := s.cellsByBoard.GetIndexes(board)
		getMember := func(i int) string { return s.getMember(cells[i]) }
		tx.Reads.HashFields(cellsKey, len(cells), encodedDeviceBytes, getMember, func(i int, encoded string) (err error) {
			s.stored[cells[i]], err = parseDevices(encoded)
			return err
		})
	}
}

// listDevices returns a cell's devices in order of name, merged with the stored ones.
func (s *deviceState) listDevices(cell uint32) []device {
	indexes := s.devicesByCell.GetIndexes(cell)
	added := make([]device, len(indexes))
	for i, index := range indexes {
		added[i] = device{name: s.scope.Names.Get(s.devices.GetKey(index).Name), event: *s.events.At(index)}
	}
	slices.SortFunc(added, func(a, b device) int { return strings.Compare(a.name, b.name) })
	if len(s.stored[cell]) == 0 {
		return added
	}
	return mergeDevices(s.stored[cell], added)
}

// boardKeys is the keys of one board.
type boardKeys struct{ ranks, cells, touched string }

func (s *deviceState) getBoardKeys(board uint32) boardKeys {
	return boardKeys{
		ranks:   s.scope.GetKey(board, store.Ranks),
		cells:   s.scope.GetKey(board, store.Cells),
		touched: s.scope.GetKey(board, store.Touched),
	}
}

func (s *deviceState) Write(tx *store.Tx, board uint32) error {
	keys, cells := s.getBoardKeys(board), s.cellsByBoard.GetIndexes(board)
	order := make([]column.Ranked, len(cells))
	for i, cell := range cells {
		order[i] = column.Ranked{Score: calendar.MinTimestamp, Index: cell}
		for _, index := range s.devicesByCell.GetIndexes(cell) {
			order[i].Score = max(order[i].Score, s.timing.toLastSeen(s.events.At(index).time))
		}
	}
	column.SetNameTies(order, s.getMember)
	column.SortDescending(order)
	for _, element := range order {
		s.writeMember(tx.Writes, keys, element.Index)
	}
	return s.removeExpiredMembers(tx, board, keys)
}

func (s *deviceState) writeMember(writes *store.Writes, keys boardKeys, cell uint32) {
	maxExpiredScore := s.timing.getMaxOfflineScore(s.scope.Watermark)
	var lastTouched, lastOnline int64 = calendar.MinTimestamp, calendar.MinTimestamp
	var encoded []byte
	for _, d := range s.listDevices(cell) {
		lastSeen := s.timing.toLastSeen(d.event.time)
		lastTouched = max(lastTouched, lastSeen)
		if !d.event.isLeave {
			lastOnline = max(lastOnline, lastSeen)
		}
		if lastSeen > maxExpiredScore {
			encoded = appendDevice(encoded, d)
		}
	}
	s.writtenLastSeen[cell] = lastOnline
	member := s.getMember(cell)
	if lastOnline > maxExpiredScore {
		writes.ZAdd(keys.ranks, lastOnline, member)
	} else if len(s.stored[cell]) > 0 {
		writes.ZRem(keys.ranks, member)
	}
	writes.HSet(keys.cells, member, string(encoded))
	writes.ZAdd(keys.touched, lastTouched, member)
	writes.MarkBatchBoundary()
}

// removeExpiredMembers removes the members with no unexpired device, except those that the commit has written.
func (s *deviceState) removeExpiredMembers(tx *store.Tx, board uint32, keys boardKeys) error {
	if s.expiredCounts[board] == 0 {
		return nil
	}
	cells, expired := s.cellsByBoard.GetIndexes(board), map[string]bool{}
	limit := min(int(s.expiredCounts[board]), maxExpiredMembers+len(cells))
	tx.Reads.Range(keys.touched, 0, limit, false, func(member store.Scored) { expired[member.Member] = true })
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	for _, cell := range cells {
		delete(expired, s.getMember(cell))
	}
	for member := range expired {
		removeMember(tx.Writes, keys, member)
	}
	return nil
}

func removeMember(writes *store.Writes, keys boardKeys, member string) {
	writes.ZRem(keys.ranks, member)
	writes.ZRem(keys.touched, member)
	writes.HDel(keys.cells, member)
	writes.MarkBatchBoundary()
}

func (s *deviceState) ApplyCommand(tx *store.Tx, task *engine.CommandTask) error {
	for _, key := range task.Cells {
		s.cells.Find(key)
	}
	s.Load(tx)
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	for cell := range s.stored {
		board := s.cells.GetKey(cell).Owner
		removeMember(tx.Writes, s.getBoardKeys(board), s.getMember(cell))
		task.MarkChanged(board)
	}
	return nil
}

func (s *deviceState) ScanMembers(reads *store.Reads, found func(board int, member string)) {
	reads.ScanMembers(s.scope.ListKeys(store.Touched), found)
}
