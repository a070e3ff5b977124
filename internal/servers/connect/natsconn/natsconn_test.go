package natsconn_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/servers/connect"
	"github.com/tallyline/tallyline/internal/servers/connect/natsconn"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

// tryConnect connects with some variables set, given as name, value, name, value.
func tryConnect(t *testing.T, urls, context string, variables ...string) error {
	t.Helper()
	for i := 0; i < len(variables); i += 2 {
		t.Setenv(variables[i], variables[i+1])
		defer t.Setenv(variables[i], "")
	}
	conn, err := natsconn.Connect(urls, context, zerolog.Nop())
	if err != nil {
		assert.NotContains(t, err.Error(), "hunter2")
		return err
	}
	defer conn.Close()
	return conn.Flush()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeSecretFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestPasswordsTokensAndKeys(t *testing.T) {
	key := must(nkeys.CreateUser())
	users := testserver.NATS(t, func(o *server.Options) {
		o.Users = []*server.User{{Username: "app", Password: "hunter2"}}
		o.Nkeys = []*server.NkeyUser{{Nkey: must(key.PublicKey())}}
	})
	assert.NoError(t, tryConnect(t, testserver.FreeAddr()+",nats://app:hunter2@"+users.Addr(), ""))
	assert.NoError(t, tryConnect(t, users.URL(), "", "NATS_USER", "app", "NATS_PASSWORD", "hunter2"))
	assert.NoError(t, tryConnect(t, users.URL(), "", "NATS_NKEY", writeSecretFile(t, must(key.Seed()))))
	assert.ErrorContains(t, tryConnect(t, "nats://other:hunter2@"+users.Addr(), ""), "refused the login")

	tokens := testserver.NATS(t, func(o *server.Options) { o.Authorization = "hunter2" })
	assert.NoError(t, tryConnect(t, tokens.URL(), "", "NATS_TOKEN", "hunter2"))
	assert.NoError(t, tryConnect(t, tokens.URL(), "", "NATS_USER", "hunter2"))
}

func TestCredentials(t *testing.T) {
	operator, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	resolver := &server.MemAccResolver{}
	accountID := must(account.PublicKey())
	require.NoError(t, resolver.Store(accountID, must(jwt.NewAccountClaims(accountID).Encode(operator))))
	nats := testserver.NATS(t, func(o *server.Options) {
		o.JetStream, o.TrustedKeys, o.AccountResolver = false, []string{must(operator.PublicKey())}, resolver
	})
	token, seed := must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), must(user.Seed())

	credentialsPath := writeSecretFile(t, must(jwt.FormatUserConfig(token, seed)))
	assert.NoError(t, tryConnect(t, nats.URL(), "", "NATS_CREDS", credentialsPath))
	assert.NoError(t, tryConnect(t, nats.URL(), "", "NATS_JWT", token, "NATS_SEED", writeSecretFile(t, seed)))
	assert.ErrorContains(t, tryConnect(t, nats.URL(), ""), "NATS_CREDS")
}

func TestTLSAndContexts(t *testing.T) {
	cert, key := testserver.Certificate(t)
	nats := testserver.NATS(t, func(o *server.Options) {
		o.TLSConfig = must(server.GenTLSConfig(&server.TLSConfigOpts{
			CertFile: cert, KeyFile: key, CaFile: cert, Verify: true,
		}))
		o.TLSVerify, o.TLSTimeout = true, 10
	})
	assert.NoError(t, tryConnect(t, "tls://"+nats.Addr(), "", "NATS_CA", cert, "NATS_CERT", cert, "NATS_KEY", key))
	assert.ErrorContains(t, tryConnect(t, nats.URL(), ""), "certificate")

	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	contexts := filepath.Join(os.Getenv("XDG_CONFIG_HOME"), "nats", "context")
	require.NoError(t, os.MkdirAll(contexts, 0o700))
	save := func(name, url, domain string) {
		text := fmt.Appendf(nil, `{"url":%q,"ca":%q,"cert":%[2]q,"key":%q,"jetstream_domain":%q}`,
			url, cert, key, domain)
		require.NoError(t, os.WriteFile(filepath.Join(contexts, name+".json"), text, 0o600))
	}
	save("live", nats.URL(), "")
	save("moved", testserver.FreeAddr(), "")
	save("leaf", nats.URL(), "hub")
	save("broken", "nats://app:hunter2%@"+nats.Addr(), "")

	assert.NoError(t, tryConnect(t, "", "live"))
	assert.ErrorIs(t, tryConnect(t, "", "moved"), connect.ErrUnreachable)
	assert.NoError(t, tryConnect(t, nats.URL(), "moved"), "a URL overrides the context's")
	assert.ErrorContains(t, tryConnect(t, "", "leaf"), "domain")
	assert.ErrorIs(t, tryConnect(t, "", "broken"), connect.ErrSetting)
	assert.ErrorContains(t, tryConnect(t, "", "absent"), `unknown context "absent"`)
}

func TestBadSettingsAreRefusedWithoutTheirSecret(t *testing.T) {
	addr := testserver.FreeAddr()
	assert.ErrorIs(t, tryConnect(t, "nats://app:hunter2/x@"+addr, ""), connect.ErrSetting)
	assert.ErrorIs(t, tryConnect(t, "nats://app:hunter2@"+addr, ""), connect.ErrUnreachable)
	for _, name := range []string{"NATS_CREDS", "NATS_NKEY", "NATS_CERT", "NATS_CA"} {
		err := tryConnect(t, addr, "", name, "hunter2")
		assert.ErrorIs(t, err, connect.ErrSetting)
		assert.ErrorContains(t, err, name)
	}
}
