package set

import (
	"context"
	"time"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
)

const maxCohorts = 400

// Cohort is the members first seen in one period. Returned[0] counts those seen again in the next period.
type Cohort struct {
	Start    time.Time `json:"start"`
	End      time.Time `json:"end"`
	Label    string    `json:"label"`
	Size     int64     `json:"size"`
	Returned []int64   `json:"returned"`
}

// Retention is the result of Retention.
type Retention struct {
	query.Meta
	Cohorts  []Cohort `json:"cohorts"`
	Complete bool     `json:"complete"`
}

// ReadRetention groups a set's members by the period in which they are first seen
// within a range, and counts how many of each cohort come back in each later period.
func ReadRetention(ctx context.Context, source query.Source, q query.Query) (*Retention, error) {
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, retention *Retention) error {
		windows, err := selectCohortWindows(qc)
		if err != nil {
			return err
		}
		retention.Group, err = qc.SelectGroup(q.Groups)
		if err != nil {
			return err
		}
		retention.Complete = true
		cursors := make([]memberCursor, len(windows))
		for i, window := range windows {
			cursors[i].key = openBoard(qc, qc.GetVisibleBoard(window, retention.Group), &retention.Complete)
			retention.Cohorts = append(retention.Cohorts, Cohort{
				Start:    qc.View.Calendar.ToTime(window.Start),
				End:      qc.View.Calendar.ToTime(window.End),
				Label:    qc.View.Calendar.FormatLabel(window),
				Returned: make([]int64, len(windows)-i-1),
			})
		}
		return countCohorts(qc.Reads, cursors, retention.Cohorts)
	})
}

func selectCohortWindows(qc *query.Context) ([]calendar.Window, error) {
	requested, err := qc.SelectPeriodAndRange()
	if err != nil {
		return nil, err
	}
	qc.Meta.Period = requested.Period.String()
	windows, ok := qc.View.Calendar.ListWindows(qc.WidenRange(requested), maxCohorts)
	if !ok {
		return nil, usage.Errorf("the range has more than %d %ss: shorten it, or use a longer period",
			maxCohorts, requested.Period)
	}
	return windows, nil
}

// memberCursor reads one board in order of name, a page at a time.
type memberCursor struct {
	key        string
	unread     []string // of the last page
	lastMember string
	isLastPage bool
}

// readPage queues a read of the next page, if the last one is used up.
func (c *memberCursor) readPage(reads *store.Reads) {
	if len(c.unread) > 0 || c.isLastPage {
		return
	}
	reads.NamesAfter(c.key, c.lastMember, func(members []string, isLast bool) {
		c.unread = members
		c.isLastPage = isLast
		if len(members) > 0 {
			c.lastMember = members[len(members)-1]
		}
	})
}

// countCohorts merges the boards by name. It reads each member of each board once, and holds one page of each.
func countCohorts(reads *store.Reads, cursors []memberCursor, cohorts []Cohort) error {
	cohortIndexes := map[string]int{}
	for {
		for i := range cursors {
			cursors[i].readPage(reads)
		}
		if err := reads.Fetch(); err != nil {
			return err
		}
		// Every board has been read up to bound. No member has an empty name, so "" means to the end.
		bound := ""
		for _, cursor := range cursors {
			if !cursor.isLastPage && (bound == "" || cursor.lastMember < bound) {
				bound = cursor.lastMember
			}
		}
		for i := range cursors {
			unread := cursors[i].unread
			for ; len(unread) > 0 && (bound == "" || unread[0] <= bound); unread = unread[1:] {
				if first, wasSeen := cohortIndexes[unread[0]]; wasSeen {
					cohorts[first].Returned[i-first-1]++
				} else {
					cohortIndexes[unread[0]] = i
					cohorts[i].Size++
				}
			}
			cursors[i].unread = unread
		}
		if bound == "" {
			return nil
		}
		clear(cohortIndexes)
	}
}
