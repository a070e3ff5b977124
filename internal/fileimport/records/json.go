package records

import (
	"bytes"
	"encoding/json"
	"regexp"

	"github.com/tallyline/tallyline/internal/fileimport/jsonobject"
)

// documentStart matches the start of JSON that is not one event to a line.
var documentStart = regexp.MustCompile("^\\s*(?:```\\w*\\s*)?(?:" +
	`\[\s*(?:[{\]]|$)|\[[ \t]*\n[ \t]|` + // an array
	`\{[ \t]*\n\s*"|\{[^\n]*[,{\[][ \t]*\n[ \t]+")`) // an object on several lines

// findArrayOfObjects returns the name of the event's first member that is an array of objects, or "".
func findArrayOfObjects(event []byte) string {
	members, _ := new(jsonobject.Parser).Parse(event)
	for _, member := range members {
		if member.Value.Kind() == '[' && bytes.TrimSpace(member.Value[1:])[0] == '{' {
			return jsonobject.Unquote(member.Name)
		}
	}
	return ""
}

func (f *File) readJSON(input *lineReader, yield func([]byte) error) error {
	renamer := newKeyRenamer(f)
	emit := func(event []byte) error {
		// A line that is malformed anyway is for the worker to reject.
		if err := input.checkEncoding(event); err != nil && json.Valid(event) {
			return err
		}
		event = renamer.renameKeys(event)
		if len(event) > f.options.MaxBytes {
			return newTooLargeError(input.line, f.options.MaxBytes)
		}
		return yield(event)
	}
	if documentStart.Match(peekHead(input)) {
		return (&documentSplitter{input: input, emit: emit}).splitAll()
	}
	for {
		line, err := input.readContentLine()
		if err != nil {
			return ignoreEOF(err)
		}
		if err := emit(line); err != nil {
			return err
		}
	}
}
