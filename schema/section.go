package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/tallyline/tallyline/schema/event"
)

// ConfigError is an error in the configuration file.
type ConfigError struct {
	File    string
	Line    int
	Message string
}

func (e *ConfigError) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message) }

// section reads one YAML mapping strictly. Only the keys that were read are
// allowed, so each is named once, where it is read. Reading continues after an
// error; the first one is kept.
type section struct {
	firstError         *ConfigError // shared by the file's sections; Line is 0 while there is none
	path               string
	line               int
	keys               []*yaml.Node
	values             map[string]*yaml.Node
	knownKeys          []string
	openedWithoutError bool // there was no error when the section was opened

	mappings []*yaml.Node // collected so far, as an alias may lead back to one
}

func openSection(firstError *ConfigError, path string, node *yaml.Node) *section {
	s := &section{
		firstError: firstError, path: path, line: 1, values: map[string]*yaml.Node{},
		openedWithoutError: firstError.Line == 0,
	}
	if node == nil {
		return s
	}
	s.line = node.Line
	s.collectKeys(node)
	return s
}

// collectKeys adds a mapping's keys, and then those that it merges in with <<.
func (s *section) collectKeys(node *yaml.Node) {
	node = resolveAlias(node)
	if node.Kind != yaml.MappingNode {
		s.failLine(node.Line, s.path, "must be a mapping, written as key: value")
		return
	}
	merged := len(s.mappings) > 0
	s.mappings = append(s.mappings, node)
	var merges []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], resolveAlias(pair[1])
		_, repeated := s.values[key.Value]
		switch {
		case key.Tag == "!!merge":
			merges = append(merges, listItems(value)...)
		case !repeated:
			s.keys = append(s.keys, key)
			s.values[key.Value] = value
		case !merged:
			s.failLine(key.Line, s.joinPath(key.Value), "is given twice: remove one")
		}
	}
	for _, merge := range merges {
		if !slices.Contains(s.mappings, merge) {
			s.collectKeys(merge)
		}
	}
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// listItems returns a list's elements, or a single value as a list of one.
func listItems(node *yaml.Node) []*yaml.Node {
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	list := make([]*yaml.Node, len(node.Content))
	for i, item := range node.Content {
		list[i] = resolveAlias(item)
	}
	return list
}

func (s *section) joinPath(key string) string { return strings.Trim(s.path+"."+key, ".") }

func (s *section) failLine(line int, path, message string) {
	if s.firstError.Line == 0 {
		s.firstError.Line = line
		s.firstError.Message = strings.TrimPrefix(path+": "+message, ": ")
	}
}

// failKey records an error at the key's line, or at the section's if the key is absent.
func (s *section) failKey(key, format string, args ...any) {
	line := s.line
	if i := slices.IndexFunc(s.keys, func(k *yaml.Node) bool { return k.Value == key }); i >= 0 {
		line = s.keys[i].Line
	}
	s.failLine(line, s.joinPath(key), fmt.Sprintf(format, args...))
}

// refuseUnknownKeys refuses keys that were never read. A misspelt key explains the
// section's other errors, so it replaces them.
func (s *section) refuseUnknownKeys() {
	for _, key := range s.keys {
		if !slices.Contains(s.knownKeys, key.Value) {
			if s.openedWithoutError {
				s.firstError.Line = 0
			}
			s.failKey(key.Value, "unknown key: use %s", formatAlternatives(s.knownKeys))
			return
		}
	}
}

// readNode returns a key's value, or nil if the key is absent.
func (s *section) readNode(key string) *yaml.Node {
	if !slices.Contains(s.knownKeys, key) {
		s.knownKeys = append(s.knownKeys, key)
	}
	node := s.values[key]
	if node != nil && node.Tag == "!!null" {
		s.failKey(key, "has no value: give it one, or remove the key")
		return nil
	}
	return node
}

func (s *section) hasKey(key string) bool { return s.readNode(key) != nil }

func (s *section) requireKey(key, what string) {
	if !s.hasKey(key) {
		s.failKey(key, "is required: add %s", what)
	}
}

func (s *section) readSection(key string) *section {
	return openSection(s.firstError, s.joinPath(key), s.readNode(key))
}

// readScalar parses a key's single value, or returns fallback if the key is absent.
func readScalar[T any](s *section, key string, fallback T, parse func(string) (T, error)) T {
	node := s.readNode(key)
	if node == nil {
		return fallback
	}
	if node.Kind != yaml.ScalarNode || node.Value == "" {
		s.failKey(key, "must be one value that is not empty")
		return fallback
	}
	value, err := parse(node.Value)
	if err != nil {
		s.failKey(key, "%v", err)
		return fallback
	}
	return value
}

func (s *section) readText(key, fallback string) string {
	return readScalar(s, key, fallback, func(text string) (string, error) { return text, nil })
}

func (s *section) readValidText(key, fallback string, validate func(string) error) string {
	return readScalar(s, key, fallback, func(text string) (string, error) { return text, validate(text) })
}

// readChoice reads one of the options; the first is the default.
func (s *section) readChoice(key string, options ...string) string {
	return readScalar(s, key, options[0], func(text string) (string, error) {
		if !slices.Contains(options, text) {
			return "", fmt.Errorf("%q is not allowed: use %s", text, formatAlternatives(options))
		}
		return text, nil
	})
}

// readList reads one value or a list of different values.
func (s *section) readList(key string) []string {
	node := s.readNode(key)
	if node == nil {
		return nil
	}
	var list []string
	for _, item := range listItems(node) {
		if item.Kind != yaml.ScalarNode || item.Value == "" || item.Tag == "!!null" {
			s.failKey(key, "must be a name or a list of names")
		} else if slices.Contains(list, item.Value) {
			s.failKey(key, "lists %q twice: remove one", item.Value)
		}
		list = append(list, item.Value)
	}
	if len(list) == 0 {
		s.failKey(key, "is an empty list: fill it, or remove the key")
	}
	return list
}

func (s *section) readInteger(key string, fallback, minimum, maximum int64) int64 {
	return readScalar(s, key, fallback, func(text string) (int64, error) {
		n, err := event.ParseUnits(strings.ReplaceAll(text, "_", ""), 0)
		if err != nil || n < minimum || n > maximum {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, minimum, maximum)
		}
		return n, nil
	})
}

// readDuration reads a duration above zero.
func (s *section) readDuration(key string, fallback time.Duration) time.Duration {
	return readScalar(s, key, fallback, func(text string) (time.Duration, error) {
		d, err := ParseDuration(text)
		if err == nil && d < time.Millisecond {
			err = fmt.Errorf("%q is too short: use 1ms or more", text)
		}
		return d, err
	})
}

// readFraction reads 2% or 0.02.
func (s *section) readFraction(key string, fallback, minimum, maximum float64) float64 {
	return readScalar(s, key, fallback, func(text string) (float64, error) {
		number := text
		if percent, found := strings.CutSuffix(text, "%"); found {
			number = strings.TrimSpace(percent) + "e-2"
		}
		share, err := strconv.ParseFloat(number, 64)
		isInRange := share >= minimum && share <= maximum
		if err != nil || !isInRange {
			return 0, fmt.Errorf("%q is not a percentage from %.6g%% to %.6g%%", text, minimum*100, maximum*100)
		}
		return share, nil
	})
}

func (s *section) readSize(key string, fallback, minimum int64) int64 {
	return readScalar(s, key, fallback, func(text string) (int64, error) {
		if strings.Contains(text, ",") { // ParseBytes would read 1,5GB as 15GB
			return 0, fmt.Errorf("%q is ambiguous: write a size without a comma, such as 1.5GB or 1500MB", text)
		}
		n, err := humanize.ParseBytes(text)
		if err != nil || n > event.MaxUnits || int64(n) < minimum {
			return 0, fmt.Errorf("%q is not a size of %s or more, such as 2GB", text, humanize.Bytes(uint64(minimum)))
		}
		return int64(n), nil
	})
}

func (s *section) readTimezone(fallback string) string {
	return readScalar(s, "timezone", fallback, func(name string) (string, error) {
		_, err := event.LoadZone(name)
		return name, err
	})
}

func formatAlternatives(options []string) string {
	if last := len(options) - 1; last > 0 {
		return strings.Join(options[:last], ", ") + " or " + options[last]
	}
	return strings.Join(options, "")
}
