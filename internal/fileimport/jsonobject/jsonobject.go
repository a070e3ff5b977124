// Package jsonobject lists the members of a JSON object without decoding their values.
package jsonobject

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
)

// The worker accepts both, and takes the first of two members with one name.
var (
	allowDuplicateNames = jsontext.AllowDuplicateNames(true)
	allowInvalidUTF8    = jsontext.AllowInvalidUTF8(true)
)

// Member is a name and a value as they are written. Both are slices of the object.
type Member struct {
	Name       jsontext.Value // with its quotes
	NameOffset int            // in the object
	Value      jsontext.Value
}

// Parser reuses its memory from one object to the next. The zero value is ready to use.
type Parser struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	members []Member
}

// Parse returns the members of object, valid until the next call. It returns false unless object is one valid object.
func (p *Parser) Parse(object []byte) ([]Member, bool) {
	p.input = *bytes.NewBuffer(object) // the decoder reads a bytes.Buffer without copying it
	p.decoder.Reset(&p.input, allowDuplicateNames, allowInvalidUTF8)
	p.members = p.members[:0]
	if token, err := p.decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return nil, false
	}
	for p.decoder.PeekKind() == '"' {
		nameStart, nameEnd, nameErr := p.readValueBounds()
		valueStart, valueEnd, valueErr := p.readValueBounds()
		if nameErr != nil || valueErr != nil {
			return nil, false
		}
		p.members = append(p.members, Member{
			Name: object[nameStart:nameEnd], NameOffset: nameStart, Value: object[valueStart:valueEnd],
		})
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return nil, false
	}
	_, err := p.decoder.ReadToken()
	return p.members, errors.Is(err, io.EOF)
}

func (p *Parser) readValueBounds() (start, end int, err error) {
	value, err := p.decoder.ReadValue()
	end = int(p.decoder.InputOffset())
	return end - len(value), end, err
}

// Unquote returns the content of a JSON string that Parse returned. Invalid UTF-8 becomes U+FFFD.
func Unquote(quoted jsontext.Value) string {
	content, _ := jsontext.AppendUnquote(nil, quoted) // Parse has checked the syntax
	return string(content)
}
