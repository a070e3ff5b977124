package natshost

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"
)

func (h *Host) startServer() error {
	addr, err := net.ResolveTCPAddr("tcp", cmp.Or(h.listen, anyLoopbackPort))
	if err != nil {
		return err
	}
	auth := &authenticator{key: h.key, ready: make(chan struct{}), directory: h.directory, imported: map[string]bool{}}
	defer close(auth.ready)
	options := &server.Options{
		ServerName: "embedded", Port: cmp.Or(addr.Port, server.RANDOM_PORT), NoSigs: true,
		JetStream: true, StoreDir: h.directory.Path("nats"), JetStreamMaxStore: h.maxStore,
		DisableJetStreamBanner: true, CustomClientAuthentication: auth, AlwaysEnableNonce: true,
		SyncAlways: true, // an acknowledged event is on the disk
	}
	if addr.IP != nil {
		options.Host = addr.IP.String()
	}
	h.server, err = server.NewServer(options)
	if err != nil {
		return err
	}
	log := serverLog{log: h.log, fatal: make(chan string, 1)}
	h.server.SetLogger(log, false, false)
	h.server.Start() // returns once it has recovered its streams and listens, or has failed
	select {
	case cause := <-log.fatal:
		return fmt.Errorf("the embedded NATS did not start: %s; if the port is in use, choose another with --listen",
			cause)
	default:
	}
	if err := auth.createAnonymousAccount(h.server); err != nil {
		return fmt.Errorf("the embedded NATS did not start: %w", err)
	}
	if h.listen != "" {
		h.log.Info().Str("url", h.server.ClientURL()).Msg("embedded NATS is listening")
	}
	if !addr.IP.IsLoopback() {
		h.log.Warn().Msg("publishing to the embedded NATS needs no login: anyone who can reach it can send events")
	}
	return nil
}

func (h *Host) stopServer() {
	if h.server != nil {
		h.server.Shutdown()
		h.server.WaitForShutdown()
	}
	if h.lock != nil {
		_ = h.lock.Close()
	}
	h.server = nil
	h.lock = nil
}

// waitForShortCommands waits up to drainTimeout for other short commands to disconnect. They could start the server
// themselves, but a request that is in flight when it stops would have to time out first.
func (h *Host) waitForShortCommands() {
	isShortCommand := func(client *server.ConnInfo) bool { return client.Name == shortCommandName }
	deadline := time.Now().Add(drainTimeout)
	for h.server != nil && time.Now().Before(deadline) {
		clients, err := h.server.Connz(nil)
		if err != nil || !slices.ContainsFunc(clients.Conns, isShortCommand) {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// serverLog forwards the server's warnings and errors, and discards lower levels. Unlike the server's own logger,
// it does not exit the process on a fatal error.
type serverLog struct {
	log   zerolog.Logger
	fatal chan string
}

func (l serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}

func (l serverLog) Errorf(format string, args ...any) {
	l.log.Error().Msgf("embedded NATS: "+format, args...)
}

func (l serverLog) Warnf(format string, args ...any) {
	l.log.Warn().Msgf("embedded NATS: "+format, args...)
}

func (serverLog) Noticef(string, ...any) {}
func (serverLog) Debugf(string, ...any)  {}
func (serverLog) Tracef(string, ...any)  {}
