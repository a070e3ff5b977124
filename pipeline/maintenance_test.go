package pipeline

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/consumer"
)

func TestTheOOMBackoffRecoversOnAWorkerThatIsNotTheLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tuning := &consumer.Tuning{}
		for range 20 {
			tuning.IncreaseOOMBackoff()
		}
		m := newMaintenance(nil, nil, nil, tuning, zerolog.Nop())
		var background sync.WaitGroup
		for range 8 {
			require.NotEqual(t, &consumer.Tuning{}, tuning)
			require.NoError(t, m.runTick(t.Context(), store.Snapshot{}, &background, maintenanceScope{}))
			background.Wait()
			time.Sleep(maintenanceInterval)
		}
		require.Equal(t, &consumer.Tuning{}, tuning)
	})
}
