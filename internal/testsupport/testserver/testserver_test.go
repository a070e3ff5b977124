package testserver_test

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

func TestRedisKeepsItsDataWhenKilled(t *testing.T) {
	server := testserver.Redis(t)
	client := server.Client()
	require.NoError(t, client.Set(t.Context(), "k", "v", 0).Err())
	server.Kill()
	require.NoError(t, server.Start())
	require.Equal(t, "v", client.Get(t.Context(), "k").Val())
}

func TestNATSKeepsItsStreamsWhenRestarted(t *testing.T) {
	server := testserver.NATS(t)
	js, err := jetstream.New(server.Connect())
	require.NoError(t, err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S"})
	require.NoError(t, err)
	server.Stop()
	require.NoError(t, server.Start())
	js, err = jetstream.New(server.Connect())
	require.NoError(t, err)
	_, err = js.Stream(t.Context(), "S")
	require.NoError(t, err)
}
