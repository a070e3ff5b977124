package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

// readManualBlock returns a marked block of the operations page, so that what is
// tested is what is written there.
func readManualBlock(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/operations.md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)<!-- test: " + name + " -->\n```\\w*\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, block, name)
	return string(block[1])
}

func (p *project) runManualBlock(name string) {
	p.t.Helper()
	p.requireSuccess(p.run("sh", "-ec", readManualBlock(p.t, name)))
}

func TestEmbeddedBackupAndRestore(t *testing.T) {
	p := newProject(t, pointsConfig)
	p.send(annScores)
	p.runManualBlock("embedded backup")
	p.send(`{"user":"ann","points":10}`)

	p.runManualBlock("embedded restore")
	assert.Equal(t, "ann=1", p.readBoard("points"))
	p.send(`{"user":"ann","points":100}`)
	assert.Equal(t, "ann=101", p.readBoard("points"))
}

func TestTheDocumentedACLUserIsEnough(t *testing.T) {
	p := newProject(t, "events: {id: id}"+pointsConfig)
	_, redis := p.useExternalServers()
	var command []any
	for word := range strings.FieldsSeq(readManualBlock(t, "acl")) {
		command = append(command, word)
	}
	admin := redis.Client()
	require.NoError(t, admin.Do(t.Context(), command...).Err())
	p.env = append(p.env, "REDIS_URL=redis://tally:PASSWORD@"+redis.Addr())

	worker := p.start().waitUntilReady()
	p.send(`{"id":1,"user":"ann","points":1}`)
	p.worker("rebuild", "points")
	assert.Equal(t, "ann=1", p.readBoard("points"))
	worker.terminate()
	assert.Empty(t, admin.ACLLog(t.Context(), 10).Val(), "commands that were denied")
}

// newPartitionedProject starts a NATS with the manual's mapping, and a Redis Cluster.
func newPartitionedProject(t *testing.T) (*project, *testserver.NATSServer) {
	t.Helper()
	p := newProject(t, readManualBlock(t, "partitioned"))
	p.write("nats.conf", readManualBlock(t, "mapping"))
	nats := testserver.NATS(t, func(o *server.Options) {
		require.NoError(t, o.ProcessConfigFile(filepath.Join(p.dir, "nats.conf")))
	})
	p.env = append(p.env, "NATS_URL="+nats.URL(), "REDIS_URL="+testserver.RedisCluster(t, 2)[0].URL())
	return p, nats
}

func TestThePartitionRecipeSpreadsOneSubjectOverStreams(t *testing.T) {
	p, nats := newPartitionedProject(t)
	js, err := jetstream.New(nats.Connect())
	require.NoError(t, err)
	for n := range 4 {
		_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{
			Name: fmt.Sprint("CLICKS_", n), Subjects: []string{fmt.Sprint("clicks_part.", n)},
		})
		require.NoError(t, err)
	}
	p.start().waitUntilReady()
	p.start().waitUntilReady()

	used := map[string]bool{}
	for i := range 40 {
		user := fmt.Sprint("u", i%8)
		ack, err := js.Publish(t.Context(), "clicks."+user, fmt.Appendf(nil, `{"user":%q}`, user))
		require.NoError(t, err)
		used[ack.Stream] = true
	}
	assert.Len(t, used, 4)
	p.query("status", "--wait")
	assert.Equal(t, "u0=5 u1=5 u2=5 u3=5 u4=5 u5=5 u6=5 u7=5", p.readBoard("clicks"))
}
