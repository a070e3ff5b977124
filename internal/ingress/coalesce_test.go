package ingress

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tallyline/tallyline/schema/event"
)

func TestEventsThatArriveDuringAPublishShareTheNextMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var messages []string
		c := newCoalescer(func(ctx context.Context, data []byte) (Stored, error) {
			time.Sleep(time.Second)
			messages = append(messages, string(data))
			return Stored{Message: event.Message{Sequence: uint64(len(messages))}}, ctx.Err()
		})
		var requests sync.WaitGroup
		for i, data := range []string{`{"n":1}`, `{"n":2}`, `{"n":3}`} {
			ctx, disconnect := context.WithCancel(t.Context())
			requests.Go(func() {
				stored, err := c.publishEvent(ctx, []byte(data))
				assert.NoError(t, err)
				assert.Equal(t, min(uint64(i+1), 2), stored.Message.Sequence)
			})
			synctest.Wait()
			disconnect()
		}
		requests.Wait()
		assert.Equal(t, []string{`{"n":1}`, `{"n":2}` + "\n" + `{"n":3}`}, messages)
	})
}

func TestAGroupThatIsTooLargeIsSentEventByEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCoalescer(func(_ context.Context, data []byte) (Stored, error) {
			time.Sleep(time.Second)
			if string(data) != "{}" {
				return Stored{}, ErrTooLarge
			}
			return Stored{}, nil
		})
		var requests sync.WaitGroup
		for range 3 {
			requests.Go(func() {
				_, err := c.publishEvent(t.Context(), []byte("{}"))
				assert.NoError(t, err)
			})
			synctest.Wait()
		}
		requests.Wait()
	})
}

func TestOnlyAValidObjectOnOneLineIsCoalesced(t *testing.T) {
	assert.True(t, canCoalesce([]byte("{\"a\":1}\r\n")))
	large := `{"a":"` + strings.Repeat("x", maxCoalescedEventBytes) + `"}`
	for _, data := range []string{`{"a":[`, `[{}]`, "{\n}", "{}\n{}", " {}", "", large} {
		assert.False(t, canCoalesce([]byte(data)), data)
	}
}
