package workload

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tallyline/tallyline/internal/testsupport/testevent"
)

// listViews returns views that read lists and headers: one of each kind with for_each, and some with limits.
func listViews() []View {
	const items = "for_each: items, member: $item.sku"
	return []View{
		{"skus", "kind: leaderboard, " + items + ", value: $item.quantity, periods: [all, day]"},
		{"last_order", "kind: leaderboard, " + items + ", value: $item.quantity, combine: latest, ties: first, " +
			"by: $header.origin"},
		{"stock", "kind: counter, for_each: items, value: $item.quantity, by: $item.sku, max_total: 40, " +
			"where: {$item.sku: {prefix: sku1}, device: tv}"},
		{"tagged", "kind: counter, by: $header.origin, where: {tags: {contains: [co-op, z\u00fcrich]}}"},
		{"tag_use", "kind: presence, for_each: tags, member: $item, ttl: 1h"},
		{"tag_users", "kind: distinct, for_each: tags, member: user, by: $item"},
		{"lines", "kind: recent, for_each: items, size: 150, fields: [user, $item.sku, $item.quantity]"},
		{"assortment", "kind: set, " + items + ", max_members: 12, where: {region: us}"},
		{"ordered", "kind: seen, " + items + ", capacity: 1000"},
		{"sku_cards", "kind: profile, " + items + ", fields: [$item.quantity, $header.origin]"},
		{"deliveries", "kind: due, " + items + ", at: due, cancel: {$item.quantity: 1}"},
	}
}

// fillLists gives some events a list of objects and a list of texts. A few get an unusable list or element.
func (g *generator) fillLists(e *testevent.Event) {
	if g.drawBool(0.1) {
		e.Tags = g.pick(`["co-op"]`, `["pvp","co-op","pvp"]`, `["pvp",null,7]`, `[]`, "co-op", `["zu`+"\u0308"+`rich"]`)
	}
	if !g.drawBool(0.1) {
		return
	}
	elements := make([]string, g.random.IntN(5))
	for i := range elements {
		elements[i] = fmt.Sprintf(`{"sku":"sku%d","quantity":%d}`, g.random.IntN(20), 1+g.random.IntN(3))
		if g.drawBool(0.05) {
			elements[i] = g.pick(`{"sku":"sku1"}`, `{"quantity":2}`, `{"sku":"sku1","quantity":"many"}`, `null`, `7`)
		}
	}
	e.Items = "[" + strings.Join(elements, ",") + "]"
	if g.drawBool(0.03) {
		e.Items = g.pick("none", `{"sku":"sku1"}`)
	}
}

// setOrigin gives the events of two in three messages the header Origin.
func (m Message) setOrigin() {
	origin := ""
	if m.Number%3 > 0 {
		origin = "site" + strconv.Itoa(m.Number%3)
	}
	for i := range m.Events {
		m.Events[i].Origin = origin
	}
}

// Header returns the message's NATS headers, or nil. Their letter case varies.
func (m Message) Header() map[string][]string {
	if len(m.Events) == 0 || m.Events[0].Origin == "" {
		return nil
	}
	name := []string{"Origin", "ORIGIN"}[m.Number%2]
	return map[string][]string{name: {m.Events[0].Origin}}
}
