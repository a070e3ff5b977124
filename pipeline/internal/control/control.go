// Package control reads and writes a namespace's control stream, which holds what must outlive Redis: the
// operator's commands, their offsets in the event streams, and the offset from which each view has counted.
package control

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/pipeline/internal/setup"
	"github.com/tallyline/tallyline/pipeline/internal/source"
)

// Log is a client of the control stream. It caches the commands that it has read.
type Log struct {
	js            jetstream.JetStream
	stream        jetstream.Stream
	subjectPrefix string

	mu    sync.Mutex
	cache *commandCache // nil until commands are first loaded
}

// Open returns a client of the namespace's control stream, which must exist.
func Open(ctx context.Context, js jetstream.JetStream, namespace string) (*Log, error) {
	stream, err := natspublish.OpenStream(ctx, js, setup.GetControlStreamName(namespace))
	if err != nil {
		return nil, err
	}
	return &Log{js: js, stream: stream, subjectPrefix: setup.GetControlPrefix(namespace)}, nil
}

// getValue decodes the last message on subject into value, and reports whether there is one.
func (l *Log) getValue(ctx context.Context, subject string, value any) (found bool, err error) {
	message, err := source.IgnoreNotFound(l.stream.GetLastMsgForSubject(ctx, l.subjectPrefix+subject))
	if err != nil || message == nil {
		return false, err
	}
	return true, json.Unmarshal(message.Data, value)
}

func (l *Log) putValue(ctx context.Context, subject string, value any, options ...jetstream.PublishOpt) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = l.js.PublishMsg(ctx, &nats.Msg{Subject: l.subjectPrefix + subject, Data: data}, options...)
	return err
}

// getOrCreate returns the value on subject. If there is none, it stores the result of create.
// Concurrent callers all return the value that was stored first.
func getOrCreate[T any](ctx context.Context, log *Log, subject string, create func() (T, error)) (T, error) {
	var stored T
	found, err := log.getValue(ctx, subject, &stored)
	if found || err != nil {
		return stored, err
	}
	created, err := create()
	if err != nil {
		return created, err
	}
	putErr := log.putValue(ctx, subject, created, jetstream.WithExpectLastSequencePerSubject(0))
	if putErr == nil {
		return created, nil
	}
	found, err = log.getValue(ctx, subject, &stored)
	if found {
		return stored, err
	}
	return created, putErr
}
