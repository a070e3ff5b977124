package scenario

import (
	"context"
	"fmt"
	"time"

	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
	"github.com/tallyline/tallyline/pipeline/admin"
)

// notificationTimeout is how long CheckNotifications waits for a missing notification.
const notificationTimeout = time.Minute

// CheckNotifications compares the notification stream with a model's list, up to now, and returns its length.
func CheckNotifications(ctx context.Context, env *testenv.Env, model *oracle.Oracle) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, notificationTimeout)
	defer cancel()
	client := admin.New(admin.Options{Config: env.Config, NATS: env.NATS, Redis: env.Redis})
	counts, err := model.CheckNotifications(ctx, client, time.Now())
	if err != nil {
		return 0, fmt.Errorf("checking the notifications: %w", err)
	}
	total := 0
	for _, count := range counts {
		total += count
	}
	return total, nil
}
