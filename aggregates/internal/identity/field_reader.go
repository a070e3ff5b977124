package identity

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/tallyline/tallyline/schema/event"
)

// fieldReader reads one field of stored events. It is not safe for concurrent use.
type fieldReader struct {
	field  Field
	inputs []string
	// listNames returns the field's value, or its value in each item of a list, with "" for a missing one.
	listNames func(raw string) []string
	// pattern finds the field, and captures a string value, in the text of a malformed event.
	pattern *regexp.Regexp
}

func newFieldReader(field Field) (*fieldReader, error) {
	quotedName := regexp.QuoteMeta(string(event.Value{Kind: event.Text, Text: field.Name}.AppendJSON(nil)))
	pattern, err := regexp.Compile(quotedName + `\s*:\s*("(?:[^"\\]|\\.)*")`)
	if err != nil {
		return nil, err
	}
	reader := &fieldReader{field: field, inputs: field.ListInputs(), pattern: pattern}
	if field.ForEach != "" {
		reader.listNames, err = field.newItemReader()
		return reader, err
	}
	read, err := field.NewReader()
	reader.listNames = func(raw string) []string { return []string{GetName(read("", raw))} }
	return reader, err
}

// listRejectedValues returns the values that the field may have in a rejected event, with "" for a missing one.
// isComplete is false if the event is malformed or truncated, and the field may have another value.
func (r *fieldReader) listRejectedValues(raw string) (values []string, isComplete bool) {
	if slices.ContainsFunc(r.inputs, event.IsMessageField) { // a rejected event is stored without its message
		return nil, false
	}
	names := r.listNames(raw)
	if slices.ContainsFunc(names, func(name string) bool { return name != "" }) || json.Valid([]byte(raw)) {
		return names, true
	}
	if r.field.Derive != nil {
		return nil, false
	}
	for _, match := range r.pattern.FindAllStringSubmatch(raw, -1) {
		var value string
		if json.Unmarshal([]byte(match[1]), &value) == nil {
			values = append(values, value)
		}
	}
	return values, false
}
