package records

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	logTime      = "[17/May/2015:10:05:03 +0000]"
	combinedLine = `192.0.2.7 - ada ` + logTime + ` "GET /a/b?x=1&y=? HTTP/1.1" 200 512 "https://example.com/" "curl/8"`
)

func TestAccessLogFields(t *testing.T) {
	for _, c := range []struct{ name, line, expected string }{
		{"combined", combinedLine, `"ip":"192.0.2.7","user":"ada","method":"GET","path":"/a/b","query":"x=1&y=?",
			"status":200,"bytes":512,"referrer":"https://example.com/","user_agent":"curl/8"`},
		{"common", `::1 - - ` + logTime + ` "GET /" 304 -`, `"ip":"::1","method":"GET","path":"/","status":304`},
		{"not HTTP", `h - "" ` + logTime + ` "\x16\x03 \x01" 000 0 "-" "-"`, `"ip":"h","status":0,"bytes":0`},
		{"spaces", `h - ada l ` + logTime + ` "GET /a b HTTP/1.0" - -`,
			`"ip":"h","user":"ada l","method":"GET","path":"/a b"`},
		{"escapes", `h - - ` + logTime + ` "-" - - "\xC3\xA9\x22\xff" "a \"b\" \\"`,
			`"ip":"h","referrer":"é\"\\xFF","user_agent":"a \"b\" \\"`},
		{"raw bytes", `h - - ` + logTime + ` "-" - - "-" "` + "\xe9\"", `"ip":"h","user_agent":"\\xE9"`},
		{"truncated", `h - - ` + logTime + ` "-" - - "-" "Mozilla (`, `"ip":"h","user_agent":"Mozilla ("`},
		{"virtual host", `example.com:443 192.0.2.7 - - ` + logTime + ` "-" 408 -`, `"ip":"192.0.2.7","status":408`},
		{"proxies", `192.0.2.7, 192.0.2.8 - - ` + logTime + ` "-" 408 -`, `"ip":"192.0.2.7","status":408`},
	} {
		t.Run(c.name, func(t *testing.T) {
			events, file := readAllEvents(t, c.line+"\r\n", Options{})
			require.Len(t, events, 1)
			assert.JSONEq(t, `{"time":"17/May/2015:10:05:03 +0000",`+c.expected+`}`, events[0])
			assert.Equal(t, FormatAccessLog, file.Format)
			assert.Empty(t, file.Notes)
		})
	}
}

func TestMalformedLogLinesAndExtraFieldsAreNoted(t *testing.T) {
	content := `1.1" 200 5` + "\n\n" + combinedLine + ` "10.0.0.1"` + "\n"
	events, file := readAllEvents(t, compressGzip(content), Options{})
	require.Len(t, events, 2)
	assert.Equal(t, `1.1" 200 5`, events[0])
	assert.Regexp(t, `line 1: is not in Common.*\nline 3: .*10.0.0.1.* left out`, strings.Join(file.Notes, "\n"))
}

func TestALogLineInsideAnotherFormatIsNotAnAccessLog(t *testing.T) {
	const line = `h - - ` + logTime + ` "GET /" 200 5`
	for content, expected := range map[string]Format{
		"id,line\n1," + line + "\n":                              FormatTable,
		`{"line":"` + strings.ReplaceAll(line, `"`, `\"`) + `"}`: FormatJSON,
	} {
		_, file := readAllEvents(t, content, Options{})
		assert.Equal(t, expected, file.Format, content)
	}
}

func TestAnAccessLogInAPipeIsStreamed(t *testing.T) {
	source, sink := io.Pipe()
	go io.WriteString(sink, combinedLine+"\n") //nolint:errcheck // the test would hang
	file, err := Open(Stdin, Options{Stdin: source})
	require.NoError(t, err)
	require.NoError(t, file.Each(func(event []byte) error {
		assert.Contains(t, string(event), `"path":"/a/b"`)
		return sink.Close()
	}))
}
