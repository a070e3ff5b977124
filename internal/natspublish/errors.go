package natspublish

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Errors that a caller can test for with errors.Is.
var (
	ErrSubject     = errors.New("cannot publish to the subject")
	ErrFull        = errors.New("the stream is full")
	ErrUnavailable = errors.New("NATS has taken nothing")
)

// The server's error codes that nats.go does not name.
const (
	codeNoResources        jetstream.ErrorCode = 10023
	codeAccountFull        jetstream.ErrorCode = 10002
	codeStorageFull        jetstream.ErrorCode = 10047
	codeStoreFailed        jetstream.ErrorCode = 10077 // at max_bytes, or a write failed
	codeOverMaxMessageSize jetstream.ErrorCode = 10054
	codeOverMaxHeaderSize  jetstream.ErrorCode = 10097
	codeUnavailable        jetstream.ErrorCode = 10008
	codeStreamOffline      jetstream.ErrorCode = 10118
	codeDuplicateInFlight  jetstream.ErrorCode = 10158
	codeWriteInFlight      jetstream.ErrorCode = 10164 // a cluster is storing a concurrent write to the subject
	codeSubjectNotReady    jetstream.ErrorCode = 10163
	codeTooManyRequests    jetstream.ErrorCode = 10167
)

var transientErrors = []error{
	context.DeadlineExceeded, nats.ErrTimeout, nats.ErrDisconnected, nats.ErrReconnectBufExceeded,
	nats.ErrNoResponders, jetstream.ErrNoStreamResponse, jetstream.ErrConsumerNotFound,
}

func isTransient(err error) bool {
	return slices.ContainsFunc(transientErrors, func(transient error) bool { return errors.Is(err, transient) }) ||
		hasErrorCode(err,
			codeUnavailable, codeStreamOffline, codeDuplicateInFlight, codeSubjectNotReady, codeTooManyRequests)
}

// IsFull reports whether a message was refused because the stream, the account or the disk is at its limit.
func IsFull(err error) bool {
	return hasErrorCode(err, codeStoreFailed, codeNoResources, codeAccountFull, codeStorageFull)
}

// IsOverMaxMessageSize reports whether a message was refused because of the stream's max_msg_size.
func IsOverMaxMessageSize(err error) bool { return hasErrorCode(err, codeOverMaxMessageSize) }

// IsOverMaxHeaderSize reports whether a message was refused because its headers exceed JetStream's 64 KiB.
func IsOverMaxHeaderSize(err error) bool { return hasErrorCode(err, codeOverMaxHeaderSize) }

// IsWriteConflict reports whether a message was refused because of its expected last sequence.
func IsWriteConflict(err error) bool {
	return hasErrorCode(err, jetstream.JSErrCodeStreamWrongLastSequence, codeWriteInFlight)
}

// hasErrorCode reports whether err is a JetStream API error with one of the codes.
func hasErrorCode(err error, codes ...jetstream.ErrorCode) bool {
	apiErr, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, apiErr.ErrorCode)
}
