package verbs

import "cmp"

// limitPeriods lowers the default limit on the periods in a range to maxPublicRows.
func limitPeriods(r *Request) error {
	if r.hasRange() {
		r.Limit = cmp.Or(r.Limit, maxPublicRows)
	}
	return nil
}
