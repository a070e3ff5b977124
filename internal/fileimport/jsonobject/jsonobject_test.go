package jsonobject

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseReturnsMembersAsWritten(t *testing.T) {
	var parser Parser
	members, ok := parser.Parse([]byte(`{"\u0061": [1, 2] , "a":1.50}`))
	require.True(t, ok)
	require.Equal(t, []Member{
		{Name: []byte(`"\u0061"`), NameOffset: 1, Value: []byte("[1, 2]")},
		{Name: []byte(`"a"`), NameOffset: 20, Value: []byte("1.50")},
	}, members)
	assert.Equal(t, "a", Unquote(members[0].Name))
}

func TestParseRefusesAllButOneValidObject(t *testing.T) {
	var parser Parser
	for _, text := range []string{
		"", "[]", "7", "{", `{"a"}`, `{"a":NaN}`, `{"a":1,}`, `{"a":1]`, "{1}", "{}{}", "{}x",
	} {
		_, ok := parser.Parse([]byte(text))
		assert.False(t, ok, text)
	}
}
