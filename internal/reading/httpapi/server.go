// Package httpapi serves the dashboard, and every read over HTTP with the JSON of `query --json`. It is read-only.
package httpapi

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/httpserve"
	"github.com/tallyline/tallyline/internal/reading/verbs"
)

const (
	writeTimeout = 10 * time.Second // for a client to receive one response or event
	// socketBufferBytes bounds the kernel memory of a client that has stopped reading. The default grows to megabytes.
	socketBufferBytes = 256 << 10
)

// Server is bound to its address, and accepts requests once Serve is called.
type Server struct {
	options  Options
	cors     corsPolicy
	listener net.Listener
}

// Listen binds options.Address. Options that are invalid, or that would expose private data to a network, give an
// error that matches usage.Err.
func Listen(options Options) (*Server, error) {
	if err := options.validateAccess(); err != nil {
		return nil, err
	}
	cors, err := newCORSPolicy(options.CORSOrigins)
	if err != nil {
		return nil, err
	}
	address, err := options.resolveAddress()
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	return &Server{options: options, cors: cors, listener: listener}, nil
}

// URL returns the address of the dashboard.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() }

// Serve serves reads from reader until ctx is done. Then it ends the event streams, waits for the other requests
// and returns nil.
func (s *Server) Serve(ctx context.Context, reader *aggregates.Reader) error {
	server := &http.Server{
		Handler:      newRouter(s.options, s.cors, reader, ctx.Done()),
		WriteTimeout: verbs.ReadTimeout + writeTimeout,
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateNew {
				_ = conn.(*net.TCPConn).SetWriteBuffer(socketBufferBytes) // fails only on a closed connection
			}
		},
	}
	return httpserve.Serve(ctx, server, s.listener)
}
