package testenv

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// Proxy is a TCP proxy to a server that can inject network faults. One
// goroutine at a time may use it.
type Proxy struct{ proxy *toxiproxy.Proxy }

// AddProxy puts a proxy before the server at *address, and changes *address to
// lead through it.
func (env *Env) AddProxy(address *string) (*Proxy, error) {
	server, err := url.Parse(*address)
	if err != nil {
		return nil, err
	}
	apiServer := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(apiServer, server.Scheme, FreePort().Address(), server.Host)
	if err := proxy.Start(); err != nil {
		return nil, err
	}
	env.Cleanup(proxy.Stop)
	*address = server.Scheme + "://" + proxy.Listen
	return &Proxy{proxy}, nil
}

// Disconnect closes every connection, and refuses new ones for duration.
func (p *Proxy) Disconnect(ctx context.Context, duration time.Duration) error {
	p.proxy.Stop()
	if err := Sleep(ctx, duration); err != nil {
		return err
	}
	return p.proxy.Start()
}

// Delay delays requests for duration, so that some arrive after their
// sender has moved on.
func (p *Proxy) Delay(ctx context.Context, duration time.Duration) error {
	return p.applyToxic(
		ctx,
		duration,
		fmt.Sprintf(`"type":"latency","stream":"upstream","attributes":{"latency":%d}`, duration.Milliseconds()/2),
	)
}

// DropReplies lets requests through and drops what the server sends for a
// while, then closes the connections.
func (p *Proxy) DropReplies(ctx context.Context, duration time.Duration) error {
	return p.applyToxic(ctx, duration, `"type":"timeout","stream":"downstream"`)
}

func (p *Proxy) applyToxic(ctx context.Context, duration time.Duration, toxic string) error {
	if _, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(`{"name":"fault",` + toxic + "}")); err != nil {
		return err
	}
	if err := Sleep(ctx, duration); err != nil {
		return err
	}
	return p.proxy.Toxics.RemoveToxic(ctx, "fault")
}
