package pipeline

import (
	"context"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/ingress"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/submit"
)

func newSubmitServer(d Deployment, db *store.Store) *submit.Server {
	js := d.newJetStream()
	publisher := ingress.NewPublisher(js, d.Config, d.PublishSubject)
	return submit.NewServer(js, db, publisher, aggregates.NewReader(d.Redis, d.Config.Namespace))
}

// Submit does what a request to <namespace>.submit does, with its headers. It is safe to call while Run runs.
func (w *Worker) Submit(ctx context.Context, event []byte, header map[string][]string) (Receipt, error) {
	return w.submitServer.Submit(ctx, event, header)
}
