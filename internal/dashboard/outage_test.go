package dashboard_test

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// gatedWriter blocks while its gate is locked for writing.
type gatedWriter struct {
	writer io.Writer
	gate   *sync.RWMutex
}

func (w gatedWriter) Write(data []byte) (int, error) {
	w.gate.RLock()
	defer w.gate.RUnlock()
	return w.writer.Write(data)
}

// startGatedProxy forwards TCP connections to serverURL. While gate is locked, it behaves as a server does after
// SIGSTOP: connections are accepted and stay open, and no byte is sent.
func startGatedProxy(t *testing.T, serverURL string, gate *sync.RWMutex) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	forward := func(destination, source net.Conn) {
		_, _ = io.Copy(gatedWriter{writer: destination, gate: gate}, source) // ends when either side closes
		destination.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", strings.TrimPrefix(serverURL, "http://"))
			if err != nil {
				client.Close()
				continue
			}
			go forward(server, client)
			go forward(client, server)
		}
	}()
	return "http://" + listener.Addr().String()
}

func checkFrozenServerIsReported(b browser, s *site) {
	var gate sync.RWMutex
	b.navigate(startGatedProxy(b.t, s.url, &gate) + "/#/view/tokyo")
	b.waitForText("body", "Live", "ada")

	gate.Lock()
	unfreeze := sync.OnceFunc(gate.Unlock)
	defer unfreeze()
	freezeTime := time.Now()
	b.waitForText("#pulse", "Offline")
	assert.Less(b.t, time.Since(freezeTime), 30*time.Second)
	b.waitForText(".outdated", "ada")

	unfreeze()
	b.waitForText("#pulse", "Live")
	b.waitForCount(".outdated", 0)
}

func checkStoppedServersAreNamed(b browser, s *site) {
	b.open(s, "view/tokyo")
	b.waitForText("body", "Live", "ada")
	s.views.NATS.Stop()
	b.waitForText("#alert", "the NATS server is unreachable")
	assert.NotContains(b.t, b.getText("#alert"), "worker run")
	s.views.Redis.Kill()
	b.waitForText("#alert", "Redis does not answer")
	b.waitForText(".outdated", "ada")
}
