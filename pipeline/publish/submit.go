package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/tallyline/tallyline/internal/receipt"
)

type (
	// Receipt is a worker's reply to Submit: the event's Outcome, the decisions of Views, and the Ranks.
	Receipt = receipt.Receipt
	// LimitDecision says whether a view Applied the event, and otherwise the Reason.
	LimitDecision = receipt.LimitDecision
	// Rank is the Rank and Score of the event's member on one board, which has Total members.
	Rank = receipt.Rank
)

// Submit stores one event through a running worker of namespace, and returns once the views have committed it.
// The receipt has the member's new ranks in each leaderboard of rankViews.
//
// ctx should have a deadline. After an error the event may be stored: submit it again with the same id.
func Submit(
	ctx context.Context, conn *nats.Conn, namespace string, event []byte, rankViews ...string,
) (Receipt, error) {
	request := &nats.Msg{Subject: namespace + ".submit", Data: event}
	if len(rankViews) > 0 {
		request.Header = nats.Header{receipt.RankHeader: rankViews}
	}
	reply, err := conn.RequestMsgWithContext(ctx, request)
	if err != nil {
		return Receipt{}, fmt.Errorf("requesting %s, which a running worker answers: %w", request.Subject, err)
	}
	var result Receipt
	if err := json.Unmarshal(reply.Data, &result); err != nil {
		return Receipt{}, fmt.Errorf("the reply on %s is not a receipt: %w", request.Subject, err)
	}
	if result.Error != "" {
		return result, errors.New(result.Error)
	}
	return result, nil
}
