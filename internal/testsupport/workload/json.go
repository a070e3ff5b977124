package workload

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"

	"github.com/tallyline/tallyline/internal/testsupport/testevent"
)

// Body returns the message as JSON Lines.
func (m Message) Body() []byte {
	body := make([]byte, 0, 128*len(m.Events))
	for i := range m.Events {
		body = AppendJSON(body, &m.Events[i], m.wide)
		body = append(body, '\n')
	}
	return body
}

// AppendJSON appends one event to dst. If wide is set, 2 KB that no view reads precede the event's fields.
func AppendJSON(dst []byte, e *testevent.Event, wide bool) []byte {
	if e.Defect == testevent.NotObject {
		return append(dst, "17"...)
	}
	dst = append(dst, '{')
	if wide {
		dst = fmt.Appendf(dst, paddingFormat, e.Time)
	}
	for _, field := range testevent.Fields {
		text := field.Text(e)
		switch {
		case e.Defect == testevent.EmptyID && field.Name == "id":
			text = ""
		case e.Defect == testevent.BadTime && field.Name == "time":
			text = "soon"
		case text == "":
			continue
		}
		dst = appendField(dst, field, text)
		dst = append(dst, ',')
	}
	if e.Defect == testevent.Truncated {
		return dst
	}
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, '}')
}

func appendField(dst []byte, field testevent.Field, text string) []byte {
	dst = append(dst, '"')
	dst = append(dst, field.Name...)
	dst = append(dst, `":`...)
	if field.Numeric && isJSONLiteral(text) {
		return append(dst, text...)
	}
	dst, _ = jsontext.AppendQuote(dst, text) // fails only on invalid UTF-8, which it replaces with U+FFFD
	return dst
}

// isJSONLiteral reports whether text is valid JSON. Positive integers, which are most values, skip the parser.
func isJSONLiteral(text string) bool {
	isPositiveInteger := text != "" && text[0] != '0' && strings.TrimLeft(text, "0123456789") == ""
	return isPositiveInteger || jsontext.Value(text).IsValid()
}

// paddingFormat resembles the context that analytics libraries send. Its nested keys repeat the names of the
// top-level fields, so a parser that searches for a key without tracking depth gets wrong values.
var paddingFormat = `"context":{"sent":%d,"app":{"name":"Sample \"Arena\"","version":"4.18.2","build":41820},` +
	`"agent":"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0 Safari/537.36",` +
	`"screen":{"width":2560,"height":1440,"density":1.5},"flags":[true,false,null,true]},"inventory":[` +
	strings.Repeat(`{"type":"item","user":"someone else","points":12.5,"tags":["rare","caf\u00e9","set-7"],`+
		`"stats":{"attack":17,"guard":4,"history":{"time":0,"owners":[101,202,303]}}},`, 10) + `{}],`
