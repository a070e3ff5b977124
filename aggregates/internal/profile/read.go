package profile

import (
	"context"
	"encoding/json"

	"github.com/tallyline/tallyline/aggregates/internal/query"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// Profile is the result of Profile.
type Profile struct {
	query.Meta
	Member string       `json:"member"`
	Fields query.Fields `json:"fields"`
}

// ReadProfile returns a member's latest value of each field.
func ReadProfile(ctx context.Context, source query.Source, q query.Query) (*Profile, error) {
	return query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, profile *Profile) error {
		board, err := qc.SelectMemberBoard()
		if err != nil {
			return err
		}
		fields := fetchFields(qc, board, []string{q.Member})
		if fields[0] == nil {
			return qc.NewNoMemberError()
		}
		profile.Member = q.Member
		profile.Fields = fields[0]
		return nil
	})
}

// ReadFields returns the fields of each of members, or nil for one with none. groups applies if the view has any.
func ReadFields(
	ctx context.Context, source query.Source, view string, groups, members []string,
) ([]query.Fields, error) {
	var fields []query.Fields
	q := query.Query{View: view}
	_, err := query.Execute(ctx, source, q, traits.Name, func(qc *query.Context, _ *query.Meta) error {
		group, err := qc.SelectJoinedGroup(groups)
		if err != nil {
			return err
		}
		fields = fetchFields(qc, store.Board{Period: schema.All, Group: group}, members)
		return nil
	})
	return fields, err
}

func fetchFields(qc *query.Context, board store.Board, members []string) []query.Fields {
	names, fields := qc.Definition.Fields, make([]query.Fields, len(members))
	getEntryName := func(i int) string { return formatEntryName(i%len(names), members[i/len(names)]) }
	key := qc.GetKey(board, store.Cells)
	qc.Reads.HashFields(key, len(members)*len(names), entryBytes, getEntryName, func(i int, encoded string) error {
		memberIndex := i / len(names)
		if fields[memberIndex] == nil {
			fields[memberIndex] = query.Fields{}
		}
		_, valueJSON, err := parseEntry(encoded)
		fields[memberIndex][names[i%len(names)]] = json.RawMessage(valueJSON)
		return err
	})
	_ = qc.Reads.Fetch() // query.Execute returns the error
	return fields
}
