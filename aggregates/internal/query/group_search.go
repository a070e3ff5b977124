package query

import (
	"math"
	"strings"
)

// searchGroups returns the number of groups that have data and contain text in any letter case,
// and a page of their names in order. It reads the name of every group.
func (qc *Context) searchGroups(text string, offset, limit int) (total int64, names []string) {
	names = []string{}
	if len(qc.Definition.By) == 0 {
		return 0, names
	}
	folded := foldCase(text)
	expired := qc.View.FetchExpiredGroups(qc.Reads, qc.Now, math.MaxInt)
	var matches []string
	qc.Reads.ScanMembers([]string{qc.View.Keyspace.Groups()}, func(_ int, group string) {
		if _, isExpired := expired[group]; !isExpired && strings.Contains(foldCase(group), folded) {
			matches = append(matches, group)
		}
	})
	matches = SortUnique(matches)
	return int64(len(matches)), append(names, GetPage(matches, offset, limit)...)
}

// foldCase goes through upper case, so that letters with two lower-case forms, such as σ and ς, become equal.
func foldCase(text string) string { return strings.ToLower(strings.ToUpper(text)) }
