package safetext_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/internal/safetext"
)

const controlCharacters = "\x00\a\b\t\n\r\x1b\x7f\u0085\u009b\u061c\u200f\u2028\u202e\u2066"

var unsafeText = rapid.StringOf(rapid.RuneFrom([]rune(controlCharacters + `\"=-;' tné日👩`)))

func TestLineEscapesControlCharacters(t *testing.T) {
	assert.Equal(t, `\x1b[2Ja\tb\nc\u202ed\u009b\xff`, safetext.Line("\x1b[2Ja\tb\nc\u202ed\u009b\xff"))
	const ordinary = "Zoë 日本 עברית 👩\u200d🚀 a\\/b \"q\""
	assert.Equal(t, ordinary, safetext.Line(ordinary))
}

func TestFieldIsReversible(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := unsafeText.Draw(t, "text")
		field := safetext.Field(text)
		require.False(t, strings.ContainsAny(field, controlCharacters), "%q", field)
		unescaped, err := strconv.Unquote(`"` + strings.ReplaceAll(field, `"`, `\"`) + `"`)
		require.NoError(t, err)
		require.Equal(t, text, unescaped)
	})
}

func TestJSONDecodesToTheSameValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := unsafeText.Draw(t, "text")
		encoded, err := json.Marshal(text)
		require.NoError(t, err)
		document := safetext.JSON(string(encoded))
		require.False(t, strings.ContainsAny(document, controlCharacters), "%q", document)
		var decoded string
		require.NoError(t, json.Unmarshal([]byte(document), &decoded))
		require.Equal(t, text, decoded)
	})
}

func TestCellEscapesFormulasAndKeepsNumbers(t *testing.T) {
	for text, expected := range map[string]string{
		"=1+1":      "'=1+1",
		"+1":        "'+1",
		"-1+1":      "'-1+1",
		"@SUM(A1)":  "'@SUM(A1)",
		"  =1+1":    "'  =1+1",
		"\t=1+1":    "'\t=1+1",
		"\r=1+1":    `\r=1+1`,
		"＝1+1":      "'＝1+1",
		"a;=1+1":    "a;'=1+1",
		"-5\n=1+1":  "'-5\n'=1+1",
		"-5":        "-5",
		"-12.50":    "-12.50",
		"a-b=c":     "a-b=c",
		"two\nrows": "two\nrows",
	} {
		assert.Equal(t, expected, safetext.Cell(text), "%q", text)
	}
}
