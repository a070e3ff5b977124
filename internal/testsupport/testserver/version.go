package testserver

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"
)

// SkipBeforeNATS skips a test of a feature that NATS has had since version 2.minMinor.
// Only scripts/test-servers links an older server.
func SkipBeforeNATS(t testing.TB, minMinor int) {
	t.Helper()
	var minor int
	_, err := fmt.Sscanf(server.VERSION, "2.%d", &minor)
	require.NoError(t, err)
	if minor < minMinor {
		t.Skipf("nats-server %s lacks this feature of 2.%d", server.VERSION, minMinor)
	}
}
