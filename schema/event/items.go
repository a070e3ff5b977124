package event

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/go-faster/jx"
)

// ItemField is the field that holds the current element in a view with for_each.
const ItemField = "$item"

// MaxListLength is the most elements that for_each takes from one event. Event.Element must be able to hold it.
const MaxListLength = 10_000

var (
	errNotList  = errors.New("is not a list")
	errLongList = fmt.Errorf("has more than %d elements", MaxListLength)
)

// IsItemField reports whether path is $item, or a path below it.
func IsItemField(path string) bool {
	return path == ItemField || strings.HasPrefix(path, ItemField+".")
}

// ReadsItem reports whether path is an item field, or is derived from one.
func (s Settings) ReadsItem(path string) bool {
	reached := []string{path}
	for i := 0; i < len(reached); i++ {
		expression, isDerived := s.Derive[reached[i]]
		if !isDerived {
			continue
		}
		for _, input := range ListInputs(expression) {
			if !slices.Contains(reached, input) {
				reached = append(reached, input)
			}
		}
	}
	return slices.ContainsFunc(reached, IsItemField)
}

// ForEach returns an empty layout for the items of the list at path, or l itself if path is empty.
func (l *Layout) ForEach(path string) *Layout {
	if path == "" {
		return l
	}
	items := &Layout{Settings: l.Settings, parent: l}
	items.Settings.ForEach = path
	return items
}

// Expander converts events to items, one for each element of a list. An item is a copy of its event, with Element
// set and with the Values of the item layout. An Expander is not safe for concurrent use.
type Expander struct {
	listSlot    Slot // in the event's layout
	elementSlot Slot
	slotCount   int
	copies      []slotCopy
	derivations []*derivation // of the fields that read the element, in dependency order
	scanner     objectScanner
	elements    []Value // scratch
}

type slotCopy struct{ eventSlot, itemSlot Slot }

// NewExpander returns the expander of a layout from Layout.ForEach, and adds the event's fields that it reads to the
// parent layout. Call it after the views have added their fields, and before NewDecoder.
func NewExpander(layout *Layout) (*Expander, error) {
	settings := layout.Settings
	x := &Expander{
		listSlot:    layout.parent.Slot(settings.ForEach),
		elementSlot: noSlot,
		scanner:     objectScanner{root: &pathNode{slot: noSlot}},
	}
	formulas, err := compileFormulas(settings, layout.paths)
	if err != nil {
		return nil, err
	}
	for _, formula := range formulas {
		if settings.ReadsItem(formula.name) {
			x.derivations = append(x.derivations, newDerivation(formula, layout))
		}
	}
	for slot, path := range layout.paths {
		switch {
		case path == ItemField:
			x.elementSlot = Slot(slot)
		case IsItemField(path):
			x.scanner.root.insert(path[len(ItemField+"."):], Slot(slot))
		case !settings.ReadsItem(path):
			x.copies = append(x.copies, slotCopy{eventSlot: layout.parent.Slot(path), itemSlot: Slot(slot)})
		}
	}
	x.slotCount = len(layout.paths)
	return x, nil
}

// AppendItems appends the items of e to items.Events, in list order. An invalid event has none.
// If the field is not a usable list, it appends one item that has no element, and whose Cause says why.
func (x *Expander) AppendItems(items *Batch, e *Event) {
	if e.Outcome == Invalid {
		return
	}
	if err := x.readElements(e.Values[x.listSlot]); err != nil {
		x.appendItem(items, e).Cause = err
		return
	}
	for index, element := range x.elements {
		item := x.appendItem(items, e)
		item.Element = uint16(index)
		x.readElementFields(item.Values, element)
	}
	clear(x.elements)
}

func (x *Expander) readElements(list Value) error {
	if list.Missing() || list.Kind == Failed {
		return list.unusable()
	}
	if !list.isList() {
		return errNotList
	}
	x.elements = x.elements[:0]
	for element := range iterateElements(list.Text) {
		if len(x.elements) == MaxListLength {
			return errLongList
		}
		x.elements = append(x.elements, element)
	}
	return nil
}

func (x *Expander) appendItem(items *Batch, e *Event) *Event {
	items.Events = append(items.Events, *e)
	item := &items.Events[len(items.Events)-1]
	item.Cause = nil
	item.Values = items.values.reserve(x.slotCount)
	items.values.commit(x.slotCount)
	for _, slots := range x.copies {
		item.Values[slots.itemSlot] = e.Values[slots.eventSlot]
	}
	return item
}

func (x *Expander) readElementFields(values []Value, element Value) {
	if x.elementSlot != noSlot {
		values[x.elementSlot] = element
	}
	if element.Kind == Nested && x.scanner.root.descendants != nil {
		x.scanner.values = values
		_ = x.scanner.scanObject(element.Text) // the decoder has validated it
	}
	for _, derived := range x.derivations {
		values[derived.slot] = derived.compute(values)
	}
}

// iterateElements yields the values in a JSON array, up to the first syntax error.
func iterateElements(list string) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		parser := jx.DecodeBytes(asBytes(list))
		elements, err := parser.ArrIter()
		for err == nil && elements.Next() {
			parser.Next() // skips whitespace, which Raw would include
			token, err := parser.Raw()
			if err != nil || !yield(parseValue(asString(token))) {
				return
			}
		}
	}
}

// Elements returns the values in a JSON array. It reads raw up to the first syntax error.
func Elements(raw string) []Value { return slices.Collect(iterateElements(raw)) }
