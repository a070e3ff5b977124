package testserver

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const restoreTimeout = 2 * time.Minute

// streamBackup is a stream's snapshot, in the chunks that the server sent.
type streamBackup struct {
	description server.JSApiStreamRestoreRequest
	chunks      [][]byte
}

// BackUpAndRestoreStream takes a snapshot of the named stream, deletes the stream, and restores it from the snapshot.
func BackUpAndRestoreStream(ctx context.Context, conn *nats.Conn, name string) error {
	ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
	defer cancel()
	backup, err := backUpStream(ctx, conn, name)
	if err != nil {
		return err
	}
	if _, err := requestAPI(ctx, conn, "$JS.API.STREAM.DELETE."+name, nil); err != nil {
		return err
	}
	return restoreStream(ctx, conn, name, backup)
}

func backUpStream(ctx context.Context, conn *nats.Conn, name string) (*streamBackup, error) {
	inbox, err := conn.SubscribeSync(nats.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	request := fmt.Appendf(nil, `{"deliver_subject":%q,"no_consumers":true}`, inbox.Subject)
	description, err := requestAPI(ctx, conn, "$JS.API.STREAM.SNAPSHOT."+name, request)
	if err != nil {
		return nil, err
	}
	backup := &streamBackup{}
	for {
		chunk, err := inbox.NextMsgWithContext(ctx)
		if err != nil {
			return nil, err
		}
		if len(chunk.Data) == 0 {
			return backup, json.Unmarshal(description, &backup.description)
		}
		backup.chunks = append(backup.chunks, chunk.Data)
		if chunk.Reply != "" {
			_ = chunk.Respond(nil) // the next read fails too
		}
	}
}

func restoreStream(ctx context.Context, conn *nats.Conn, name string, backup *streamBackup) error {
	request, err := json.Marshal(backup.description)
	if err != nil {
		return err
	}
	reply, err := requestAPI(ctx, conn, "$JS.API.STREAM.RESTORE."+name, request)
	if err != nil {
		return err
	}
	var restore server.JSApiStreamRestoreResponse
	if err := json.Unmarshal(reply, &restore); err != nil {
		return err
	}
	for _, chunk := range append(backup.chunks, nil) { // an empty chunk ends the restore
		if _, err := requestAPI(ctx, conn, restore.DeliverSubject, chunk); err != nil {
			return err
		}
	}
	return nil
}

// requestAPI returns the body of the reply, or the JetStream error in it.
func requestAPI(ctx context.Context, conn *nats.Conn, subject string, body []byte) ([]byte, error) {
	reply, err := conn.RequestWithContext(ctx, subject, body)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", subject, err)
	}
	var response server.ApiResponse
	if json.Unmarshal(reply.Data, &response) == nil && response.Error != nil {
		return nil, fmt.Errorf("%s: %w", subject, response.Error)
	}
	return reply.Data, nil
}
