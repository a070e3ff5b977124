package records

import (
	"fmt"
	"slices"

	"github.com/tallyline/tallyline/schema"
)

// Spelling decides the cells that a table leaves ambiguous. Either field may be empty.
type Spelling struct {
	Decimal   string // "point" or "comma"
	DateOrder string // "dmy" or "mdy"
}

// Validate refuses an unknown setting.
func (s Spelling) Validate() error {
	for _, ambiguity := range []formatAmbiguity{decimalMarkAmbiguity, dateOrderAmbiguity} {
		values := ambiguity.flagValues
		if value := ambiguity.getSetting(s); value != "" && !slices.Contains(values[:], value) {
			return fmt.Errorf("%s takes %s or %s, not %q", ambiguity.flag, values[0], values[1], value)
		}
	}
	return nil
}

// formatAmbiguity is a choice between two cell formats.
type formatAmbiguity struct {
	formats     [2]cellFormat
	ambiguous   cellFormat // a cell that fits both formats
	defaultable cellFormat // a cell that fits both, but is formats[0] if hasDefault
	hasDefault  func(*table) bool
	flag        string
	flagValues  [2]string // in the order of formats
	getSetting  func(Spelling) string
	description string
}

var decimalMarkAmbiguity = formatAmbiguity{
	formats:     [2]cellFormat{decimalPoint, decimalComma},
	ambiguous:   ambiguousComma,
	defaultable: ambiguousPoint,
	hasDefault:  func(t *table) bool { return t.separator == ',' }, // decimal commas go with other separators
	flag:        "--decimal",
	flagValues:  [2]string{"point", "comma"},
	getSetting:  func(s Spelling) string { return s.Decimal },
	description: "could hold decimals or thousands",
}

var dateOrderAmbiguity = formatAmbiguity{
	formats:     [2]cellFormat{dayFirst, monthFirst},
	ambiguous:   ambiguousOrder,
	defaultable: ambiguousDottedOrder,
	hasDefault:  func(*table) bool { return true },
	flag:        "--date-order",
	flagValues:  [2]string{"dmy", "mdy"},
	getSetting:  func(s Spelling) string { return s.DateOrder },
	description: "could start with the day or the month (events.time_format also decides it)",
}

// resolveFormats sets each column's format, or returns an error that names a cell that remains ambiguous.
func (t *table) resolveFormats() (err error) {
	for i := range t.columns {
		c := &t.columns[i]
		switch {
		case c.normalizedAs == schema.UsedAsNumber:
			c.format, err = t.resolveAmbiguity(c, decimalMarkAmbiguity)
		case c.hasSerialDays():
			c.format = serialDay
			t.file.addNotef("%s is read as a spreadsheet's date, in days since 1900",
				c.describeCell(c.firstCells[serialDay]))
		case c.normalizedAs == schema.UsedAsTime:
			c.format, err = t.resolveAmbiguity(c, dateOrderAmbiguity)
		case c.firstPaddedCell.line > 0:
			t.file.addNotef("%s keeps the spaces around it", c.describeCell(c.firstPaddedCell))
		}
		if err != nil {
			return err
		}
		if c.clockChangeNote != "" {
			t.file.addNotef("%s", c.clockChangeNote)
		}
	}
	return nil
}

// resolveAmbiguity uses the first of these that decides: the flag, the column, the other columns, the default.
func (t *table) resolveAmbiguity(c *column, a formatAmbiguity) (cellFormat, error) {
	if !c.hasFormat(a.ambiguous) && !c.hasFormat(a.defaultable) {
		return unambiguous, nil
	}
	setting := a.getSetting(t.file.options.Spelling)
	if index := slices.Index(a.flagValues[:], setting); index >= 0 {
		selected, other := a.formats[index], a.formats[1-index]
		if c.hasFormat(other) && !c.hasFormat(selected) {
			return unambiguous, fmt.Errorf("%s does not fit %s %s: leave the flag out",
				c.describeCell(c.firstCells[other]), a.flag, setting)
		}
		return selected, nil
	}
	observed := a.listObservedFormats(*c)
	if len(observed) == 0 {
		observed = a.listObservedFormats(t.columns...)
	}
	if len(observed) == 1 {
		return observed[0], nil
	}
	cell := c.firstCells[a.ambiguous]
	if !c.hasFormat(a.ambiguous) {
		if len(observed) == 0 && a.hasDefault(t) {
			return a.formats[0], nil
		}
		cell = c.firstCells[a.defaultable]
	}
	return unambiguous, fmt.Errorf("%s %s, and no other cell decides it: pass %s %s or %[3]s %[5]s",
		c.describeCell(cell), a.description, a.flag, a.flagValues[0], a.flagValues[1])
}

// listObservedFormats returns those of a.formats that some cell of columns has.
func (a formatAmbiguity) listObservedFormats(columns ...column) (observed []cellFormat) {
	for _, format := range a.formats {
		if slices.ContainsFunc(columns, func(c column) bool { return c.hasFormat(format) }) {
			observed = append(observed, format)
		}
	}
	return observed
}
