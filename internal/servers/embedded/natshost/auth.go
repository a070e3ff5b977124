package natshost

import (
	"encoding/base64"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/tallyline/tallyline/internal/servers/embedded"
)

// anonymousSubjects are the subjects that a client with no login may publish to. Publishers use the API
// subjects, which return names, configuration and counters, and no messages.
var anonymousSubjects = []string{
	"*.events", "*.events.>", "*.submit", "$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.INFO.*",
}

// authenticator puts a client that proves possession of key in the global account, which has the streams, and a
// client with no NKey in a separate account that imports anonymousSubjects as services.
//
// Permissions within one account would not be enough: they do not cover reply subjects, so a client could have an
// acknowledgement delivered to a control subject, and stored there.
type authenticator struct {
	key       nkeys.KeyPair
	ready     chan struct{}   // closed when the server has started, or failed to
	anonymous *server.Account // nil if it failed to
	global    *server.Account
	directory embedded.DataDirectory

	mu       sync.Mutex
	imported map[string]bool // the subjects that importNotifications has imported
}

// createAnonymousAccount must be called after the server has started. A server that starts with a second account
// does not enable JetStream in the global one.
func (a *authenticator) createAnonymousAccount(natsServer *server.Server) error {
	account, err := natsServer.RegisterAccount("anonymous")
	if err != nil {
		return err
	}
	global := natsServer.GlobalAccount()
	for _, subject := range anonymousSubjects {
		if err := global.AddServiceExport(subject, nil); err != nil {
			return err
		}
		if err := account.AddServiceImport(global, subject, subject); err != nil {
			return err
		}
	}
	if err := global.AddStreamExport(notificationSubjects, nil); err != nil {
		return err
	}
	if err := account.AddStreamImport(global, notificationSubjects, ""); err != nil {
		return err
	}
	a.anonymous = account
	a.global = global
	return nil
}

// Check implements server.Authentication.
func (a *authenticator) Check(client server.ClientAuthentication) bool {
	<-a.ready
	if a.anonymous == nil {
		return false
	}
	options := client.GetOpts()
	if options.Nkey == "" {
		subjects, err := a.importNotifications()
		subjects = append(subjects, anonymousSubjects...)
		client.RegisterUser(&server.User{Account: a.anonymous, Permissions: &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: subjects, Deny: []string{"$KV.>", "$O.>"}},
			Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>", "*.notifications.>"}},
		}})
		return err == nil
	}
	signature, err := base64.RawURLEncoding.DecodeString(options.Sig)
	return err == nil && a.key.Verify(client.GetNonce(), signature) == nil
}
