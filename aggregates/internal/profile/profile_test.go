package profile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
)

func TestEachFieldKeepsItsLatestValueUntilTheMemberIsForgotten(t *testing.T) {
	view := viewtest.New(t, viewtest.StartRedis(t), "kind: profile, member: user, fields: [name, level]")
	view.Send(`"user":"a","name":"new"`, `"user":"a"`)
	view.Send(`"user":"a","name":"old","level":3,"time":"2026-01-01"`)
	q := aggregates.Query{View: "v", Member: "a"}
	profile, err := view.Reader.Profile(t.Context(), q)
	require.NoError(t, err)
	assert.Equal(t, aggregates.Fields{"name": []byte(`"new"`), "level": []byte("3")}, profile.Fields)
	assert.Equal(t, aggregates.ViewCounts{Applied: 2, Missing: 1}, view.ReadCounts())

	view.Forget("a")
	_, err = view.Reader.Profile(t.Context(), q)
	assert.ErrorIs(t, err, aggregates.ErrNoMember)
}
