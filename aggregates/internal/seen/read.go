package seen

import (
	"context"
	"strconv"

	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/sketches"
)

// The values of MembershipResult.Answer.
const (
	AnswerNo       = "no"
	AnswerProbably = "probably"
	AnswerYes      = "yes"
)

// MembershipResult is the result of Seen.
type MembershipResult struct {
	query.Meta
	Member            string  `json:"member"`
	Answer            string  `json:"answer"` // no or probably; yes only when confirmed
	FalsePositiveRate float64 `json:"false_positive_rate"`
	Fill              float64 `json:"fill"` // the share of bits set; about 0.5 at capacity
	Additions         int64   `json:"additions"`
	Capacity          int64   `json:"capacity"`
}

// ReadMembership says whether a member was ever added: "no", or "probably".
// It then calls confirm, which may make the result exact.
func ReadMembership(
	ctx context.Context, source query.Source, q query.Query, confirm func(*schema.View, *MembershipResult) error,
) (*MembershipResult, error) {
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, result *MembershipResult) error {
		board, err := qc.SelectMemberBoard()
		if err != nil {
			return err
		}
		result.Approximate = true
		result.Member = q.Member
		result.Answer = AnswerNo
		result.Capacity = qc.Definition.Capacity
		filter, key := newFilter(qc.Definition), qc.GetKey(board, store.Cells)
		var filterUsage sketches.Usage
		readUsage(qc.Reads, key, &filterUsage)
		qc.Reads.Field(key, strconv.Itoa(filter.PageOf(column.HashName(q.Member))), func(encoded string) error {
			page, err := filter.Resume(&filterUsage).Open([]byte(encoded))
			if err == nil && page.TestString(q.Member) {
				result.Answer = AnswerProbably
			}
			return err
		})
		if err := qc.Reads.Fetch(); err != nil {
			return err
		}
		result.FalsePositiveRate = filter.Resume(&filterUsage).FalsePositiveRate(filterUsage)
		result.Fill = filter.Fill(filterUsage)
		result.Additions = filterUsage.Additions
		if warning := getCapacityWarning(qc.Definition, result.Additions); warning != "" {
			qc.AddNote("%s", warning)
		}
		return confirm(qc.Definition, result)
	})
}
