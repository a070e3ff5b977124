package identity

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newMatcher(t *testing.T, fields []Field, values ...string) *Matcher {
	t.Helper()
	matcher := &Matcher{}
	require.NoError(t, matcher.AddAlternative(fields, values))
	return matcher
}

func TestCompositeMemberMatchesOnlyWithEveryPart(t *testing.T) {
	matcher := newMatcher(t, []Field{{Name: "user"}, {Name: "team"}}, "ada", MissingPart)
	assert.True(t, matcher.MatchesParts([]string{"team", "user"}, []string{MissingPart, "ada"}))
	assert.False(t, matcher.MatchesParts([]string{"team", "user"}, []string{"red", "ada"}))
	assert.False(t, matcher.MatchesParts([]string{"user"}, []string{"ada"}))
	assert.Equal(t, Yes, matcher.MatchEntry(Entry{Object: `{"user":"ada"}`}))
}

func TestEntryWithoutTheFieldMatchesByTag(t *testing.T) {
	user := Field{Name: "user"}
	matcher := newMatcher(t, []Field{user}, "ada")
	teamTag := Field{Name: "team"}.NewTagger().AppendTag(nil, "ada")
	entry := Entry{Object: `{"points":1}`, Fields: []string{"points"}, Tags: string(teamTag)}
	assert.Equal(t, Unknown, matcher.MatchEntry(entry))
	for member, expected := range map[string]Match{"ada": Yes, "bo": No} {
		entry.Tags = string(user.NewTagger().AppendTag(teamTag, member))
		assert.Equal(t, expected, matcher.MatchEntry(entry), member)
	}
}

func TestRejectedEventMatchesEvenIfMalformed(t *testing.T) {
	matcher := newMatcher(t, []Field{{Name: "user"}}, "ada")
	for raw, expected := range map[string]Match{
		`{"user":"ada"}`:             Yes,
		`{"user":"adam"}`:            No,
		`{"team":"ada"}`:             No,
		`{"points":,"user" : "ada"}`: Yes,
		`{"user":"ad`:                Unknown,
	} {
		assert.Equal(t, expected, matcher.MatchRejected(raw), raw)
	}
}

func TestIndexReturnsTheHighestOrdinalThatMatches(t *testing.T) {
	user, team := Field{Name: "user"}, Field{Name: "team"}
	var index Index
	require.NoError(t, index.Add([]Field{user}, []string{"ada"}, 1))
	require.NoError(t, index.Add([]Field{user, team}, []string{"ada", MissingPart}, 2))
	require.NoError(t, index.Add([]Field{{Name: "$item", ForEach: "friends"}}, []string{"cy"}, 3))
	assert.Equal(t, 1, index.FindParts([]string{"team", "user"}, []string{"red", "ada"}))
	assert.Equal(t, 2, index.FindParts([]string{"team", "user"}, []string{MissingPart, "ada"}))
	assert.Zero(t, index.FindParts([]string{"team"}, []string{"ada"}))
	for raw, expected := range map[string]int{
		`{"user":"ada","team":"red"}`: 1,
		`{"user":"ada"}`:              2,
		`{"friends":["bo","cy"]}`:     3,
		`{"points":"1,"user":"ada"`:   1,
		`{"user":"adam"}`:             0,
	} {
		assert.Equal(t, expected, index.FindRejected(raw), raw)
	}
}
