package natshost

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/tallyline/tallyline/internal/servers/embedded"
)

const (
	healthInterval = time.Second
	minFreeBytes   = 8 << 20 // one of the server's message blocks
)

// restartAfterFullDisk stops a server that refuses all writes after a failed one, once the disk has free space.
// The connection's next dial starts a new server.
func (h *Host) restartAfterFullDisk(ctx context.Context) {
	for embedded.Sleep(ctx, healthInterval) == nil {
		h.mu.Lock()
		if h.server != nil && h.refusesWrites() && h.hasFreeSpace() {
			h.log.Warn().Msg("the disk takes writes again; restarting the embedded NATS")
			h.maxStore = h.server.JetStreamConfig().MaxStore
			h.stopServer()
		}
		h.mu.Unlock()
	}
}

func (h *Host) refusesWrites() bool {
	return strings.Contains(h.server.Healthz(nil).Error, "write error")
}

// hasFreeSpace writes a probe file, because the reported free space does not reflect quotas.
func (h *Host) hasFreeSpace() bool {
	probe, err := os.Create(h.directory.Path("nats", "probe"))
	if err != nil {
		return false
	}
	defer os.Remove(probe.Name())
	_, err = probe.Write(make([]byte, minFreeBytes))
	return errors.Join(err, probe.Sync(), probe.Close()) == nil
}
