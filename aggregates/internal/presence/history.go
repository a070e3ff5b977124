package presence

import (
	"fmt"

	"github.com/tinylib/msgp/msgp"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// stepRecord is one group's history in one step. A step with no transition has no record.
type stepRecord struct {
	start      int64
	startCount int64 // of the members online before the step's first transition
	endCount   int64 // after its last one so far
	peak       int64
	peakOffset int64 // from start to the first time of the peak
	lastOffset int64 // from start to the last transition
	// weightedDelta is the sum over the transitions of their offset from start, negated for one to online.
	// The member-microseconds from start to a time after the last transition are that length × endCount plus this.
	weightedDelta int64
}

func (r *stepRecord) listFields() [7]*int64 {
	return [...]*int64{&r.start, &r.startCount, &r.endCount, &r.peak, &r.peakOffset, &r.lastOffset, &r.weightedDelta}
}

func (r *stepRecord) encode() string {
	var encoded []byte
	for _, field := range r.listFields() {
		encoded = msgp.AppendInt64(encoded, *field)
	}
	return string(encoded)
}

func parseStepRecord(key, encoded string) (record stepRecord, err error) {
	rest := []byte(encoded)
	for _, field := range record.listFields() {
		*field, rest, err = msgp.ReadInt64Bytes(rest)
		if err != nil {
			return record, fmt.Errorf("%w: key %q: %w", store.ErrCorrupt, key, err)
		}
	}
	return record, nil
}

func (r *stepRecord) add(transition *Transition) {
	offset := transition.Time - r.start
	r.lastOffset = offset
	if !transition.IsOnline {
		r.endCount--
		r.weightedDelta += offset
		if offset == 0 && transition.Cause == CauseTTL { // the member was never online in this step
			r.peak = r.endCount
		}
		return
	}
	r.endCount++
	r.weightedDelta -= offset
	if r.endCount > r.peak {
		r.peak = r.endCount
		r.peakOffset = offset
	}
}

// findStep returns the step of length that contains timestamp. length divides 24 hours, and steps start at midnight.
func findStep(cal calendar.Calendar, length, timestamp int64) calendar.Window {
	day := cal.FindWindow(schema.Day, timestamp)
	if length == maxStepMicros {
		return day
	}
	start := day.Start + calendar.RoundDown(timestamp-day.Start, length)
	return calendar.Window{Period: schema.Minute, Start: start, End: min(start+length, day.End)}
}

// maxStepMicros is the length of a step that is a calendar day.
const maxStepMicros = 24 * 3600 * calendar.MicrosPerSecond

// historyWriter is the listener that stores each group's records.
type historyWriter struct{ view *engine.View }

func (w historyWriter) getKey(group string) string {
	return w.view.Keyspace.Key(getBoard(group), store.History)
}

func (w historyWriter) writeTransitions(tx *store.Tx, groups []*groupChange, through int64) error {
	history := w.view.Definition.History
	keptFrom := findStep(w.view.Calendar, history.Step.Microseconds(), through-history.Keep.Microseconds()).Start
	if keptFrom > tx.State.GetNumber(store.HistoryFrom) {
		tx.SetNumber(store.HistoryFrom, keptFrom)
	}
	lastRecords := make([]string, len(groups))
	for i, group := range groups {
		if len(group.transitions) > 0 {
			tx.Reads.Range(w.getKey(group.name), 0, 1, true, func(last store.Scored) { lastRecords[i] = last.Member })
		}
	}
	err := tx.Reads.Fetch()
	for i, group := range groups {
		if err == nil && len(group.transitions) > 0 {
			err = w.writeGroup(tx.Writes, group, lastRecords[i], keptFrom)
		}
	}
	return err
}

// writeGroup adds a group's transitions to its records, of which storedLast is the latest, or "".
func (w historyWriter) writeGroup(writes *store.Writes, group *groupChange, storedLast string, keptFrom int64) error {
	key, length := w.getKey(group.name), w.view.Definition.History.Step.Microseconds()
	var last stepRecord
	if storedLast != "" {
		var err error
		last, err = parseStepRecord(key, storedLast)
		if err != nil {
			return err
		}
	}
	count, addedCount := group.startCount, int64(0)
	var step calendar.Window
	for rest := group.transitions; len(rest) > 0; {
		step = findStep(w.view.Calendar, length, rest[0].Time)
		record := stepRecord{start: step.Start, startCount: count, endCount: count, peak: count}
		isStored := storedLast != "" && last.start == step.Start
		if isStored {
			record = last
		} else {
			addedCount++
		}
		for ; len(rest) > 0 && rest[0].Time < step.End; rest = rest[1:] {
			record.add(&rest[0])
		}
		count = record.endCount
		if encoded := record.encode(); encoded != storedLast {
			if isStored {
				writes.ZRem(key, storedLast)
			}
			writes.ZAdd(key, step.Start, encoded)
			writes.MarkBatchBoundary()
		}
	}
	if storedLast != "" || addedCount > 1 {
		// The latest record stays, for the count since. Removing twice as many lets a shortened keep take effect.
		writes.Trim(key, min(keptFrom, step.Start)-1, 2*addedCount)
	}
	return nil
}
