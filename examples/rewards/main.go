// Command rewards pays the best members of each closed period, once. docs/notifications.md explains it.
// It reads NATS_URL, and keeps the balances in the Redis at WALLET_URL.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	options, err := redis.ParseURL(os.Getenv("WALLET_URL"))
	if err != nil {
		return fmt.Errorf("WALLET_URL: %w", err)
	}
	conn, err := nats.Connect(cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	return payRewards(ctx, js, redis.NewClient(options))
}

// payRewards acknowledges a notification only after paying, so a crash repeats it and never loses it.
func payRewards(ctx context.Context, js jetstream.JetStream, wallet *redis.Client) error {
	consumer, err := js.CreateOrUpdateConsumer(ctx, "tally_notifications",
		jetstream.ConsumerConfig{Durable: "rewards", FilterSubject: "tally.notifications.rewards"})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		if err := payOnce(ctx, wallet, message.Data()); err != nil {
			return err
		}
		if err := message.DoubleAck(ctx); err != nil {
			return err
		}
	}
}

// payScript records a payment's key and adds its coins in one step, unless the key is recorded already.
var payScript = redis.NewScript(`
if redis.call('SADD', KEYS[1], ARGV[1]) == 1 then redis.call('HINCRBY', KEYS[2], ARGV[2], ARGV[3]) end
return 0`)

func payOnce(ctx context.Context, wallet *redis.Client, body []byte) error {
	var notification struct {
		ID      string
		Entries []struct {
			Rank   int64
			Member string
		}
	}
	if err := json.Unmarshal(body, &notification); err != nil {
		return err
	}
	for _, entry := range notification.Entries {
		key, coins := notification.ID+":"+entry.Member, 1000/entry.Rank
		if err := payScript.Run(ctx, wallet, []string{"paid", "coins"}, key, entry.Member, coins).Err(); err != nil {
			return err
		}
	}
	return nil
}
