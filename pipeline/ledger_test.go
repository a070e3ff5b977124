package pipeline_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/pipeline"
)

func TestAFillingViewNeverCountsAReplayWhoseOutcomeWasTrimmed(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, ledgerConfig)
	s.publish(orderEvent("x", 1) + "\n" + orderEvent("x", 1))
	s.catchUp()
	require.NotEmpty(t, s.listKeys(":drops"))

	// The new view has received the message, and is blocked just before it asks the ledger.
	var isBlocked atomic.Bool
	trimmed, release := context.WithCancel(s.ctx)
	defer release()
	s.interceptRedis(func(cmd redis.Cmder, send func() error) error {
		// worker/stream/follower
		if call := parseScriptCall(cmd); call.isBegin() && strings.Count(call.args[0].(string), "/") == 2 {
			isBlocked.Store(true)
			<-trimmed.Done()
		}
		return send()
	})
	s.configure(ledgerConfig + "  twin: {kind: leaderboard, member: user, value: points}")
	worker := s.startWorker()
	s.waitUntil("the new view asks for the outcomes", isBlocked.Load)
	require.NoError(t, streamFaults["purged"](s))
	s.waitUntil("the outcomes are deleted", func() bool { return len(s.listKeys(":drops")) == 0 })
	release()

	s.waitUntil("the new view has counted, or the worker has stopped", func() bool {
		return s.readBoard("twin") != "" || worker.hasEnded()
	})
	require.Empty(t, s.readBoard("twin"))
	require.ErrorAs(t, worker.failure(), new(*pipeline.LossError))
}

func TestOutcomesAreLoadedWhereALostTailHadBeenTrimmed(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t, ledgerConfig)
	backUp, restore := s.useDedicatedNATSWithBackup()
	require.NoError(t, s.getDeployment().Prepare(s.ctx))
	backUp()
	s.publish(orderEvent("x", 1), orderEvent("x", 1))
	s.catchUp()
	require.NoError(t, streamFaults["purged"](s))
	s.catchUp()
	require.Empty(t, s.listKeys(":drops"))
	restore()
	s.acceptLoss(s.runOnce(), "has lost its tail")

	s.publish(orderEvent("y", 2), orderEvent("y", 2))
	s.configure(ledgerConfig + "  twin: {kind: leaderboard, member: user, value: points}")
	s.catchUp()
	require.Equal(t, "1 a 2", s.readBoard("twin"))
}
