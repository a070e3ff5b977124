package engine

import (
	"iter"
	"maps"
	"slices"

	"github.com/tallyline/tallyline/aggregates/internal/calendar"
	"github.com/tallyline/tallyline/aggregates/internal/column"
	"github.com/tallyline/tallyline/aggregates/internal/identity"
	"github.com/tallyline/tallyline/internal/store"
)

// commandBoardCount bounds the memory of a command that visits every board.
const commandBoardCount = 1000

// CommandTask is a command on its way into the boards of one scope.
type CommandTask struct {
	Command *Command
	// Cells lists the members to change. The owner is a board, and the name an index in the scope's names.
	Cells []column.Key
	// Matcher recognises the member of a forget.
	Matcher *identity.Matcher
	// Effect is for the State to count the events that it erases or cannot identify.
	Effect *Effect

	changedBoards map[uint32]bool
}

// MarkChanged records that the command changes a member on board.
func (t *CommandTask) MarkChanged(board uint32) { t.changedBoards[board] = true }

// ListChanged returns the boards that MarkChanged has recorded.
func (t *CommandTask) ListChanged() iter.Seq[uint32] { return maps.Keys(t.changedBoards) }

// ApplyCommand applies a ban, an unban, a forget or a set that can change the view, and stores its Effect.
func (a *Aggregator) ApplyCommand(tx *store.Tx, command *Command) error {
	if observer := a.view.Observer; observer != nil {
		if err := observer.ObserveCommand(tx, command); err != nil {
			return err
		}
	}
	var effect Effect
	if tx.State.GetNumber(store.BanCount) > 0 {
		tx.Reads.Score(a.view.Keyspace.Bans(), command.Member, func(int64) { effect.WasBanned = true })
	}
	apply := a.applyBanOrUnban
	switch command.Op {
	case OpSet:
		apply = a.applyCorrection
	case OpForget:
		apply = a.applyForget
	}
	if err := tx.Reads.Fetch(); err != nil {
		return err
	}
	if err := apply(tx, command, &effect); err != nil {
		return err
	}
	writeEffect(tx, command, effect)
	tx.SetNumber(store.Revision, tx.State.GetNumber(store.Revision)+1)
	return tx.Reads.Fetch()
}

func (a *Aggregator) applyBanOrUnban(tx *store.Tx, command *Command, effect *Effect) error {
	if effect.WasBanned == (command.Op == OpBan) {
		return nil
	}
	if err := a.changeBoards(tx, CommandTask{Command: command, Effect: effect}, a.fetchAllBoards(tx)); err != nil {
		return err
	}
	key, count := a.view.Keyspace.Bans(), tx.State.GetNumber(store.BanCount)
	if command.Op == OpBan {
		tx.Writes.ZAdd(key, command.Stored/1000, command.Member)
		tx.SetNumber(store.BanCount, count+1)
	} else {
		tx.Writes.ZRem(key, command.Member)
		tx.SetNumber(store.BanCount, count-1)
	}
	return nil
}

func (a *Aggregator) applyForget(tx *store.Tx, command *Command, effect *Effect) error {
	matcher, err := command.newMatcher()
	if err != nil {
		return err
	}
	deleteRejections(tx, matcher, effect)
	boards, deleted := a.deleteMemberGroups(tx, matcher, a.fetchAllBoards(tx), effect)
	if !a.traits.HoldsMembers {
		return nil
	}
	task := CommandTask{Command: command, Matcher: matcher, Effect: effect}
	if definition := a.view.Definition; len(deleted) > 0 && (definition.Overall != "" || definition.Rolling != nil) {
		return a.eraseLinkedBoards(tx, task, boards, deleted)
	}
	return a.changeBoards(tx, task, boards)
}

func (a *Aggregator) fetchAllBoards(tx *store.Tx) (boards []store.Board) {
	for _, period := range a.view.Periods {
		boards = append(boards, a.view.FetchAllBoards(tx.Reads, period)...)
	}
	return boards
}

// changeBoards applies task to the command's member on boards and,
// for a forget, to the composite members that have that member as a part.
func (a *Aggregator) changeBoards(tx *store.Tx, task CommandTask, boards []store.Board) error {
	for chunk := range slices.Chunk(boards, commandBoardCount) {
		accumulator := a.selectCells(tx, &task, chunk, 0)
		if err := accumulator.state.(CommandState).ApplyCommand(tx, &task); err != nil {
			return err
		}
		if err := accumulator.index.ApplyCommand(tx, &task); err != nil {
			return err
		}
		task.Effect.Boards += len(task.changedBoards)
	}
	return nil
}

// eraseLinkedBoards is changeBoards for a forget that has deleted boards to which other data refers.
// A transaction does not read its own writes, so one step makes all the changes to the overall boards.
func (a *Aggregator) eraseLinkedBoards(tx *store.Tx, task CommandTask, boards, deleted []store.Board) error {
	linked := slices.Clone(deleted)
	var others []store.Board
	for _, id := range boards {
		if id.Group == "" {
			linked = append(linked, id)
		} else {
			others = append(others, id)
		}
	}
	state := a.selectCells(tx, &task, linked, len(deleted)).state
	if err := state.(LinkedState).EraseCells(tx, &task); err != nil {
		return err
	}
	task.Effect.Boards += len(task.changedBoards)
	return a.changeBoards(tx, task, others)
}

// selectCells sets the cells of task, and returns an accumulator
// with boards. From the first deletedCount boards it selects every member.
func (a *Aggregator) selectCells(tx *store.Tx, task *CommandTask, boards []store.Board, deletedCount int) *Accumulator {
	dictionary := column.NewDictionary()
	member := dictionary.Intern(task.Command.Member)
	accumulator := a.newCommandAccumulator(dictionary, boards)
	task.changedBoards = map[uint32]bool{}
	task.Cells = nil
	for board := range accumulator.scope.CountBoards() {
		task.Cells = append(task.Cells, column.Key{Owner: board, Name: member})
	}
	parts := a.view.Definition.MemberParts
	if task.Matcher == nil || parts == nil && deletedCount == 0 {
		return accumulator
	}
	accumulator.state.(MemberState).ScanMembers(tx.Reads, func(board int, name string) {
		if board < deletedCount || parts != nil && task.Matcher.MatchesParts(parts, SplitName(name, len(parts))) {
			task.Cells = append(task.Cells, column.Key{Owner: uint32(board), Name: dictionary.Intern(name)})
		}
	})
	accumulator.scope.Names = dictionary.Snapshot()
	return accumulator
}

// newCommandAccumulator returns a sequential accumulator that has boards, and the names in dictionary.
func (a *Aggregator) newCommandAccumulator(dictionary *column.Dictionary, boards []store.Board) *Accumulator {
	scope := &Scope{View: a.view, Sequential: true, Scratch: &Scratch{}}
	for _, id := range boards {
		window := scope.findWindow(id.Period, id.Start*calendar.MicrosPerSecond)
		scope.findBoard(window, dictionary.Intern(id.Group))
	}
	scope.Names = dictionary.Snapshot()
	return a.newAccumulator(scope)
}

// deleteMemberGroups deletes the boards whose group is named after
// the matcher's member, as under `by: user`. It returns the other boards, and those.
func (a *Aggregator) deleteMemberGroups(
	tx *store.Tx, matcher *identity.Matcher, boards []store.Board, effect *Effect,
) (remaining, deleted []store.Board) {
	by, deletedGroups := a.view.Definition.By, map[string]bool{}
	for _, id := range boards {
		if matcher.MatchesParts(by, SplitName(id.Group, len(by))) {
			a.view.deleteBoard(tx, id)
			tx.Writes.ZRem(a.view.Keyspace.Groups(), id.Group)
			deletedGroups[id.Group] = true
			deleted = append(deleted, id)
		} else {
			remaining = append(remaining, id)
		}
	}
	effect.Groups = len(deletedGroups)
	return remaining, deleted
}

// applyCorrection sets a score, within the view's limits. It does nothing
// if a later definition of the view has no such board or rejects the score.
func (a *Aggregator) applyCorrection(tx *store.Tx, command *Command, effect *Effect) error {
	value, err := a.writer.(RankedWriter).ParseScore(command.Score)
	if err != nil || !a.view.HasPeriod(command.Period) || (command.Group == "") != (a.groups == nil) {
		return nil
	}
	erased := a.lookup.findCorrectionErasure(a.view, command)
	if erased.group {
		return nil
	}
	id := IdentifyBoard(a.view.Calendar.FindWindow(command.Period, command.At), command.Group)
	dictionary := column.NewDictionary()
	member := dictionary.Intern(command.Member)
	accumulator := a.newCommandAccumulator(dictionary, []store.Board{id})
	accumulator.scope.Watermark = tx.State.GetWatermark(a.view.Generation.Streams)
	now := command.Stored / 1000
	items := []Item{{Member: member, Value: value, Time: command.At, Stamp: command.Stored, Replaces: true}}
	if a.usesEventTime {
		items[0].Stamp = now
	}
	accumulator.state.(LimitedState).Expect(items)
	if err := accumulator.groupLimit.load(tx, accumulator.scope, now); err != nil {
		return err
	}
	if err := accumulator.loadBoards(tx); err != nil {
		return err
	}
	if units, exists := accumulator.state.(RankedState).GetScore(0, member); exists {
		effect.OldScore = a.view.ToDecimal(units).String()
	}
	if accumulator.groupLimit.admits(command.Group, now) {
		if !erased.member {
			accumulator.state.Add(items)
		}
		accumulator.scope.markApplied(items)
	}
	if items[0].applied {
		effect.NewScore = a.view.ToDecimal(value.Units).String()
	}
	return accumulator.writeBoards(tx)
}
