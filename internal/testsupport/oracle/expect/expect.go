// Package expect compares the reader's results with expected values. Each error names the first difference.
package expect

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/aggregates"
)

// Equal returns an error that starts with label, unless actual equals expected.
func Equal[T comparable](label string, actual, expected T) error {
	if actual != expected {
		return fmt.Errorf("%s: got %+v, expected %+v", label, actual, expected)
	}
	return nil
}

// Rows returns an error that names the first row in which actual differs from expected.
func Rows[T comparable](actual, expected []T) error {
	for i := range min(len(actual), len(expected)) {
		if actual[i] != expected[i] {
			label := fmt.Sprintf("row %d of %d (%d expected)", i+1, len(actual), len(expected))
			return Equal(label, actual[i], expected[i])
		}
	}
	switch {
	case len(actual) > len(expected):
		return fmt.Errorf("%d rows too many, the first %+v", len(actual)-len(expected), actual[len(expected)])
	case len(actual) < len(expected):
		return fmt.Errorf("%d rows are missing, the first %+v", len(expected)-len(actual), expected[len(actual)])
	}
	return nil
}

// NoMember returns an error unless readErr is ErrNoMember.
func NoMember(member string, readErr error) error {
	if !errors.Is(readErr, aggregates.ErrNoMember) {
		return errors.Join(fmt.Errorf("%q should be absent", member), readErr)
	}
	return nil
}

// ReadFunc is a read method of the reader.
type ReadFunc[Result any] = func(context.Context, aggregates.Query) (Result, error)

// ReadAllPages returns the rows of every page of a result.
func ReadAllPages[Result, Row any](
	ctx context.Context, read ReadFunc[Result], query aggregates.Query, getRows func(Result) []Row,
) ([]Row, error) {
	var rows []Row
	query.Limit = aggregates.MaxLimit
	for {
		result, err := read(ctx, query)
		if err != nil {
			return nil, err
		}
		rows = append(rows, getRows(result)...)
		query.Offset += query.Limit
		if len(rows) < query.Offset {
			return rows, nil
		}
	}
}

// AllPages compares the rows of every page, and the total that each page states, with expected.
func AllPages[Result any, Row comparable](
	ctx context.Context, read ReadFunc[Result], query aggregates.Query,
	expected []Row, getPage func(Result) (total int64, rows []Row),
) error {
	var totalErr error
	actual, err := ReadAllPages(ctx, read, query, func(result Result) []Row {
		total, rows := getPage(result)
		if totalErr == nil {
			totalErr = Equal("total", total, int64(len(expected)))
		}
		return rows
	})
	if err != nil {
		return err
	}
	if err := Rows(actual, expected); err != nil {
		return err
	}
	return totalErr
}

// EachMember calls check concurrently for at most maxLookups members, or for all if maxLookups is 0.
func EachMember[T any](
	ctx context.Context, maxLookups int, query aggregates.Query,
	members map[string]T, check func(aggregates.Query, T) error,
) error {
	lookups, lookupCtx := errgroup.WithContext(ctx)
	lookups.SetLimit(8)
	lookupCount := 0
	for member, expected := range members {
		if (maxLookups > 0 && lookupCount == maxLookups) || lookupCtx.Err() != nil {
			break
		}
		lookupCount++
		memberQuery := query
		memberQuery.Member = member
		lookups.Go(func() error {
			if err := check(memberQuery, expected); err != nil {
				return fmt.Errorf("member %q: %w", member, err)
			}
			return nil
		})
	}
	return errors.Join(lookups.Wait(), ctx.Err())
}
