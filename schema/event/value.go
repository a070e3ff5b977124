package event

import (
	"errors"
	"fmt"

	"github.com/go-faster/jx"
)

// ValueKind is the JSON type of a field.
type ValueKind uint8

// The kinds of value. Their numbers are stored with a view's filters.
const (
	Absent ValueKind = iota // or null
	Text
	Number
	Bool
	Nested // an object or an array
	Failed // a derived field that could not be computed, or an unusable header; Text is the cause
	// LossyText is text in which U+FFFD replaced an unpaired surrogate. It is not
	// usable as a name, because different inputs would become equal.
	LossyText
)

// Value is one field of an event. Text shares the message's memory: it is a
// string's content, or else the value's JSON.
type Value struct {
	Text string    `json:"text,omitempty"`
	Kind ValueKind `json:"kind"`
}

// ErrMissing means that a field is absent, null or empty.
var ErrMissing = errors.New("is absent, null or empty")

var (
	errNested    = errors.New("is an object or an array, not text")
	errLossyText = errors.New(`has an unpaired surrogate such as \ud83d, which is not a Unicode character`)
	errLongName  = fmt.Errorf("is longer than %d bytes", MaxMemberBytes)
)

// Missing reports whether the field is absent, null or empty.
func (v Value) Missing() bool { return v.Text == "" }

func (v Value) isText() bool { return v.Kind == Text || v.Kind == LossyText }

func (v Value) isList() bool { return v.Kind == Nested && v.Text[0] == '[' }

// scalar reports whether the value is non-empty text, a number or a boolean.
func (v Value) scalar() bool { return !v.Missing() && v.Kind != Nested && v.Kind != Failed }

// canonical makes 42, 42.0 and "42" the same text.
func (v Value) canonical() string {
	if v.Kind == Number {
		return canonicalNumber(v.Text)
	}
	return v.Text
}

// unusable returns the error for a value that is not a scalar.
func (v Value) unusable() error {
	switch v.Kind {
	case Nested:
		return errNested
	case Failed:
		return errors.New(v.Text)
	default:
		return ErrMissing
	}
}

// Name returns the value as the name of a member, a group or a device.
func (v Value) Name() (string, error) {
	if !v.scalar() {
		return "", v.unusable()
	}
	if v.Kind == LossyText {
		return "", errLossyText
	}
	name := v.canonical()
	if len(name) > MaxMemberBytes {
		return "", errLongName
	}
	return name, nil
}

// Units returns the value as a whole number of 10^-decimals.
func (v Value) Units(decimals int) (int64, error) {
	if !v.scalar() {
		return 0, v.unusable()
	}
	return ParseUnits(v.Text, decimals)
}

// AppendJSON appends the value as JSON.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.Kind {
	case Absent, Failed:
		return append(dst, "null"...)
	case Text, LossyText:
		w := jx.Writer{Buf: dst}
		w.Str(v.Text)
		return w.Buf
	default:
		return append(dst, v.Text...)
	}
}
