package store

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

func TestWriteAheadIsFenced(t *testing.T) {
	ctx, client := t.Context(), testserver.Redis(t).Client()
	keyspace := New(client, "test").GetLedgerKeyspace(&Generation{}, "events")
	key := keyspace.IDLogChunk(0)
	stale, err := keyspace.Begin(ctx, "writer")
	require.NoError(t, err)
	defer stale.End()
	current, err := keyspace.Begin(ctx, "writer")
	require.NoError(t, err)
	defer current.End()

	require.NoError(t, current.WriteAhead([]KeyValue{{key, []byte("current")}}))
	require.ErrorIs(t, stale.WriteAhead([]KeyValue{{key, []byte("stale")}}), ErrConflict)
	require.Equal(t, "current", client.Get(ctx, key).Val())
	require.ElementsMatch(t, []string{key, keyspace.stateKey()}, client.Keys(ctx, "*").Val())

	require.NoError(t, client.HSet(ctx, keyspace.stateKey(), "step", 0).Err()) // as on a replica without the write
	current.SetNumber(FilterCoverage, 1)
	require.ErrorIs(t, current.Commit(), ErrConflict)

	require.NoError(t, client.ConfigSet(ctx, "maxmemory", "1").Err())
	err = current.WriteAhead([]KeyValue{{key, []byte("refused")}})
	require.True(t, redis.IsOOMError(err), err)
}
