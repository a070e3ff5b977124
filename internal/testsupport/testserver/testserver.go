// Package testserver starts real NATS and Redis servers for tests and load
// tests. They listen on free loopback ports and never outlive their process.
package testserver

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"time"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = time.Minute
)

var allocatedPorts sync.Map

// FreePort returns a loopback port that nothing listens on. It lies below the
// range that systems hand to outgoing connections, so it stays free while its
// server is restarted.
func FreePort() int {
	for {
		port := 10_000 + rand.IntN(22_000)
		if _, isAllocated := allocatedPorts.LoadOrStore(port, true); isAllocated {
			continue
		}
		if listener, err := net.Listen("tcp", formatAddress(port)); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

// FreeAddr is FreePort as host:port.
func FreeAddr() string { return formatAddress(FreePort()) }

func formatAddress(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// waitUntil polls until ready says true or fails.
func waitUntil(description string, isReady func() (bool, error)) error {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if ok, err := isReady(); ok || err != nil {
			return err
		}
	}
	return fmt.Errorf("%s: not ready after %s", description, startTimeout)
}
