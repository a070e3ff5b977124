package natshost

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// notificationSubjects are the subjects that a client with no login may subscribe to, beside its inboxes.
	notificationSubjects = "*.notifications.*"
	// checkedPrefix is put before the subject of an anonymous request that creates a consumer.
	checkedPrefix  = "$TALLY.checked."
	forwardTimeout = 5 * time.Second
)

// streamSubject is a subject of the JetStream API, with % in place of a stream's name.
type streamSubject struct {
	pattern string
	// isChecked sends its requests to forwardConsumerRequest.
	isChecked bool
}

// readSubjects are what a client with no login needs in order to read a notification stream.
var readSubjects = []streamSubject{
	{pattern: "$JS.API.CONSUMER.CREATE.%", isChecked: true},
	{pattern: "$JS.API.CONSUMER.CREATE.%.>", isChecked: true},
	{pattern: "$JS.API.CONSUMER.DURABLE.CREATE.%.*", isChecked: true},
	{pattern: "$JS.API.CONSUMER.INFO.%.*"},
	{pattern: "$JS.API.CONSUMER.DELETE.%.*"},
	{pattern: "$JS.API.CONSUMER.NAMES.%"},
	{pattern: "$JS.API.CONSUMER.LIST.%"},
	{pattern: "$JS.API.CONSUMER.MSG.NEXT.%.*"},
	{pattern: "$JS.API.STREAM.MSG.GET.%"},
	{pattern: "$JS.ACK.%.>"},
}

// importNotifications lets the anonymous account read the notification stream of each namespace that has had a
// worker, and returns the subjects for that. A wildcard cannot match part of a token, so each stream is named.
func (a *authenticator) importNotifications() ([]string, error) {
	namespaces, err := a.directory.ListWorkerNamespaces()
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	var subjects []string
	for _, namespace := range namespaces {
		for _, api := range readSubjects {
			subject := strings.Replace(api.pattern, "%", namespace+"_notifications", 1)
			subjects = append(subjects, subject)
			if a.imported[subject] {
				continue
			}
			target := subject
			if api.isChecked {
				target = checkedPrefix + subject
			}
			// A pull request has many replies.
			if err := a.global.AddServiceExportWithResponse(target, server.Streamed, nil); err != nil {
				return nil, err
			}
			if err := a.anonymous.AddServiceImport(a.global, subject, target); err != nil {
				return nil, err
			}
			a.imported[subject] = true
		}
	}
	return subjects, nil
}

// forwardConsumerRequest passes on an anonymous client's request for a pull consumer. It refuses a push consumer,
// which would deliver to a subject of the client's choice in the account that has the streams.
func (h *Host) forwardConsumerRequest(message *nats.Msg) {
	var request server.CreateConsumerRequest
	if err := json.Unmarshal(message.Data, &request); err != nil || request.Config.DeliverSubject != "" {
		refusal, _ := json.Marshal(server.ApiResponse{Error: &server.ApiError{ // it is plain data
			Code:        400,
			Description: "a client with no login needs a valid request for a pull consumer: leave out deliver_subject",
		}})
		_ = message.Respond(refusal) // after a failure the client's request times out
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), forwardTimeout)
	defer cancel()
	reply, err := h.Conn.RequestWithContext(ctx, strings.TrimPrefix(message.Subject, checkedPrefix), message.Data)
	if err == nil {
		_ = message.Respond(reply.Data) // as above
	}
}
