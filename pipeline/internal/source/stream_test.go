package source

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

func TestAReadingOfAClockThatIsAheadIsNotUsed(t *testing.T) {
	conn := testserver.NATS(t).Connect()
	_, err := conn.Subscribe("skewed.STREAM.INFO.events", func(request *nats.Msg) {
		ahead := time.Now().AddDate(0, 2, 0).Format(time.RFC3339)
		_ = request.Respond(fmt.Appendf(nil, `{"config":{"name":"events"},"ts":%q}`, ahead))
	})
	require.NoError(t, err)
	js, err := jetstream.NewWithAPIPrefix(conn, "skewed")
	require.NoError(t, err)
	_, err = OpenStream(t.Context(), js, "events")
	require.ErrorContains(t, err, "ahead of this host's")
}
