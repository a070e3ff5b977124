package engine

import "github.com/tallyline/tallyline/schema/event"

// ViewReport is what a view would make of a sample.
type ViewReport struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	ViewCounts
	Boards  int    `json:"boards"`
	Members int    `json:"members"` // summed over the boards
	Bytes   int64  `json:"bytes"`   // in Redis, roughly
	Sizing  string `json:"sizing"`  // how that grows
}

// Simulate is Add for a sequential accumulator that is never committed: it decides as if nothing were stored.
func (c *Accumulator) Simulate(events []event.Event) { c.addBlocks(events, c.applyInOrder) }

// Report summarizes what Simulate did.
func (c *Accumulator) Report() (ViewReport, []RejectedEvent) {
	view := c.scope.View
	report := ViewReport{
		Name:       view.Definition.Name,
		Kind:       view.Definition.Kind,
		ViewCounts: NewViewCounts(func(reason Reason) int64 { return c.counts[reason] }),
		Members:    c.state.CountMembers(),
	}
	for board := range c.scope.CountBoards() {
		if c.scope.boards.GetValue(board).changed {
			report.Boards++
		}
	}
	report.Bytes, report.Sizing = view.Kind.EstimateSize(view.Definition, int64(report.Boards), int64(report.Members))
	return report, c.rejections.List(report.Name)
}
