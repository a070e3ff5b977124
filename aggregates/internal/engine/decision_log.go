package engine

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tallyline/tallyline/internal/receipt"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema/event"
)

// A view with max_total keeps its decision on an event for at least as long as the ledger
// knows the event's id, so that a replay gets the answer of the first attempt.
// Any other view keeps only the rejections that the event's content does not explain.
//
// Decisions fill one table after another, and a table expires whole. A table is a set
// of Redis strings, selected by the id, so a commit of any size is a few appends.
const (
	decisionsPerTable = 1 << 18
	bucketsPerTable   = 1 << 10

	// A record is a part of the id's hash, the reason, and the total or, without max_total, the arrival time.
	decisionIDBytes     = 12
	decisionRecordBytes = decisionIDBytes + 1 + 8
	// maxGroupsFlag is added to the reason OverSize if the limit was max_groups.
	maxGroupsFlag = 0x80
)

// LimitDecision is a view's answer to a submitted event.
type LimitDecision = receipt.LimitDecision

// newRejectedDecision returns the decision that a view's list of rejected events records.
func newRejectedDecision(rejected RejectedEvent) *LimitDecision {
	decision := &LimitDecision{Reason: rejected.Reason}
	if rejected.Reason == OverSize.String() {
		decision.Limit = getLimitName(rejected.Detail == tooManyGroups.Cause.Error())
	}
	return decision
}

func getLimitName(isMaxGroups bool) string {
	if isMaxGroups {
		return "max_groups"
	}
	return "max_members"
}

// decisionLog is the decisions that one commit adds.
type decisionLog struct{ decisions []pendingDecision }

type pendingDecision struct {
	id       [decisionIDBytes]byte
	bucket   uint16
	code     byte
	value    int64
	received int64
}

// pendingDecisionBytes is the size of a pendingDecision, and of its record in the commit.
const pendingDecisionBytes = 32 + 2*decisionRecordBytes

func locateDecision(e *event.Event) (id [decisionIDBytes]byte, bucket int) {
	hash := e.ID.Bytes()
	return [decisionIDBytes]byte(hash[:]), int(binary.BigEndian.Uint32(hash[decisionIDBytes:]) % bucketsPerTable)
}

// add keeps the decision on an item whose event has an id, if the view needs it.
func (l *decisionLog) add(view *View, it *Item, reason Reason) {
	decision := pendingDecision{code: byte(reason), value: it.Total, received: it.Received}
	if view.Cap == nil {
		if reason != Late && reason != OverSize && reason != Overflow && reason != Retracted {
			return
		}
		decision.value = it.Received
	}
	if it.Rejection == tooManyGroups {
		decision.code |= maxGroupsFlag
	}
	id, bucket := locateDecision(it.Event)
	decision.id = id
	decision.bucket = uint16(bucket)
	if it.Event.Element > 0 && len(l.decisions) > 0 {
		// An event has one decision: that on its first rejected item, or else that on its last item.
		if last := &l.decisions[len(l.decisions)-1]; last.id == id && last.received == it.Received {
			if last.code == byte(Applied) {
				*last = decision
			}
			return
		}
	}
	l.decisions = append(l.decisions, decision)
}

func (l *decisionLog) bytes() int { return pendingDecisionBytes * len(l.decisions) }

func (l *decisionLog) write(tx *store.Tx) {
	if len(l.decisions) == 0 {
		return
	}
	count := tx.State.GetNumber(store.DecisionCount) // since the generation began, which determines the table in use
	for rest := l.decisions; len(rest) > 0; {
		length := min(len(rest), int(decisionsPerTable-count%decisionsPerTable))
		writeDecisions(tx, count/decisionsPerTable, rest[:length])
		rest = rest[length:]
		count += int64(length)
	}
	tx.SetNumber(store.DecisionCount, count)
}

func writeDecisions(tx *store.Tx, table int64, decisions []pendingDecision) {
	buckets := map[uint16][]byte{}
	for _, decision := range decisions {
		records := buckets[decision.bucket]
		records = append(records, decision.id[:]...)
		records = append(records, decision.code)
		buckets[decision.bucket] = binary.BigEndian.AppendUint64(records, uint64(decision.value))
	}
	lastArrival := decisions[len(decisions)-1].received
	tx.Writes.ZRaise(tx.Keyspace.DecisionTables(), lastArrival, strconv.FormatInt(table, 10))
	for bucket, records := range buckets {
		tx.Writes.Append(tx.Keyspace.Decisions(table, int(bucket)), string(records))
		tx.Writes.MarkBatchBoundary()
	}
}

func (l *decisionLog) deleteExpired(tx *store.Tx, view *View, watermark int64) {
	if tx.State.GetNumber(store.DecisionCount) == 0 {
		return
	}
	events := view.Generation.Events
	lastArrival := watermark - events.IDHorizon.Microseconds() - events.HorizonSlice()
	limit := 2 + maxExpiredPerCommit/bucketsPerTable + len(l.decisions)/decisionsPerTable
	for _, table := range view.fetchDecisionTables(tx.Reads, lastArrival, limit) {
		for bucket := range bucketsPerTable {
			tx.Writes.Unlink(tx.Keyspace.Decisions(table, bucket))
			tx.Writes.MarkBatchBoundary()
		}
		tx.Writes.ZRem(tx.Keyspace.DecisionTables(), strconv.FormatInt(table, 10))
	}
}

// fetchDecisionTables returns the numbers of up to limit tables with no decision after lastArrival, oldest first.
func (v *View) fetchDecisionTables(reads *store.Reads, lastArrival int64, limit int) []int64 {
	var numbers []int64
	for _, table := range reads.FetchBetween(v.Keyspace.DecisionTables(), store.Lowest, lastArrival, limit) {
		number, err := strconv.ParseInt(table.Member, 10, 64)
		reads.Fail(err)
		numbers = append(numbers, number)
	}
	slices.Sort(numbers)
	return numbers
}

// CheckContent returns the view's rejection of an accepted event if the event's content alone decides that, or else
// nil. It replaces the batch and the dictionary of the aggregator's Columns.
func (a *Aggregator) CheckContent(e *event.Event) *LimitDecision {
	for _, it := range a.selectItemsOf(e) {
		if it.Rejection != nil {
			return &LimitDecision{Reason: it.Rejection.Reason.String()}
		}
	}
	return nil
}

// ReadLimitDecisions fetches what the view decided on events that state has passed, or on the first attempts of those
// that are replays. An event with no stored decision gets nil. Under max_total that means that Redis has lost data.
func (a *Aggregator) ReadLimitDecisions(
	reads *store.Reads, state store.State, events []*event.Event,
) ([]*LimitDecision, error) {
	decisions := make([]*LimitDecision, len(events))
	for i, e := range events {
		if !a.Accepts(e) {
			decisions[i] = &LimitDecision{Reason: "filtered"}
		} else if !e.HasID {
			decisions[i] = &LimitDecision{Reason: Missing.String()}
		}
	}
	// Nearly every decision is in the newest table, so the others are listed only if one is not.
	newest := (state.GetNumber(store.DecisionCount) - 1) / decisionsPerTable
	if a.view.searchDecisionTable(reads, newest, events, decisions) {
		return decisions, reads.Fetch()
	}
	for _, table := range slices.Backward(a.view.fetchDecisionTables(reads, store.Highest, math.MaxInt)) {
		if table < newest && a.view.searchDecisionTable(reads, table, events, decisions) {
			break
		}
	}
	return decisions, reads.Fetch()
}

// searchDecisionTable fills in the decisions that are nil, and reports whether the search is over.
func (v *View) searchDecisionTable(
	reads *store.Reads, table int64, events []*event.Event, decisions []*LimitDecision,
) bool {
	const bucketBytes = decisionRecordBytes * decisionsPerTable / bucketsPerTable
	for i, e := range events {
		if decisions[i] != nil {
			continue
		}
		id, bucket := locateDecision(e)
		reads.Bytes(v.Keyspace.Decisions(table, bucket), bucketBytes, func(records []byte) (err error) {
			decisions[i], err = v.findDecision(records, id[:], e.Received())
			return err
		})
	}
	return reads.Fetch() != nil || !slices.Contains(decisions, nil)
}

// findDecision returns the last record of id, because an id may be used again after the horizon.
func (v *View) findDecision(records, id []byte, received int64) (*LimitDecision, error) {
	for offset := len(records) - decisionRecordBytes; offset >= 0; offset -= decisionRecordBytes {
		rest, found := bytes.CutPrefix(records[offset:], id)
		if !found {
			continue
		}
		reason, value := Reason(rest[0]&^maxGroupsFlag), int64(binary.BigEndian.Uint64(rest[1:]))
		if reason >= reasonCount {
			return nil, fmt.Errorf("%w: expected a reason below %d, got %d", store.ErrCorrupt, reasonCount, reason)
		}
		decision := &LimitDecision{Applied: reason == Applied}
		if !decision.Applied {
			decision.Reason = reason.String()
		}
		if reason == OverSize {
			decision.Limit = getLimitName(rest[0]&maxGroupsFlag != 0)
		}
		switch maxTotal := v.Cap; {
		case maxTotal == nil && value < received-v.Generation.Events.IDHorizon.Microseconds():
			return nil, nil // the id may have been used again since, and applied
		case maxTotal != nil && value != NoTotal:
			decision.Total = new(v.ToDecimal(value))
			decision.Remaining = new(v.ToDecimal(*maxTotal - value))
		}
		return decision, nil
	}
	return nil, nil
}
