package wakeup

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNotificationsCoalesceWithoutBlocking(t *testing.T) {
	signal := NewSignal()
	signal.Notify()
	signal.Notify()
	require.Len(t, signal, 1)
}
