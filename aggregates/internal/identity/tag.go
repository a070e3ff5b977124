package identity

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"
)

// A tag stands for a field's value in a stored event that lacks the field. It is
// 4 bytes of the hash of the field's definition, and then 8 bytes of the hash of the value.
const (
	fieldHashBytes = 4
	// TagBytes is the length of a tag.
	TagBytes = fieldHashBytes + 8
)

// Tagger makes the tags of one field.
type Tagger struct{ fieldHash uint64 }

// NewTagger returns the field's tagger.
func (f Field) NewTagger() Tagger { return Tagger{fieldHash: xxh3.Hash(f.encode())} }

// AppendTag appends the tag of the value name, which is "" for a missing one.
func (t Tagger) AppendTag(target []byte, name string) []byte {
	target = binary.BigEndian.AppendUint32(target, uint32(t.fieldHash))
	return binary.BigEndian.AppendUint64(target, xxh3.HashStringSeed(name, t.fieldHash))
}

// compareTags compares expected with the tag of the same field in tags.
func compareTags(tags, expected string) Match {
	for ; len(tags) >= TagBytes; tags = tags[TagBytes:] {
		if tags[:fieldHashBytes] == expected[:fieldHashBytes] {
			return toMatch(tags[:TagBytes] == expected)
		}
	}
	return Unknown
}
