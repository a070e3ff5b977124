package event

import (
	"errors"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
	"github.com/zeebo/xxh3"
)

// pathNode is a node in a trie of dotted field paths.
type pathNode struct {
	slot Slot // noSlot unless a path ends here
	// descendants maps the relative path of every node below this one to that
	// node, because a JSON key may itself contain dots.
	descendants map[string]*pathNode
	// headCache holds the member heads of the previous object, by position. Consecutive events
	// usually have the same keys, so one comparison replaces reading a key and hashing it twice.
	headCache []memberHead
}

// memberHead is the text before a member's value: the opening bracket or the comma and, in an object, the key.
type memberHead struct {
	text    string
	node    *pathNode // nil if no path matches the key
	keyHash uint64
}

const (
	maxCachedHeads     = 256
	maxCachedHeadBytes = 128
	// The parser is faster on longer strings.
	maxPlainStringBytes = 64
)

var errSyntax = errors.New("not valid JSON")

func (n *pathNode) insert(path string, slot Slot) {
	ancestors := []*pathNode{n}
	segments := strings.Split(path, ".")
	for end, segment := range segments {
		node := ancestors[end].descendants[segment]
		if node == nil {
			node = &pathNode{slot: noSlot}
		}
		for start, ancestor := range ancestors {
			if ancestor.descendants == nil {
				ancestor.descendants = map[string]*pathNode{}
			}
			ancestor.descendants[strings.Join(segments[start:end+1], ".")] = node
		}
		ancestors = append(ancestors, node)
	}
	ancestors[len(segments)].slot = slot
}

// findCachedHead returns the head with which text starts, if the previous object had it at position. n may be nil.
func (n *pathNode) findCachedHead(position int, text string) *memberHead {
	if n != nil && position < len(n.headCache) && strings.HasPrefix(text, n.headCache[position].text) {
		return &n.headCache[position]
	}
	return nil
}

// cacheHead remembers a valid head of an object's member. n may be nil.
func (n *pathNode) cacheHead(position int, head memberHead) {
	if n == nil || position > len(n.headCache) || position >= maxCachedHeads || len(head.text) > maxCachedHeadBytes {
		return
	}
	if position == len(n.headCache) {
		n.headCache = append(n.headCache, memberHead{})
	}
	head.text = strings.Clone(head.text) // or it would retain the message
	n.headCache[position] = head
}

// objectScanner validates a JSON object, extracts the fields in a path trie and
// computes the object's fingerprint, all in one pass.
//
// The fingerprint is the sum of the hashes of the object's members, so it does
// not depend on their order. It is part of the stored format.
type objectScanner struct {
	root             *pathNode
	needsFingerprint bool
	parser           jx.Decoder

	// The results of scanObject.
	values      []Value // by Slot; the caller supplies it, zeroed
	fingerprint uint64

	unescapedBytes int // a running total of the memory allocated for values
}

func (s *objectScanner) scanObject(raw string) error {
	raw = trimSpace(raw)
	if !startsContainer(raw) {
		return errSyntax
	}
	hashSum, rest, err := s.scanMembers(raw, s.root)
	s.fingerprint = hashSum
	if err == nil && rest != "" {
		return errSyntax
	}
	return err
}

func startsContainer(text string) bool { return text != "" && (text[0] == '{' || text[0] == '[') }

// scanMembers reads the object or array at the start of text. It returns the sum of
// its members' hashes, and the text after it. parent is nil if no path leads into it.
func (s *objectScanner) scanMembers(text string, parent *pathNode) (hashSum uint64, rest string, err error) {
	isObject := text[0] == '{'
	for position := 0; ; position++ {
		head := parent.findCachedHead(position, text)
		if head == nil || !isObject {
			if afterEnd, isEnd := cutContainerEnd(text, position, isObject); isEnd {
				return hashSum, afterEnd, nil
			}
			newHead, err := s.readHead(text, position, isObject, parent)
			if err != nil {
				return 0, "", err
			}
			head = &newHead
		}
		hash, afterValue, err := s.scanValue(trimLeftSpace(text[len(head.text):]), head)
		if err != nil {
			return 0, "", err
		}
		hashSum += hash
		text = afterValue
	}
}

// cutContainerEnd returns the text after the closing bracket, if that comes instead of the member at position.
func cutContainerEnd(text string, position int, isObject bool) (rest string, isEnd bool) {
	if position == 0 {
		text = text[1:]
	}
	closer := byte(']')
	if isObject {
		closer = '}'
	}
	text = trimLeftSpace(text)
	if text == "" || text[0] != closer {
		return "", false
	}
	return text[1:], true
}

// readHead validates the head at the start of text. The key of an array's element is its position.
func (s *objectScanner) readHead(text string, position int, isObject bool, parent *pathNode) (memberHead, error) {
	rest := trimLeftSpace(text)
	if position > 0 && !strings.HasPrefix(rest, ",") {
		return memberHead{}, errSyntax
	}
	rest = trimLeftSpace(rest[1:])
	var key string
	if isObject {
		token, err := s.readToken(rest)
		afterKey := trimLeftSpace(rest[len(token):])
		if err != nil || token[0] != '"' || !strings.HasPrefix(afterKey, ":") {
			return memberHead{}, errSyntax
		}
		key = parseValue(token).Text
		rest = afterKey[1:]
	} else {
		key = strconv.Itoa(position)
	}
	head := memberHead{text: text[:len(text)-len(rest)], keyHash: xxh3.HashString(key)}
	if parent != nil {
		head.node = parent.descendants[key]
	}
	if isObject {
		parent.cacheHead(position, head)
	}
	return head, nil
}

// readToken validates the JSON value at the start of text, and returns it.
func (s *objectScanner) readToken(text string) (string, error) {
	s.parser.ResetBytes(asBytes(text))
	token, err := s.parser.Raw()
	return text[:len(token)], err
}

// scanValue reads the value at the start of text, and stores it if its path is a field.
// It returns the member's hash if the fingerprint is needed, and the text after the value.
func (s *objectScanner) scanValue(text string, head *memberHead) (hash uint64, rest string, err error) {
	node := head.node
	isField := node != nil && node.slot != noSlot
	if startsContainer(text) && (s.needsFingerprint || node != nil && node.descendants != nil) {
		hashSum, rest, err := s.scanMembers(text, node)
		if err == nil && isField {
			s.storeValue(node.slot, Value{Kind: Nested, Text: text[:len(text)-len(rest)]})
		}
		return xxh3.HashStringSeed(text[:1], head.keyHash+uint64(Nested)+hashSum), rest, err
	}
	value, length := readPlainScalar(text)
	if length == 0 {
		token, err := s.readToken(text)
		if err != nil || !isField && !s.needsFingerprint {
			return 0, text[len(token):], err
		}
		value = parseValue(token)
		length = len(token)
		if isField && value.isText() && len(value.Text) < length-len(`""`) {
			s.unescapedBytes += length
		}
	}
	if isField {
		s.storeValue(node.slot, value)
	}
	if s.needsFingerprint {
		hash = hashScalar(value, head.keyHash)
	}
	return hash, text[length:], nil
}

// readPlainScalar reads a short string without escape sequences or a positive integer, which most fields
// are, faster than the parser. length is 0 if text starts with anything else.
func readPlainScalar(text string) (value Value, length int) {
	if strings.HasPrefix(text, `"`) {
		text = text[:min(len(text), maxPlainStringBytes)]
		for i := 1; i < len(text) && text[i] >= ' ' && text[i] != '\\'; i++ {
			if text[i] == '"' {
				return Value{Kind: Text, Text: text[1:i]}, i + 1
			}
		}
		return Value{}, 0
	}
	digits, rest := cutDigits(text)
	if digits == "" || digits[0] == '0' || rest == "" || rest[0] != ',' && rest[0] != '}' {
		return Value{}, 0
	}
	return Value{Kind: Number, Text: digits}, len(digits)
}

func trimLeftSpace(text string) string {
	for text != "" && isSpace(text[0]) {
		text = text[1:]
	}
	return text
}

// storeValue sets a field of the current event. If a key is repeated, its first non-null value is kept.
func (s *objectScanner) storeValue(slot Slot, value Value) {
	if stored := &s.values[slot]; stored.Kind == Absent {
		*stored = value
	}
}

func hashScalar(value Value, keyHash uint64) uint64 {
	kind := value.Kind
	if kind == LossyText {
		kind = Text
	}
	return xxh3.HashStringSeed(value.canonical(), keyHash+uint64(kind))
}
