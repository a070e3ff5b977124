package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// CapView is the one view of Seats.
const CapView = "seats"

// NewCapConfig is a configuration with a capped counter.
func NewCapConfig(limit int64) string {
	return workload.Config("events: {id: id}\n",
		workload.View{Name: CapView, Definition: fmt.Sprint("kind: counter, decimals: 0, max_total: ", limit)})
}

// SubmitResult is the reply to Submit.
type SubmitResult struct{ Granted, Replay bool }

// Submit requests one unit of the cap, as a plain NATS client.
func Submit(ctx context.Context, env *testenv.Env, id int64) (SubmitResult, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	reply, err := env.NATS.RequestWithContext(ctx, env.Config.Namespace+".submit", fmt.Appendf(nil, `{"id":"%x"}`, id))
	if err != nil {
		return SubmitResult{}, err
	}
	var decoded struct {
		Outcome string `json:"outcome"`
		Views   map[string]struct {
			Applied *bool `json:"applied"`
		} `json:"views"`
	}
	if err := json.Unmarshal(reply.Data, &decoded); err != nil {
		return SubmitResult{}, fmt.Errorf("decoding the reply %s: %w", reply.Data, err)
	}
	applied := decoded.Views[CapView].Applied
	if applied == nil {
		return SubmitResult{}, fmt.Errorf("the reply %s has no result for view %s", reply.Data, CapView)
	}
	return SubmitResult{Granted: *applied, Replay: decoded.Outcome == "replay"}, nil
}
