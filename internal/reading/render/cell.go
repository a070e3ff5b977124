package render

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/tallyline/tallyline/internal/safetext"
	"github.com/tallyline/tallyline/schema/event"
)

// cell is one value of a Table, not yet escaped.
type cell struct {
	value       string // for TSV and CSV
	display     string // for a terminal; formatDisplay derives it for a number that has none
	isNumeric   bool   // right-aligned, and never truncated
	isJSON      bool
	minDecimals uint8 // of a derived display
}

// formatTSV leaves JSON as it is: it has its own escapes, and must stay parseable.
func (c cell) formatTSV() string {
	if c.isJSON {
		return c.value
	}
	return safetext.Field(c.value)
}

func (c cell) formatCSV() string {
	if c.isNumeric {
		return c.value
	}
	return safetext.Cell(c.value)
}

func (c cell) formatDisplay() string {
	if c.display != "" || !c.isNumeric {
		return safetext.Line(c.display)
	}
	whole, fraction, _ := strings.Cut(c.value, ".")
	fraction += strings.Repeat("0", max(0, int(c.minDecimals)-len(fraction)))
	return strings.TrimSuffix(groupThousands(whole)+"."+fraction, ".")
}

func textCell(value string) cell { return cell{value: value, display: value} }

func booleanCell(value bool) cell {
	if value {
		return cell{value: "true", display: "yes"}
	}
	return cell{value: "false", display: "no"}
}

func integerCell[N int | int64 | uint64](n N) cell {
	return cell{value: strconv.FormatInt(int64(n), 10), isNumeric: true}
}

// decimalCell displays at least minDecimals decimals, so that the decimal points of a column align.
func decimalCell(d event.Decimal, minDecimals int) cell {
	return cell{value: d.String(), minDecimals: uint8(minDecimals), isNumeric: true}
}

// countDecimals returns the number of significant digits after the decimal point of d.
func countDecimals(d event.Decimal) int {
	_, fraction, _ := strings.Cut(d.String(), ".")
	return len(fraction)
}

func floatCell(value float64, display string) cell {
	return cell{value: strconv.FormatFloat(value, 'f', -1, 64), display: display, isNumeric: true}
}

// percentCell displays a fraction of 1 as a percentage with three significant digits.
func percentCell(fraction float64) cell {
	if fraction > 0 && fraction < 1e-5 {
		return floatCell(fraction, "<0.001%")
	}
	return floatCell(fraction, strconv.FormatFloat(100*fraction, 'g', 3, 64)+"%")
}

func timeCell(t *time.Time) cell {
	if t == nil {
		return cell{display: "never"}
	}
	return cell{value: t.Format(time.RFC3339Nano), display: t.Format("2006-01-02 15:04:05 MST")}
}

func jsonCell(raw json.RawMessage) cell {
	var compact bytes.Buffer
	if err := json.Compact(&compact, raw); err != nil {
		return textCell(string(raw))
	}
	value := safetext.JSON(compact.String())
	return cell{value: value, display: value, isJSON: true}
}

// fieldCell holds a JSON string without its quotes, and any other value as JSON.
func fieldCell(raw json.RawMessage) cell {
	if len(raw) == 0 || raw[0] == '-' || '0' <= raw[0] && raw[0] <= '9' { // absent or a number, which needs no parsing
		return textCell(string(raw))
	}
	var value string
	if err := json.Unmarshal(raw, &value); err != nil {
		return jsonCell(raw)
	}
	return textCell(value)
}

func accuracyCell(approximate bool) cell {
	if approximate {
		return textCell("approximate")
	}
	return textCell("exact")
}

// groupThousands inserts commas. It takes a string because the integer part of -0.5 would lose its sign as a number.
func groupThousands(digits string) string {
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// formatCount returns, for example, "1 member" or "1,200 members".
func formatCount(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return integerCell(n).formatDisplay() + " " + noun
}
