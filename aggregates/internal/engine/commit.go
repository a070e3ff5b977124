package engine

import "github.com/tallyline/tallyline/internal/store"

// Commit merges the accumulator into what tx finds stored, and adds its counts to
// checkpoint. With deleteExpired, it also deletes what has expired by the watermark.
func (c *Accumulator) Commit(tx *store.Tx, checkpoint *store.Checkpoint, deleteExpired bool) error {
	c.scope.Watermark = tx.State.GetWatermark(c.scope.View.Generation.Streams)
	if err := c.loadAndDecide(tx); err != nil {
		return err
	}
	if err := c.writeObserved(tx, checkpoint.Position); err != nil {
		return err
	}
	if deleteExpired {
		c.deleteExpired(tx)
	}
	c.decisions.write(tx)
	c.writeRetracted(tx)
	c.rejections.Write(tx, c.scope.Stream)
	for reason, count := range c.counts {
		checkpoint.AddCount(Reason(reason).String(), count)
	}
	c.release()
	return tx.Reads.Fetch()
}

// release frees all that the accumulator holds except its event count, so that only tx holds memory while it commits.
func (c *Accumulator) release() {
	*c = *c.aggregator.newAccumulator(&Scope{View: c.scope.View, EventCount: c.scope.EventCount})
}

// loadAndDecide loads the boards. In sequential mode it applies the buffered events,
// and otherwise returns ErrSequentialModeRequired if their order might have mattered.
func (c *Accumulator) loadAndDecide(tx *store.Tx) error {
	limited, isLimited := c.state.(LimitedState)
	if !c.scope.Sequential {
		if err := c.loadBoards(tx); err != nil {
			return err
		}
		if isLimited && limited.IsNearLimit() {
			return ErrSequentialModeRequired
		}
		return c.checkGroupCount(tx)
	}

	if err := c.groupLimit.load(tx, c.scope, c.lastArrival); err != nil {
		return err
	}
	if !isLimited {
		c.applyBuffered()
		return c.loadBoards(tx)
	}
	if err := c.loadBoards(tx); err != nil {
		return err
	}
	c.applyBuffered()
	return nil
}

func (c *Accumulator) applyBuffered() {
	single := make([]Item, 1)
	var index uint32
	for e := range c.bufferedEvents.All() {
		single[0] = *c.bufferedItems.At(index)
		single[0].Event = e
		c.applyInOrder(single)
		index++
	}
}

func (c *Accumulator) loadBoards(tx *store.Tx) error {
	c.scope.findInDirectory(tx)
	c.state.Load(tx)
	return tx.Reads.Fetch()
}

// writeObserved is writeBoards, through the view's Observer if it has one. end is the position after the commit.
func (c *Accumulator) writeObserved(tx *store.Tx, end store.Position) error {
	if observer := c.scope.View.Observer; observer != nil {
		return observer.ObserveCommit(tx, c.scope, c.state, end, c.writeBoards)
	}
	return c.writeBoards(tx)
}

func (c *Accumulator) writeBoards(tx *store.Tx) error {
	c.scope.writeGroups(tx)
	c.scope.addToDirectory(tx)
	for board := range c.scope.ListWritten() {
		if err := c.state.Write(tx, board); err != nil {
			return err
		}
		tx.Writes.MarkBatchBoundary()
	}
	return c.index.Write(tx)
}
