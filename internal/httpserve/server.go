// Package httpserve is what the read API and the write API have in common: serving and shutdown, bearer tokens,
// error responses, and the parts of an OpenAPI description.
package httpserve

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"
)

const shutdownTimeout = 5 * time.Second

// Serve sets the server's ReadHeaderTimeout and IdleTimeout, and serves on listener until ctx is done.
// It then waits up to shutdownTimeout for the requests in progress, and returns nil.
func Serve(ctx context.Context, server *http.Server, listener net.Listener) error {
	server.ReadHeaderTimeout = 5 * time.Second
	server.IdleTimeout = 2 * time.Minute
	serveErr := make(chan error, 1)
	go func() { serveErr <- server.Serve(listener) }()
	select {
	case err := <-serveErr:
		return err
	case <-ctx.Done():
	}
	shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(shutdownCtx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
