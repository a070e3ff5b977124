package identity

import (
	"slices"
	"strings"
)

// Index is a Matcher for many members. Each member has a positive ordinal, and a search returns the highest ordinal
// that matches, or 0. Its cost does not depend on the number of members. It is not safe for concurrent use.
type Index struct{ tables []*memberTable }

// memberTable holds the members that one list of fields identifies.
type memberTable struct {
	readers  []*fieldReader
	ordinals map[string]int  // by joinValues
	prefixes map[string]bool // the first values of each composite member, which bound a search
}

// joinValues separates values with a byte that UTF-8 text cannot contain.
func joinValues(values []string) string { return strings.Join(values, "\xff") }

// Add gives ordinal to whatever has values[i] in each fields[i]. Ordinals must not decrease.
func (x *Index) Add(fields []Field, values []string, ordinal int) error {
	table, err := x.getOrCreateTable(fields)
	if err != nil {
		return err
	}
	table.ordinals[joinValues(values)] = ordinal
	for length := 1; length < len(values); length++ {
		table.prefixes[joinValues(values[:length])] = true
	}
	return nil
}

func (x *Index) getOrCreateTable(fields []Field) (*memberTable, error) {
	for _, table := range x.tables {
		if slices.EqualFunc(table.readers, fields, func(r *fieldReader, field Field) bool { return r.field.Equal(field) }) {
			return table, nil
		}
	}
	table := &memberTable{ordinals: map[string]int{}, prefixes: map[string]bool{}}
	for _, field := range fields {
		reader, err := newFieldReader(field)
		if err != nil {
			return nil, err
		}
		table.readers = append(table.readers, reader)
	}
	x.tables = append(x.tables, table)
	return table, nil
}

// FindParts searches for a group or a composite member, which has parts[i] in fields[i].
func (x *Index) FindParts(fields, parts []string) (ordinal int) {
	for _, table := range x.tables {
		ordinal = max(ordinal, table.findOrdinal(nil, func(reader *fieldReader) []string {
			index := slices.Index(fields, reader.field.Name)
			if index < 0 || index >= len(parts) {
				return nil
			}
			return parts[index : index+1]
		}))
	}
	return ordinal
}

// FindRejected searches for the bytes of a rejected event, which may be malformed.
func (x *Index) FindRejected(raw string) (ordinal int) {
	for _, table := range x.tables {
		ordinal = max(ordinal, table.findOrdinal(nil, func(reader *fieldReader) []string {
			values, _ := reader.listRejectedValues(raw)
			if index := slices.Index(values, ""); index >= 0 && len(table.readers) > 1 {
				values[index] = MissingPart
			}
			return values
		}))
	}
	return ordinal
}

// findOrdinal tries each combination of the candidate values of the fields after those in prefix.
func (t *memberTable) findOrdinal(prefix []string, listCandidates func(*fieldReader) []string) (ordinal int) {
	if len(prefix) == len(t.readers) {
		return t.ordinals[joinValues(prefix)]
	}
	for _, value := range listCandidates(t.readers[len(prefix)]) {
		extended := append(slices.Clip(prefix), value)
		if len(extended) == len(t.readers) || t.prefixes[joinValues(extended)] {
			ordinal = max(ordinal, t.findOrdinal(extended, listCandidates))
		}
	}
	return ordinal
}
