package setup

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnOldNATSIsRefusedByName(t *testing.T) {
	require.ErrorContains(t, checkNATSVersion("2.9.10"), "nats-server 2.9.10 is too old")
	require.ErrorIs(t, checkNATSVersion("1.14.0"), ErrSetup)
	require.NoError(t, checkNATSVersion("2.10.0-beta.1"))
	require.NoError(t, checkNATSVersion("3.0.0"))
}
