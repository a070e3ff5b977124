package aggregates

import (
	"context"

	"github.com/tallyline/tallyline/aggregates/internal/query"
)

type (
	// PeriodList is the result of Periods.
	PeriodList = query.PeriodList
	// PeriodInfo is one row of a PeriodList.
	PeriodInfo = query.PeriodInfo
)

// Periods lists the boundaries of a view's periods: those that cover a range, or Limit of them up to the one at At.
func (r *Reader) Periods(ctx context.Context, q Query) (*PeriodList, error) {
	return query.ReadPeriods(ctx, r.source, q)
}
