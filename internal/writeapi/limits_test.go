package writeapi

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pipeListener accepts in-memory connections, on which the clock of synctest can advance.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, isOpen := <-l; isOpen {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error {
	close(l)
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// sendHead sends a request's headers and no body, and returns a function that waits for the response's status.
func (l pipeListener) sendHead(t *testing.T, path, token string, contentLength int) (readStatus func() int) {
	client, server := net.Pipe()
	l <- server
	_, err := fmt.Fprintf(client, "POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"+
		"Content-Length: %d\r\n\r\n", path, token, contentLength)
	require.NoError(t, err)
	return func() int {
		defer client.Close()
		response, err := http.ReadResponse(bufio.NewReader(client), nil)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
}

func TestLimitsRefuseAtOnceAndSlowRequestsTimeOut(t *testing.T) {
	env := startTestEnv(t, pointsView)
	maxBytes := env.backend.Events.GetMaxMessageBytes()
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		listener := make(pipeListener)
		go func() { assert.NoError(t, Serve(ctx, listener, testTokens, env.backend, "test")) }()

		for _, c := range []struct{ slowCount, slowBytes, refusedBytes int }{
			{slowCount: maxBufferedBytes / maxBytes, slowBytes: maxBytes - 1, refusedBytes: maxBytes},
			{slowCount: maxWriteRequests, slowBytes: 1, refusedBytes: 0},
		} {
			start := time.Now()
			assert.Equal(t, http.StatusRequestEntityTooLarge, listener.sendHead(t, eventsPath, testTokens.Write, maxBytes+1)())
			var slowRequests []func() int
			for range c.slowCount {
				slowRequests = append(slowRequests, listener.sendHead(t, eventsPath, testTokens.Write, c.slowBytes))
			}
			synctest.Wait()
			assert.Equal(t, http.StatusTooManyRequests, listener.sendHead(t, eventsPath, testTokens.Write, c.refusedBytes)())
			assert.Equal(t, http.StatusBadRequest, listener.sendHead(t, adminPrefix+"ban", testTokens.Admin, 0)(),
				"an operator's request must reach its handler")
			assert.Zero(t, time.Since(start))

			for _, readStatus := range slowRequests {
				require.Equal(t, http.StatusRequestTimeout, readStatus())
			}
			assert.Equal(t, readTimeout, time.Since(start))
		}
		time.Sleep(time.Minute) // the server delays closing a connection whose body it has not read
	})
}
