package store

import (
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// IsCorrupt reports whether err means that a key has an undecodable value or the wrong type.
func IsCorrupt(err error) bool {
	return errors.Is(err, ErrCorrupt) || redis.HasErrorPrefix(err, "WRONGTYPE")
}

// CorruptionError is an error for which IsCorrupt is true, with the keyspace in which it occurred.
type CorruptionError struct {
	prefix string
	cause  error
}

func (e *CorruptionError) Error() string {
	return fmt.Sprintf("in the keys %s*: %v", e.prefix, e.cause)
}
func (e *CorruptionError) Unwrap() error { return e.cause }

// IsIn reports whether the corrupt key is in keyspace.
func (e *CorruptionError) IsIn(keyspace Keyspace) bool { return e.prefix == keyspace.prefix }

// WrapCorruption returns err as a *CorruptionError of the keyspace if IsCorrupt(err), and otherwise unchanged.
func (s Keyspace) WrapCorruption(err error) error {
	if _, isWrapped := errors.AsType[*CorruptionError](err); isWrapped || !IsCorrupt(err) {
		return err
	}
	return &CorruptionError{prefix: s.prefix, cause: err}
}
