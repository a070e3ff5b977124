package event

import (
	"encoding/json/jsontext"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/go-faster/jx"
)

// A message's data is immutable, so events share it as strings instead of copying it.
func asString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
func asBytes(text string) []byte  { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// forEachMember calls read with parser positioned at each value of the next
// object or array. The key of an array element is its index.
func forEachMember(parser *jx.Decoder, read func(parser *jx.Decoder, key []byte) error) error {
	if parser.Next() != jx.Array {
		return parser.ObjBytes(read)
	}
	index := -1
	return parser.Arr(func(parser *jx.Decoder) error {
		index++
		parser.Next() // skips whitespace, which Raw would include
		return read(parser, asBytes(strconv.Itoa(index)))
	})
}

// forEachValue calls visit with each member of the object or array in raw, up to the first syntax error.
func forEachValue(raw string, visit func(key string, value Value)) {
	_ = forEachMember(jx.DecodeBytes(asBytes(raw)), func(parser *jx.Decoder, key []byte) error {
		token, err := parser.Raw()
		if err == nil {
			visit(asString(key), parseValue(asString(token)))
		}
		return err
	})
}

// parseValue converts one valid JSON value.
func parseValue(raw string) Value {
	switch raw[0] {
	case '"':
		if strings.IndexByte(raw, '\\') >= 0 {
			return unescapeString(raw)
		}
		return Value{Kind: Text, Text: raw[1 : len(raw)-1]}
	case '{', '[':
		return Value{Kind: Nested, Text: raw}
	case 't', 'f':
		return Value{Kind: Bool, Text: raw}
	case 'n':
		return Value{}
	default:
		return Value{Kind: Number, Text: raw}
	}
}

// unescapeString converts a valid JSON string that contains escape sequences.
func unescapeString(raw string) Value {
	content, _ := jx.DecodeBytes(asBytes(raw)).StrAppend(make([]byte, 0, len(raw)))
	text := asString(content)
	// jx replaces an unpaired surrogate with U+FFFD, and jsontext reports it.
	if strings.Contains(text, string(utf8.RuneError)) && !jsontext.Value(raw).IsValid() {
		return Value{Kind: LossyText, Text: text}
	}
	return Value{Kind: Text, Text: text}
}

// Lookup returns the field at a dotted path in a JSON object. It reads raw up to the first syntax error.
func Lookup(raw, path string) Value {
	scanner := objectScanner{root: &pathNode{slot: noSlot}, values: make([]Value, 1)}
	scanner.root.insert(path, 0)
	_ = scanner.scanObject(raw)
	return scanner.values[0]
}
