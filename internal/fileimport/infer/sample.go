package infer

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bits-and-blooms/bitset"
	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/internal/fileimport/jsonobject"
	"github.com/tallyline/tallyline/internal/fileimport/records"
	"github.com/tallyline/tallyline/schema/event"
)

// Limits on a sample, which bound its time and memory for any file.
const (
	maxEvents   = 200_000
	maxFields   = 200
	maxNesting  = 4
	maxDistinct = 20_000
)

var errSampleFull = errors.New("the sample has reached maxEvents")

// nullSpellings are the texts that stand for a missing value.
var nullSpellings = []string{"", "na", "n/a", "#n/a", "nan", "null", "none", "-", `\n`}

// sample is the statistics of a file's first events.
type sample struct {
	fields     []*field // in order of first occurrence
	byPath     map[string]*field
	eventCount int
	isPartial  bool // the file has more events
	format     records.Format
	notes      []string
	parsers    [maxNesting]jsonobject.Parser // by depth
}

// field is the statistics of one path.
type field struct {
	path  string
	words []string // of its name, in lower case

	events                                             bitset.BitSet // the indexes of those that have it
	presentCount, numberCount, dateCount, booleanCount int
	totalBytes                                         int
	lastValue                                          string
	firstEventHashes                                   map[string]uint64 // by value
	hasSharedValue                                     bool              // different events have the same value

	decimals               int // the most that a number has, without floating-point noise
	absoluteSum, maxNumber float64
	hasLeadingZero         bool // as codes do
}

func readSample(file *records.File) (*sample, error) {
	s := &sample{byPath: map[string]*field{}, format: file.Format}
	err := file.Each(func(event []byte) error {
		if s.eventCount == maxEvents {
			return errSampleFull
		}
		if members, ok := s.parsers[0].Parse(event); ok {
			s.eventCount++
			s.addMembers("", members, xxh3.Hash(event), 1)
		}
		return nil
	})
	s.notes = file.Notes
	s.isPartial = errors.Is(err, errSampleFull)
	if s.isPartial {
		return s, nil
	}
	return s, err
}

func (s *sample) addMembers(prefix string, members []jsonobject.Member, eventHash uint64, depth int) {
	for _, member := range members {
		name, kind := jsonobject.Unquote(member.Name), member.Value.Kind()
		path := prefix + name
		switch {
		case name == "" || event.IsMessageField(path) || event.IsItemField(path) || kind == '[':
		case strings.Contains(name, ".") && (prefix != "" || kind == '{'): // no path selects it
		case kind == '{':
			if depth < maxNesting {
				nested, _ := s.parsers[depth].Parse(member.Value) // valid, as its parent is
				s.addMembers(path+".", nested, eventHash, depth+1)
			}
		case kind == '"':
			s.addValue(path, jsonobject.Unquote(member.Value), eventHash)
		default:
			s.addValue(path, string(member.Value), eventHash)
		}
	}
}

func (s *sample) addValue(path, text string, eventHash uint64) {
	f := s.byPath[path]
	if f == nil {
		if len(s.fields) == maxFields {
			return
		}
		f = &field{path: path, words: splitWords(path), firstEventHashes: map[string]uint64{}}
		s.fields = append(s.fields, f)
		s.byPath[path] = f
	}
	trimmed := strings.TrimSpace(text)
	if slices.ContainsFunc(nullSpellings, func(null string) bool { return strings.EqualFold(null, trimmed) }) {
		return
	}
	f.presentCount++
	f.events.Set(uint(s.eventCount))
	f.lastValue = text
	f.totalBytes += len(text)
	switch {
	case records.IsNumber(text):
		f.addNumber(trimmed)
	case records.IsDate(text):
		f.dateCount++
	case strings.EqualFold(trimmed, "true") || strings.EqualFold(trimmed, "false"):
		f.booleanCount++
	}
	if firstHash, exists := f.firstEventHashes[text]; exists {
		f.hasSharedValue = f.hasSharedValue || firstHash != eventHash
		return
	}
	hasCapacity := f.countDistinct() < maxDistinct || !f.hasSharedValue && f.hasKeyword(idKeywords)
	if hasCapacity && len(text) <= event.MaxMemberBytes {
		f.firstEventHashes[text] = eventHash
	}
}

func (f *field) addNumber(text string) {
	f.numberCount++
	f.hasLeadingZero = f.hasLeadingZero || len(text) > 1 && text[0] == '0' && '0' <= text[1] && text[1] <= '9'
	number, err := strconv.ParseFloat(text, 64)
	if err != nil { // out of range, or a spelling such as 1,234.5 that the worker reads only from a table
		number = math.Inf(1)
	}
	number = math.Abs(number)
	f.absoluteSum += number
	f.maxNumber = max(f.maxNumber, number)
	if number != math.Trunc(number) {
		const significantDigits = 15 // a float64 holds no more reliably: 0.30000000000000004 is 0.3
		mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(number, 'e', significantDigits-1, 64), "e")
		power, _ := strconv.Atoi(exponent) // FormatFloat wrote it
		f.decimals = max(f.decimals, len(strings.TrimRight(mantissa, "0"))-len("1.")-power)
	}
}

func (f *field) countDistinct() int { return len(f.firstEventHashes) }

// isMostly reports whether count is at least 80% of the field's values, which allows for a few malformed ones.
func (f *field) isMostly(count int) bool { return count > 0 && count*10 >= f.presentCount*8 }
