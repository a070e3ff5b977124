package writeapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/semaphore"

	"github.com/tallyline/tallyline/internal/ingress"
	"github.com/tallyline/tallyline/internal/usage"
)

const (
	// maxBodyBytes applies if the NATS server's max_payload is higher.
	maxBodyBytes   = 8 << 20
	minBufferBytes = 4 << 10 // for a body of unknown length
)

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// bodyBuffer holds one request's decompressed body, and charges its capacity to budget.
type bodyBuffer struct {
	budget   *semaphore.Weighted
	maxBytes int // as sent, and decompressed
	data     []byte
}

func (b *bodyBuffer) release() { b.budget.Release(int64(cap(b.data))) }

func (b *bodyBuffer) readRequest(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength > int64(b.maxBytes) {
		return b.newSizeError("has")
	}
	err := b.decodeContent(http.MaxBytesReader(w, r.Body, int64(b.maxBytes)), r)
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil, errors.Is(err, errEncoding), errors.Is(err, ingress.ErrBusy), errors.Is(err, ingress.ErrTooLarge):
		return err
	case isTooLarge:
		return b.newSizeError("has")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errSlowBody
	default:
		return usage.Errorf("the body is truncated, or does not match its Content-Encoding: %w", err)
	}
}

func (b *bodyBuffer) decodeContent(content io.Reader, r *http.Request) error {
	switch strings.ToLower(strings.Join(r.Header["Content-Encoding"], ",")) {
	case "", "identity":
		if r.ContentLength < 0 {
			return b.readAll(content, minBufferBytes)
		}
		return b.readAll(content, int(r.ContentLength)+1) // the last read needs room, to return io.EOF
	case "gzip":
		decompressor := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(decompressor)
		if err := decompressor.Reset(content); err != nil {
			return err
		}
		return b.readAll(decompressor, minBufferBytes)
	default:
		return errEncoding
	}
}

func (b *bodyBuffer) readAll(content io.Reader, initialCapacity int) error {
	for {
		if len(b.data) == cap(b.data) {
			if err := b.growTo(min(max(initialCapacity, 2*cap(b.data)), b.maxBytes+1)); err != nil {
				return err
			}
		}
		byteCount, err := content.Read(b.data[len(b.data):cap(b.data)])
		b.data = b.data[:len(b.data)+byteCount]
		switch {
		case len(b.data) > b.maxBytes:
			return b.newSizeError("decompresses to")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

func (b *bodyBuffer) growTo(capacity int) error {
	if !b.budget.TryAcquire(int64(capacity - cap(b.data))) {
		return fmt.Errorf("%w: their bodies may have %d bytes together; retry shortly", ingress.ErrBusy, maxBufferedBytes)
	}
	b.data = append(make([]byte, 0, capacity), b.data...)
	return nil
}

func (b *bodyBuffer) newSizeError(verb string) error {
	return fmt.Errorf("%w: its body %s more than %d bytes; send the events in several requests",
		ingress.ErrTooLarge, verb, b.maxBytes)
}
