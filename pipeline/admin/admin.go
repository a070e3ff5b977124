// Package admin does from Go what the worker program's commands do: it bans, erases and corrects members, retracts
// events, rebuilds and drops views, accepts lost events, publishes files, reads notifications, and infers and previews
// a configuration. pipeline.Worker is `worker run`.
//
// A method returns once its change is stored. The views show the change once a worker has applied it, which Wait
// waits for. ReadReport then says what a ban, an unban, a forget, a set or a retraction changed.
package admin

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/catalog"
	"github.com/tallyline/tallyline/pipeline/internal/control"
	"github.com/tallyline/tallyline/pipeline/internal/setup"
	"github.com/tallyline/tallyline/schema"
)

// Options names a deployment's configuration and servers.
type Options struct {
	Config *schema.Config
	NATS   *nats.Conn
	Redis  redis.UniversalClient
	Log    zerolog.Logger // receives warnings; the zero value discards them
}

// Client sends commands to one deployment. It is safe for concurrent use.
type Client struct {
	config *schema.Config
	js     jetstream.JetStream
	redis  redis.UniversalClient
	db     *store.Store
	log    zerolog.Logger
}

// New returns a client. It makes no call to a server, and the caller keeps ownership of the connections.
func New(options Options) *Client {
	return &Client{
		config: options.Config,
		js:     natspublish.NewJetStream(options.NATS, options.Config.Source.Domain),
		redis:  options.Redis,
		db:     store.New(options.Redis, options.Config.Namespace),
		log:    options.Log,
	}
}

// Wait returns once every view shows all changes and events that were stored before the call.
// If no worker is running, it waits for one.
func (c *Client) Wait(ctx context.Context) error {
	return aggregates.NewReader(c.redis, c.config.Namespace).Wait(ctx)
}

// openCatalog prepares the servers, and returns a copy of the catalog that the caller may change.
// If no catalog is stored yet, it stores one for the configuration.
func (c *Client) openCatalog(ctx context.Context) (*store.Catalog, *control.Log, error) {
	if err := setup.PrepareServers(ctx, c.js, c.db, c.config); err != nil {
		return nil, nil, err
	}
	controlLog, err := control.Open(ctx, c.js, c.config.Namespace)
	if err != nil {
		return nil, nil, err
	}
	var opened *store.Catalog
	err = c.updateCatalog(ctx, controlLog, func(stored *store.Catalog) {
		opened = stored
		if stored.Revision == 0 {
			catalog.ApplyConfig(stored, c.config)
		}
	})
	return opened, controlLog, err
}
