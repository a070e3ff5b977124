package scoreset

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// cellLayout is what the parts of a board's cells are.
type cellLayout uint8

const (
	singlePart cellLayout = iota
	byStep
	byGroup
)

// The flags of an encoded part, beside flagNonzero.
const (
	partHasRemainder = 1 << (1 + iota)
	partHasKeys
	partHasFields
)

var errTruncated = errors.New("the value is truncated")

// Codec encodes and decodes the cells of a view for which HasRecords is true.
// Such a cell is an ordinary one followed by a body: the ranked tiebreak keys, the layout, and the parts in order.
type Codec struct {
	definition  *schema.View
	rule        combineRule
	overallRule combineRule
	isMean      bool
	hasCounts   bool
	hasStamps   bool
	tieLength   int
}

// NewCodec returns the codec of a view's cells.
func NewCodec(definition *schema.View) *Codec {
	return &Codec{
		definition:  definition,
		rule:        combineRules[definition.Combine],
		overallRule: combineRules[definition.Overall],
		isMean:      definition.Combine == schema.CombineMean,
		hasCounts:   CountsEvents(definition),
		hasStamps:   IsStamped(definition.Combine, definition.Ties) || definition.Fields != nil,
		tieLength:   GetTieLength(definition),
	}
}

func (c *Codec) getLayout(board store.Board) cellLayout {
	switch {
	case board.Group == "" && c.definition.Overall != "":
		return byGroup
	case board.Period.IsRolling():
		return byStep
	default:
		return singlePart
	}
}

// appendBody appends the body of a member whose ranked record has keys.
func (c *Codec) appendBody(target []byte, layout cellLayout, keys string, parts []part) []byte {
	target = append(target, cmp.Or(keys, absentKeys[:c.tieLength])...)
	target = append(target, byte(layout))
	var previousStep int64
	for i := range parts {
		switch layout {
		case byStep:
			target = binary.AppendVarint(target, parts[i].step-previousStep)
			previousStep = parts[i].step
		case byGroup:
			target = appendText(target, parts[i].group)
		}
		target = c.appendRecord(target, &parts[i].record)
	}
	return target
}

func (c *Codec) appendRecord(target []byte, r *record) []byte {
	flagsOffset := len(target)
	target = binary.AppendVarint(append(target, byte(r.score.flags&flagNonzero)), r.score.value.Units)
	if r.score.value.Remainder != 0 {
		target[flagsOffset] |= partHasRemainder
		target = binary.AppendVarint(target, r.score.value.Remainder)
	}
	if c.hasStamps {
		target = binary.AppendVarint(target, r.score.stamp)
	}
	if c.hasCounts {
		target = binary.AppendVarint(target, r.count)
	}
	if r.keys != "" {
		target[flagsOffset] |= partHasKeys
		target = append(target, r.keys...)
	}
	if r.fields != "" {
		target[flagsOffset] |= partHasFields
		target = appendText(target, r.fields)
	}
	return target
}

func appendText(target []byte, text string) []byte {
	return append(binary.AppendVarint(target, int64(len(text))), text...)
}

// bodyParser consumes a body. After an error it returns zero values.
type bodyParser struct {
	rest string
	err  error
}

func (p *bodyParser) readBytes(length int64) string {
	if length < 0 || length > int64(len(p.rest)) {
		*p = bodyParser{err: errTruncated}
		return ""
	}
	value := p.rest[:length]
	p.rest = p.rest[length:]
	return value
}

func (p *bodyParser) readInteger() int64 {
	value, length := binary.Varint(unsafe.Slice(unsafe.StringData(p.rest), len(p.rest)))
	if length <= 0 {
		*p = bodyParser{err: errTruncated}
		return 0
	}
	p.rest = p.rest[length:]
	return value
}

// openBody returns the layout of a body that is not empty, and a parser at its first part.
func (c *Codec) openBody(body string) (cellLayout, bodyParser) {
	return cellLayout(body[c.tieLength]), bodyParser{rest: body[c.tieLength+1:]}
}

// parseParts appends the parts of body, which is "" if the member has no cell.
func (c *Codec) parseParts(parts []part, body string) ([]part, error) {
	if body == "" {
		return parts, nil
	}
	layout, parser := c.openBody(body)
	var next part
	for parser.rest != "" {
		switch layout {
		case byStep:
			next.step += parser.readInteger()
		case byGroup:
			next.group = parser.readBytes(parser.readInteger())
		}
		next.record = c.parseRecord(&parser)
		parts = append(parts, next)
	}
	return parts, parser.err
}

func (c *Codec) parseRecord(parser *bodyParser) (r record) {
	encodedFlags := parser.readBytes(1)
	if parser.err != nil {
		return r
	}
	partFlags := encodedFlags[0]
	r.score.flags = flagPresent | flags(partFlags)&flagNonzero
	r.score.value.Units = parser.readInteger()
	if partFlags&partHasRemainder != 0 {
		r.score.value.Remainder = parser.readInteger()
	}
	if c.hasStamps {
		r.score.stamp = parser.readInteger()
	}
	if c.hasCounts {
		r.count = parser.readInteger()
	}
	if partFlags&partHasKeys != 0 {
		r.keys = parser.readBytes(int64(c.tieLength))
	}
	if partFlags&partHasFields != 0 {
		r.fields = parser.readBytes(parser.readInteger())
	}
	return r
}

// splitCell returns the ranked score and the body of a cell.
func (c *Codec) splitCell(cell string) (ranked score, body string, err error) {
	if headerBytes := cellBytes + c.tieLength + 1; len(cell) <= headerBytes {
		return score{}, "", fmt.Errorf("expected more than %d bytes, got %d", headerBytes, len(cell))
	}
	ranked, err = parseCell(cell[:cellBytes])
	return ranked, cell[cellBytes:], err
}

// parsedCell is a whole cell.
type parsedCell struct {
	ranked score
	layout cellLayout
	parts  []part
}

func (c *Codec) parseWholeCell(cell string) (parsedCell, error) {
	ranked, body, err := c.splitCell(cell)
	if err != nil {
		return parsedCell{}, err
	}
	layout, _ := c.openBody(body)
	parts, err := c.parseParts(nil, body)
	return parsedCell{ranked: ranked, layout: layout, parts: parts}, err
}

// MergeCells returns the cell that a member would have if two periods were one.
func (c *Codec) MergeCells(earlierCell, laterCell string) (string, error) {
	earlier, earlierErr := c.parseWholeCell(earlierCell)
	later, laterErr := c.parseWholeCell(laterCell)
	if err := cmp.Or(earlierErr, laterErr); err != nil {
		return "", err
	}
	parts := mergeParts(nil, earlier.parts, later.parts, c.mergeInto)
	merged := c.summarize(earlier.layout, parts)
	merged.score.flags |= (earlier.ranked.flags | later.ranked.flags) & flagHidden
	return merged.score.encodeCell(string(c.appendBody(nil, earlier.layout, merged.keys, parts))), nil
}

// IsScoreClamped reports whether a valid result of MergeCells has a sum past event.MaxUnits, which its ranked score
// therefore understates.
func (c *Codec) IsScoreClamped(cell string) bool {
	parsed, _ := c.parseWholeCell(cell)
	return !c.isMean && slices.ContainsFunc(parsed.parts, func(merged part) bool {
		units := merged.record.score.value.Units
		return units != clampUnits(units, event.MaxUnits)
	})
}

// ToRankedRow returns a member's element of the sorted set, without a rank, and whether the member has one.
func (c *Codec) ToRankedRow(member, cell string) (row store.RankedRow, isRanked bool, err error) {
	ranked, body, err := c.splitCell(cell)
	if err != nil {
		return row, false, err
	}
	row.Member = encodeRankName(c.definition, body[:c.tieLength], ranked.stamp, member)
	row.Score = ToRankScore(c.definition, ranked.value.Units)
	row.Cell = cell
	return row, ranked.isVisible(), nil
}

// Details is what a member's cell holds beside its Row.
type Details struct {
	EventCount int64                      // 0 unless CountsEvents
	Fields     map[string]json.RawMessage // without those that the event lacked
	IsBanned   bool
}

// HasDetails reports whether a view's results need the Details of each member.
func HasDetails(definition *schema.View) bool {
	return CountsEvents(definition) || definition.Fields != nil
}

// DecodeDetails returns the details in a cell.
func (c *Codec) DecodeDetails(cell string) (Details, error) {
	parsed, err := c.parseWholeCell(cell)
	if err != nil {
		return Details{}, err
	}
	ranked := c.summarize(parsed.layout, parsed.parts)
	details := Details{EventCount: ranked.count, IsBanned: parsed.ranked.has(flagHidden)}
	if ranked.fields == "" {
		return details, nil
	}
	var values []json.RawMessage
	if err := json.Unmarshal([]byte(ranked.fields), &values); err != nil {
		return details, err
	}
	details.Fields = make(map[string]json.RawMessage, len(values))
	for i, name := range c.definition.Fields {
		if i < len(values) && string(values[i]) != "null" {
			details.Fields[name] = values[i]
		}
	}
	return details, nil
}
