package testenv

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/Shopify/toxiproxy/v2/toxics"
)

// clockPollInterval is how often a worker reads the clock of NATS.
const clockPollInterval = time.Second

func init() { toxics.Register("nats_clock", new(natsClockToxic)) }

// natsClockToxic adds a year to the time at which NATS says that it answered a JetStream request.
// A Go program's clock cannot be set for that process alone.
type natsClockToxic struct{}

// Pipe implements toxics.Toxic.
func (*natsClockToxic) Pipe(stub *toxics.ToxicStub) {
	year := time.Now().UTC().Year()
	actual := fmt.Appendf(nil, `"ts":"%d-`, year)
	advanced := fmt.Appendf(nil, `"ts":"%d-`, year+1)
	for {
		select {
		case <-stub.Interrupt:
			return
		case chunk := <-stub.Input:
			if chunk == nil {
				stub.Close()
				return
			}
			chunk.Data = bytes.ReplaceAll(chunk.Data, actual, advanced)
			_ = stub.WriteOutput(chunk, 0) // fails only if the connection is closed
		}
	}
}

// AdvanceNATSClock makes the clients of a proxy to NATS read its clock a year ahead, for long enough that a worker
// takes a reading. The timestamps of messages stay as they are.
func (p *Proxy) AdvanceNATSClock(ctx context.Context, duration time.Duration) error {
	return p.applyToxic(ctx, clockPollInterval+duration, `"type":"nats_clock","stream":"downstream"`)
}
