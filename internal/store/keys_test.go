package store

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tallyline/tallyline/schema"
)

// These are the stored format. Changing one needs a new schema.FormatVersion.
func TestKeyNames(t *testing.T) {
	db, g := New(nil, "ns"), &Generation{ID: "gen", IngestID: "in", View: schema.View{Name: "points"}}
	view, ledger := db.GetViewKeyspace(g), db.GetLedgerKeyspace(g, "ORDERS")
	day := Board{Period: schema.Day, Start: -86400, Group: "{eu}:1"}
	for expected, actual := range map[string]string{
		"ns:{ns}:catalog": db.catalogKey(),
		"ns:{ns}:leases":  db.leasesKey(),
		"ns:{ns}:notes":   db.notesKey(),
		"ns:poke":         db.notificationChannel(),

		"ns:{points.gen}:state":          view.stateKey(),
		"ns:{points.gen}:journal":        view.journalKey(),
		"ns:{points.gen}:rejected":       view.Rejected(),
		"ns:{points.gen}:groups":         view.Groups(),
		"ns:{points.gen}:bans":           view.Bans(),
		"ns:{points.gen}:boards:week":    view.Boards(schema.Week),
		"ns:{points.gen}:starts:hour:eu": view.Starts(schema.Hour, "eu"),
		"ns:{points.gen}:verdict-tables": view.DecisionTables(),
		"ns:{points.gen}:verdicts:5:7":   view.Decisions(5, 7),

		"ns:{points.gen}:ranks:all:0:":              view.Key(Board{Period: schema.All}, Ranks),
		"ns:{points.gen}:cells:day:-86400:{eu}:1":   view.Key(day, Cells),
		"ns:{points.gen}:levels:day:-86400:{eu}:1":  view.Key(day, Levels),
		"ns:{points.gen}:holders:day:-86400:{eu}:1": view.Key(day, LevelCounts),
		"ns:{points.gen}:touched:day:-86400:{eu}:1": view.Key(day, Touched),
		"ns:{points.gen}:partial:day:-86400:{eu}:1": view.Key(day, Partial),
		"ns:{points.gen}:sketch:day:-86400:{eu}:1":  view.Key(day, Sketch),

		"ns:{intake.ORDERS.in}:state":   db.GetIngestKeyspace(g, "ORDERS").stateKey(),
		"ns:{ledger.ORDERS.in}:drops":   ledger.RejectedOffsets(),
		"ns:{ledger.ORDERS.in}:ids:2:7": ledger.IDs(2, 7),
	} {
		assert.Equal(t, expected, actual)
	}
}
