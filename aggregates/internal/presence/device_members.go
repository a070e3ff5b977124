package presence

import (
	"slices"
	"strings"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
)

// This file makes deviceState a memberState.

func (s *deviceState) findCells(items []engine.Item) (cells, devices []uint32) {
	s.foundCells = s.foundCells[:0]
	s.foundDevices = s.foundDevices[:0]
	for i := range items {
		if it := &items[i]; isStorable(it) {
			cell := s.cells.Find(column.Key{Owner: it.Board, Name: it.Member})
			s.foundCells = append(s.foundCells, cell)
			s.foundDevices = append(s.foundDevices, s.devices.Find(column.Key{Owner: cell, Name: it.Detail}))
		}
	}
	return s.foundCells, s.foundDevices
}

func (s *deviceState) listCells(board uint32) []uint32 { return s.cellsByBoard.GetIndexes(board) }

func (s *deviceState) getStoredLastSeen(cell uint32) int64 {
	lastSeen := int64(neverSeen)
	for _, d := range s.stored[cell] {
		lastSeen = max(lastSeen, s.timing.getLastSeen(d.event))
	}
	return lastSeen
}

func (s *deviceState) getWrittenLastSeen(cell uint32) int64 { return s.writtenLastSeen[cell] }

func (s *deviceState) newReplayer() replayer {
	return &deviceReplayer{state: s, events: make([]deviceEvent, s.devices.Len())}
}

// getLastSeen returns the last-seen time that a device whose latest event is e gives its member.
func (t timing) getLastSeen(e deviceEvent) int64 {
	if e.isLeave || !e.isSet {
		return neverSeen
	}
	return t.toLastSeen(e.time)
}

type deviceReplayer struct {
	state     *deviceState
	events    []deviceEvent // the latest of each device in the accumulator
	lastSeens []int64       // of the current member's devices, in ascending order, after one neverSeen
}

func (r *deviceReplayer) start(cell uint32) {
	stored := r.state.stored[cell]
	r.lastSeens = append(r.lastSeens[:0], neverSeen)
	for _, d := range stored {
		if !d.event.isLeave {
			r.lastSeens = append(r.lastSeens, r.state.timing.getLastSeen(d.event))
		}
	}
	slices.Sort(r.lastSeens)
	compareName := func(d device, name string) int { return strings.Compare(d.name, name) }
	for _, index := range r.state.devicesByCell.GetIndexes(cell) {
		name := r.state.scope.Names.Get(r.state.devices.GetKey(index).Name)
		if position, isStored := slices.BinarySearchFunc(stored, name, compareName); isStored {
			r.events[index] = stored[position].event
		}
	}
}

// apply edits lastSeens at the end of a run of equal values, so that many devices with one last-seen time are cheap.
func (r *deviceReplayer) apply(e *timedEvent) int64 {
	latest := &r.events[e.device]
	before := r.state.timing.getLastSeen(*latest)
	*latest = latest.merge(e.event)
	after := r.state.timing.getLastSeen(*latest)
	if before != after && before != neverSeen {
		end, _ := slices.BinarySearch(r.lastSeens, before+1)
		r.lastSeens = slices.Delete(r.lastSeens, end-1, end)
	}
	if before != after && after != neverSeen {
		end, _ := slices.BinarySearch(r.lastSeens, after+1)
		r.lastSeens = slices.Insert(r.lastSeens, end, after)
	}
	return r.lastSeens[len(r.lastSeens)-1]
}
