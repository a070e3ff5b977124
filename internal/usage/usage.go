// Package usage defines the error class of a request that cannot be right: a
// command exits with status 2 for it, and the HTTP API answers 400.
package usage

import (
	"errors"
	"fmt"
)

// Err matches every usage error under errors.Is.
var Err = errors.New("wrong usage")

// Errorf formats like fmt.Errorf, and returns an error that also matches Err.
func Errorf(format string, args ...any) error { return Classify(Err, fmt.Errorf(format, args...)) }

// Classify returns an error with the message of cause that matches both class and cause.
func Classify(class, cause error) error { return classifiedError{class: class, cause: cause} }

type classifiedError struct{ class, cause error }

func (e classifiedError) Error() string   { return e.cause.Error() }
func (e classifiedError) Unwrap() []error { return []error{e.class, e.cause} }
