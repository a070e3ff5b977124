package workload

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func generateBodies(spec Spec) (bodies [][]byte) {
	for m := range spec.Messages() {
		bodies = append(bodies, m.Body())
	}
	return bodies
}

func TestSeedDeterminesMessages(t *testing.T) {
	spec := Backlog(1, 1000, 100).Hostile()
	spec.PerMessage = 7
	first := generateBodies(spec)
	assert.Len(t, first, spec.MessageCount())
	assert.Equal(t, spec.Events, bytes.Count(bytes.Join(first, nil), []byte("\n")))
	assert.Equal(t, first, generateBodies(spec))
	spec.Seed++
	assert.NotEqual(t, first, generateBodies(spec))
}

func TestRoundRobinGeneratesEveryUser(t *testing.T) {
	spec := Backlog(1, 1000, 1000)
	users := map[string]bool{}
	spec.InSequence = true
	for m := range spec.Messages() {
		users[m.Events[0].User] = true
	}
	assert.Len(t, users, 1000)
}

func TestWideEventsAreValidAndAbout2KB(t *testing.T) {
	spec := Backlog(1, 1, 10)
	spec.Wide = true
	body := generateBodies(spec)[0]
	require.True(t, json.Valid(body), "%s", body)
	assert.InDelta(t, 2048, len(body), 200)
}
