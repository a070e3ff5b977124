package query

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
)

const (
	defaultGroupLimit  = 1000
	maxGroupsInMessage = 20
)

// GroupList is the result of Groups.
type GroupList struct {
	Meta
	Total  int64    `json:"total"`
	Groups []string `json:"groups"`
}

// ReadGroups lists a view's groups that have data, or those of them that contain the query's Search.
func ReadGroups(ctx context.Context, source Source, q Query) (*GroupList, error) {
	return Execute(ctx, source, q, AnyKind, func(qc *Context, list *GroupList) error {
		if q.Search != "" {
			list.Total, list.Groups = qc.searchGroups(q.Search, q.Offset, qc.GetLimit(defaultGroupLimit))
		} else {
			list.Total, list.Groups = qc.FetchGroups(q.Offset, qc.GetLimit(defaultGroupLimit))
		}
		return nil
	})
}

// FetchGroups returns the number of groups that have data, and a page of their names.
func (qc *Context) FetchGroups(offset, limit int) (total int64, names []string) {
	names = []string{}
	if len(qc.Definition.By) == 0 {
		return 0, names
	}
	key := qc.View.Keyspace.Groups()
	expiredCount := len(qc.View.FetchExpiredGroups(qc.Reads, qc.Now, math.MaxInt))
	qc.Reads.Range(key, expiredCount+offset, limit, false, func(group store.Scored) {
		names = append(names, group.Member)
	})
	total = qc.Reads.FetchMemberCount(key) - int64(expiredCount)
	slices.Sort(names)
	return total, names
}

// SelectGroup returns the one element of groups, or "" in a view without groups and for an overall board.
// If the view has no such group, the result gets a note.
func (qc *Context) SelectGroup(groups []string) (string, error) {
	switch isGrouped := len(qc.Definition.By) > 0; {
	case !isGrouped && len(groups) > 0:
		return "", usage.Errorf("%s has no groups", qc.Definition.Name)
	case !isGrouped, len(groups) == 0 && qc.Definition.Overall != "":
		return "", nil
	case len(groups) != 1 || groups[0] == "":
		return "", qc.newGroupRequiredError()
	}
	group := groups[0]
	if qc.unconfirmedGroups == nil {
		qc.unconfirmedGroups = map[string]bool{}
	}
	qc.unconfirmedGroups[group] = true
	qc.Reads.Score(qc.View.Keyspace.Groups(), group, func(int64) { delete(qc.unconfirmedGroups, group) })
	return group, nil
}

// SelectJoinedGroup is SelectGroup for a second view in a query, which need not have groups.
func (qc *Context) SelectJoinedGroup(groups []string) (string, error) {
	if len(qc.Definition.By) == 0 {
		return "", nil
	}
	return qc.SelectGroup(groups)
}

func (qc *Context) newGroupRequiredError() error {
	total, names := qc.FetchGroups(0, maxGroupsInMessage)
	for i, name := range names {
		names[i] = strconv.Quote(name)
	}
	if unlistedCount := total - int64(len(names)); unlistedCount > 0 {
		names = append(names, fmt.Sprintf("and %d more", unlistedCount))
	} else if total == 0 {
		names = append(names, "it has none yet")
	}
	return usage.Errorf("%s is grouped by %s, so name one group with --group: %s",
		qc.Definition.Name, strings.Join(qc.Definition.By, ", "), strings.Join(names, ", "))
}
