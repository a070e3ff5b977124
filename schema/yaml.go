package schema

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var (
	yamlErrorPattern = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// syntaxPattern matches the start of a line up to its value: the indentation, a key and the space after it.
	syntaxPattern = regexp.MustCompile(`^[\s\pZ\p{Cf}-]*(?:[\w$.-]+[\s\pZ]*:[\s\pZ]*)?`)
)

// parseYAML returns the file's only document, or nil if it is empty or invalid.
func parseYAML(firstError *ConfigError, data []byte) *yaml.Node {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var document, second yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err != nil {
		match := yamlErrorPattern.FindStringSubmatch(err.Error())
		line, _ := strconv.Atoi(match[1])
		firstError.Line = max(1, line)
		firstError.Message = "not valid YAML: " + match[2]
		explainSyntaxError(firstError, string(data))
		return nil
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		firstError.Line = max(1, second.Line)
		firstError.Message = "a second YAML document starts here: remove the ---"
	}
	return document.Content[0]
}

// explainSyntaxError replaces the parser's message if a line has a known artifact of pasting or saving text.
func explainSyntaxError(syntaxError *ConfigError, text string) {
	for index, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		if message := findPasteError(line); message != "" {
			syntaxError.Line = index + 1
			syntaxError.Message = "not valid YAML: " + message
			return
		}
	}
}

func findPasteError(line string) string {
	if !utf8.ValidString(line) {
		return "the line is not valid UTF-8: save the file as UTF-8"
	}
	content := strings.TrimLeft(line, " ")
	if strings.HasPrefix(content, "```") {
		return "the line is a Markdown code fence: remove it"
	}
	if strings.HasPrefix(content, "\t") {
		return "the line is indented with a tab: indent with spaces"
	}
	for _, character := range syntaxPattern.FindString(content) {
		if isInvisible(character) {
			return "the line contains " + describeCharacter(character) + ": replace it with an ordinary space"
		}
	}
	return ""
}

// checkPlainScalar refuses an unquoted key or value that starts or ends with an invisible
// character or is enclosed in typographic quotes. YAML would make those part of the text.
func checkPlainScalar(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode || node.Style != 0 {
		return nil
	}
	first, _ := utf8.DecodeRuneInString(node.Value)
	last, _ := utf8.DecodeLastRuneInString(node.Value)
	if strings.ContainsRune("“„‘", first) && strings.ContainsRune("”“’", last) {
		return fmt.Errorf(`%s is in typographic quotes: use " or '`, node.Value)
	}
	for _, character := range []rune{first, last} {
		if isInvisible(character) {
			return fmt.Errorf("%+q contains %s: replace it with an ordinary space, or quote the text",
				node.Value, describeCharacter(character))
		}
	}
	return nil
}

// checkPlainScalars applies checkPlainScalar to node and its descendants, and records the first error.
func checkPlainScalars(firstError *ConfigError, node *yaml.Node) {
	if node == nil || firstError.Line != 0 {
		return
	}
	if err := checkPlainScalar(node); err != nil {
		firstError.Line = node.Line
		firstError.Message = err.Error()
	}
	for _, child := range node.Content {
		checkPlainScalars(firstError, child)
	}
}

// isInvisible reports whether character is a non-ASCII space, which YAML does not treat as whitespace.
func isInvisible(character rune) bool {
	const zeroWidthSpace, byteOrderMark = '\u200b', '\ufeff'
	return character == zeroWidthSpace || character == byteOrderMark ||
		character > ' ' && unicode.Is(unicode.Zs, character)
}

func describeCharacter(character rune) string {
	if character == '\u00a0' {
		return "a no-break space (U+00A0)"
	}
	return fmt.Sprintf("a non-ASCII space (%U)", character)
}
