package testevent

import (
	"encoding/json"
	"strings"
)

// listElement is one element of a list. Each part is "" if it is absent or null.
type listElement struct {
	text          string // a string's content, or else the element's JSON
	sku, quantity string
}

// specialFields are the fields that are not in an event's JSON under their own name.
var specialFields = map[string]func(*Event) string{
	"$header.origin": func(e *Event) string { return e.Origin },
	"$item":          func(e *Event) string { return e.element.text },
	"$item.sku":      func(e *Event) string { return e.element.sku },
	"$item.quantity": func(e *Event) string { return e.element.quantity },
}

// ExpandList returns a copy of e for each element of the JSON text list. The $item fields of a copy read its element.
func (e *Event) ExpandList(list string) (items []*Event, isList bool) {
	elements, isList := parseList(list)
	for _, element := range elements {
		item := new(*e)
		item.element = element
		items = append(items, item)
	}
	return items, isList
}

func parseList(text string) (elements []listElement, isList bool) {
	var encoded []json.RawMessage
	if !strings.HasPrefix(text, "[") || json.Unmarshal([]byte(text), &encoded) != nil {
		return nil, false
	}
	for _, element := range encoded {
		var object struct{ SKU, Quantity json.RawMessage }
		_ = json.Unmarshal(element, &object) // an element that is not an object has no fields
		elements = append(elements, listElement{decodeText(element), decodeText(object.SKU), decodeText(object.Quantity)})
	}
	return elements, true
}

func decodeText(encoded json.RawMessage) string {
	var text string
	if err := json.Unmarshal(encoded, &text); err != nil {
		return string(encoded)
	}
	return text
}
