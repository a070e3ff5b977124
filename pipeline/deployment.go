package pipeline

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/tallyline/tallyline/internal/natspublish"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/consumer"
	"github.com/tallyline/tallyline/pipeline/internal/notify"
	"github.com/tallyline/tallyline/pipeline/internal/setup"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/pipeline/internal/submit"
	"github.com/tallyline/tallyline/schema"
)

type (
	// Commit describes one commit of a view: the View's name, the number of Events and Writes, and how long it Took.
	Commit = consumer.Commit
	// Receipt is the JSON reply to a request on <namespace>.submit.
	Receipt = submit.Receipt
	// LossError means that a stream no longer holds events that a view needs. The worker stops until the stream
	// is restored or the loss is accepted with admin.Client.AcceptGap.
	LossError = source.LossError
)

// ErrSetup means that NATS is not set up in a way that the worker can use.
var ErrSetup = setup.ErrSetup

// Deployment is a configuration and the servers that it runs on.
type Deployment struct {
	Config *schema.Config
	NATS   *nats.Conn
	Redis  redis.UniversalClient
	Log    zerolog.Logger
}

func (d Deployment) newJetStream() jetstream.JetStream {
	return natspublish.NewJetStream(d.NATS, d.Config.Source.Domain)
}

// Prepare checks both servers, and creates the namespace's streams if they are absent.
func (d Deployment) Prepare(ctx context.Context) error {
	return notify.PrepareServers(ctx, d.newJetStream(), store.New(d.Redis, d.Config.Namespace), d.Config)
}

// PublishSubject returns the subject on which publish and submit send events.
func (d Deployment) PublishSubject(ctx context.Context) (string, error) {
	return setup.ResolvePublishSubject(ctx, d.newJetStream(), d.Config)
}
