package testenv

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATS is a Setup that starts one JetStream server, or a cluster of several.
func NATS(nodes int) Setup {
	return func(ctx context.Context, env *Env) error {
		var urls, routes []string
		for range nodes {
			routes = append(routes, "nats://"+FreePort().Address())
		}
		for i := range nodes {
			port := FreePort()
			name := formatNATSName(i)
			args := []string{
				"-a",
				Loopback,
				"-p",
				port.String(),
				"-n",
				name,
				"-js",
				"-sd",
				filepath.Join(env.Dir, name),
			}
			if nodes > 1 {
				args = append(
					args,
					"--cluster_name",
					"loadtest",
					"--cluster",
					routes[i],
					"--routes",
					strings.Join(routes, ","),
				)
			}
			node, err := env.Spawn("nats-server", args...)
			if err != nil {
				return err
			}
			env.NATSNodes = append(env.NATSNodes, node)
			urls = append(urls, "nats://"+port.Address())
		}
		env.NATSURL = strings.Join(urls, ",")
		return env.ConnectNATS(ctx, env.NATSURL)
	}
}

func formatNATSName(node int) string { return fmt.Sprint("nats", node) }

// ConnectNATS sets the environment's clients, once JetStream answers at url.
func (env *Env) ConnectNATS(ctx context.Context, url string) (err error) {
	env.NATS, err = nats.Connect(url, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(20*time.Millisecond), nats.ReconnectJitter(0, 0),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		return err
	}
	env.Cleanup(env.NATS.Close)
	env.JetStream, err = jetstream.New(env.NATS, jetstream.WithPublishAsyncMaxPending(2048))
	if err != nil {
		return err
	}
	return RetryRequest(ctx, "JetStream", func(ctx context.Context) error {
		_, err := env.JetStream.AccountInfo(ctx)
		return err
	})
}

// Subject is where events for one of the configuration's streams are sent.
func (env *Env) Subject(stream string) string {
	if len(env.Config.Source.Streams) == 0 {
		return env.Config.Namespace + ".events"
	}
	return "source." + stream
}

// createSources makes the streams that the configuration expects to exist.
func (env *Env) createSources(ctx context.Context) error {
	for _, name := range env.Config.Source.Streams {
		config := jetstream.StreamConfig{
			Name:     name,
			Subjects: []string{env.Subject(name)},
			Replicas: len(env.NATSNodes),
		}
		if err := RetryRequest(ctx, "stream "+name, func(ctx context.Context) error {
			_, err := env.JetStream.CreateStream(ctx, config)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// FindNATSLeader returns the node of a cluster that leads a stream.
func (env *Env) FindNATSLeader(ctx context.Context, name string) (leader *Process, err error) {
	err = RetryRequest(ctx, "a leader of "+name, func(ctx context.Context) error {
		stream, err := env.JetStream.Stream(ctx, name)
		if err != nil {
			return err
		}
		for i, node := range env.NATSNodes {
			if stream.CachedInfo().Cluster.Leader == formatNATSName(i) {
				leader = node
				return nil
			}
		}
		return fmt.Errorf("stream %s has no leader", name)
	})
	return leader, err
}
