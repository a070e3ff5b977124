package schema_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tallyline/tallyline/schema"
)

func TestUnusableItemAndHeaderFieldsAreRefused(t *testing.T) {
	const derive = "events: {derive: {twice: $item * 2}}\n"
	for file, expected := range map[string]string{
		"views: {v: {kind: counter, by: $item.sku}}":          "is required, because the view reads $item.sku",
		derive + "views: {v: {kind: counter, value: twice}}":  "views.v.for_each: is required",
		"views: {v: {kind: counter, for_each: $item.parts}}":  "$item.parts is never a list",
		"views: {v: {kind: counter, for_each: $header.tags}}": "$header.tags is never a list",
		"views: {v: {kind: counter, by: $header}}":            `views.v: "$header" names no header`,
		anyView + "events: {id: [id, $item]}":                 "events.id: belongs to the whole event",
		anyView + "events: {time: '$header.ce time'}":         `events.time: "$header.ce time" names no header`,
	} {
		_, err := schema.ParseConfig("tally.yaml", []byte(file))
		assert.ErrorContains(t, err, expected, file)
	}
}

func TestHeadersAndItemsAreNotFieldsOfAFile(t *testing.T) {
	config := parseConfig(t, "events: {id: $header.CE-ID}\n"+
		"views: {v: {kind: counter, for_each: items, by: [$item.sku, $header.ce-id, $header.Tenant]}}")
	assert.Equal(t, map[string]schema.FieldUse{"items": schema.UsedAsText}, config.Fields())
	assert.Equal(t, []string{"ce-id", "tenant"}, config.ListHeaders())
}
