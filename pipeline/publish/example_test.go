package publish_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
	"github.com/tallyline/tallyline/pipeline/publish"
)

func Example() {
	conn, stop := startServer() // in your program: nats.Connect(url, nats.MaxReconnects(-1))
	defer stop()

	ctx := context.Background()
	publisher, err := publish.New(ctx, conn, "tally.events", publish.Options{})
	exitOnError(err)
	for points := range 1000 {
		exitOnError(publisher.Publish(ctx, fmt.Appendf(nil, `{"user":"ada","points":%d}`, points)))
	}
	exitOnError(publisher.Close(ctx)) // only now is every event known to be stored
	fmt.Println(publisher.Stored(), "events stored")
	// Output: 1000 events stored
}

// An event that is too large is refused alone, and the Publisher remains usable.
func ExamplePublisher_Publish() {
	conn, stop := startServer()
	defer stop()

	ctx := context.Background()
	publisher, err := publish.New(ctx, conn, "tally.events", publish.Options{})
	exitOnError(err)
	defer publisher.Close(ctx)

	large := fmt.Appendf(nil, `{"text":%q}`, strings.Repeat("x", publisher.MaxEventBytes()))
	fmt.Println("too large:", errors.Is(publisher.Publish(ctx, large), publish.ErrTooLarge))

	exitOnError(publisher.Publish(ctx, []byte(`{"user":"ada","points":5}`)))
	exitOnError(publisher.Flush(ctx))
	fmt.Println("stored:", publisher.Stored())
	// Output:
	// too large: true
	// stored: 1
}

// startServer starts a server with the stream that a worker would have created.
func startServer() (conn *nats.Conn, stop func()) {
	dir, err := os.MkdirTemp("", "example")
	exitOnError(err)
	server, err := testserver.StartNATS(dir)
	exitOnError(err)
	conn = server.Connect()
	js, err := jetstream.New(conn)
	exitOnError(err)
	_, err = js.CreateStream(context.Background(),
		jetstream.StreamConfig{Name: "tally_events", Subjects: []string{"tally.events"}})
	exitOnError(err)
	return conn, func() {
		server.Close()
		exitOnError(os.RemoveAll(dir))
	}
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
