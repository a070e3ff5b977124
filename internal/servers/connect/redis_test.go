package connect_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/servers/connect"
	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

// connectAndWrite connects to url and sets a key there.
func connectAndWrite(t *testing.T, url, key string) redis.UniversalClient {
	t.Helper()
	client, err := connect.Redis(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	require.NoError(t, client.Set(t.Context(), key, "1", 0).Err())
	return client
}

func requireConnectError(t *testing.T, url string) error {
	t.Helper()
	_, err := connect.Redis(t.Context(), url)
	require.Error(t, err, url)
	assert.NotContains(t, err.Error(), "hunter2", url)
	return err
}

func TestOneServerByEachFormOfAddress(t *testing.T) {
	t.Parallel()
	short, err := os.MkdirTemp("/tmp", "socket") // a socket's path must be short
	require.NoError(t, err)
	defer os.RemoveAll(short)
	socket := filepath.Join(short, "redis.sock")
	server := testserver.Redis(t, "--unixsocket", socket)

	connectAndWrite(t, server.URL(), "url")
	connectAndWrite(t, server.Addr(), "bare")
	connectAndWrite(t, "unix://"+socket, "socket")
	connectAndWrite(t, server.URL()+"/3", "in another database")
	assert.ElementsMatch(t, []string{"url", "bare", "socket"}, server.Client().Keys(t.Context(), "*").Val())
}

func TestTLSWithClientCertificateAndACLUser(t *testing.T) {
	t.Parallel()
	cert, key := testserver.Certificate(t)
	port := strconv.Itoa(testserver.FreePort())
	server := testserver.Redis(t, "--tls-port", port,
		"--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert)
	admin := server.Client()
	require.NoError(t, admin.Do(t.Context(), "acl", "setuser", "app", "on", ">hunter2/@", "~*", "+set").Err())
	url := func(password, parameters string) string {
		return fmt.Sprintf("rediss://app:%s@127.0.0.1:%s?%s", password, port, parameters)
	}
	files := fmt.Sprintf("tls_ca=%s&tls_cert=%s&tls_key=%s", cert, cert, key)

	client := connectAndWrite(t, url("hunter2%2F%40", files), "k")
	assert.ErrorContains(t, client.Get(t.Context(), "k").Err(), "NOPERM", "it is that user")

	assert.ErrorContains(t, requireConnectError(t, url("hunter2", files)), "refused the login")
	assert.ErrorContains(t, requireConnectError(t, url("hunter2%2F%40", "")), "unknown authority")
	assert.ErrorContains(t, requireConnectError(t, url("hunter2%2F%40", files+"&tls_server_name=other")), "other")
	assert.Error(t, requireConnectError(t, url("hunter2%2F%40", "tls_ca="+cert)), "no client certificate")
}

func TestClusterIsDetectedFromAnySeed(t *testing.T) {
	t.Parallel()
	nodes := testserver.RedisCluster(t, 2)
	client := connectAndWrite(t, "redis://"+testserver.FreeAddr()+"?addr="+nodes[1].Addr(), "a")
	require.NoError(t, client.Set(t.Context(), "b", "1", 0).Err())
	for _, node := range nodes {
		assert.EqualValues(t, 1, node.Client().DBSize(t.Context()).Val())
	}
}

func TestDatabaseNumberOnAClusterIsRefused(t *testing.T) {
	t.Parallel()
	redisCluster := testserver.Redis(t, "--cluster-enabled", "yes",
		"--cluster-port", strconv.Itoa(testserver.FreePort()))
	for _, addr := range []string{redisCluster.Addr(), startMultiDatabaseClusterMock(t)} {
		for _, suffix := range []string{"/2", "?db=2"} {
			err := requireConnectError(t, "redis://"+addr+suffix)
			assert.ErrorIs(t, err, connect.ErrSetting)
			assert.ErrorContains(t, err, "selects database 2")
		}
	}
}

// startMultiDatabaseClusterMock answers as a node of a Valkey 9 cluster does: it reports cluster mode, and accepts
// SELECT. It returns its address.
func startMultiDatabaseClusterMock(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	replies := map[string]string{"hello": "%1\r\n+mode\r\n+cluster\r\n", "select": "+OK\r\n"}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				_, _ = io.WriteString(conn, replies[lines.Text()])
			}
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestSentinelLeadsToThePrimary(t *testing.T) {
	t.Parallel()
	primary := testserver.Redis(t, "--requirepass", "hunter2")
	sentinel := testserver.Sentinel(t, "main", primary, "sentinel auth-pass main hunter2", "requirepass other")
	url := "redis://:hunter2@" + testserver.FreeAddr() + "?sentinel_password=other&addr=" + sentinel.Addr()

	client := connectAndWrite(t, url+"&master_name=main", "k")
	assert.Contains(t, client.Info(t.Context(), "server").Val(), fmt.Sprint("tcp_port:", primary.Port))

	assert.ErrorContains(t, requireConnectError(t, url+"&master_name=mian"), "mian")
	assert.ErrorContains(t, requireConnectError(t, "redis://:other@"+sentinel.Addr()), "master_name")
}

func TestBadURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	t.Parallel()
	addr := testserver.FreeAddr()
	for _, url := range []string{
		"redis://:hunter2", "redis://:hunter2%@" + addr, "redis://:hunter2/x@" + addr, "redis://:1/hunter2@" + addr,
		"redis://:1?hunter2@" + addr, "redis://:1#hunter2@" + addr, "redis://u:a@b/hunter2@" + addr,
		"http://:hunter2@" + addr, "redis://:hunter2@" + addr + "/x", "redis://" + addr + "?pasword=hunter2",
		"redis://" + addr + "?sentinel_password=hunter2%zz", "redis://:hunter2@" + addr + "?tls_ca=ca.pem",
		"rediss://:hunter2@" + addr + "?tls_ca=absent.pem",
	} {
		assert.ErrorIs(t, requireConnectError(t, url), connect.ErrSetting, url)
	}
	err := requireConnectError(t, "redis://:hunter2@"+addr)
	assert.ErrorIs(t, err, connect.ErrUnreachable)
	assert.ErrorContains(t, err, addr)
}
