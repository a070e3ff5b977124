package writer

import (
	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
)

// Preload says which commands a keyspace took into account before its first event, and therefore does not apply at
// their barriers. Each field is the Stored time of the last such command of a type, or 0.
//
// Preloaded bans are stored at once, because a ban changes no score. Preloaded forgets and retractions are looked up
// for each event, through a CommandLookup.
type Preload struct{ Bans, Forgets, Retractions int64 }

// GetPreload returns the Preload that state records.
func GetPreload(state store.State) Preload {
	return Preload{
		Bans:        state.GetNumber(store.BansPreloaded),
		Forgets:     state.GetNumber(store.ForgetsPreloaded),
		Retractions: state.GetNumber(store.RetractionsPreloaded),
	}
}

// Covers reports whether command is preloaded, given that it applies to the keyspace.
func (p Preload) Covers(command *Command) bool {
	switch command.Op {
	case OpBan, OpUnban:
		return command.Stored <= p.Bans
	case OpForget:
		return command.Stored <= p.Forgets
	case OpRetract:
		return command.Stored <= p.Retractions
	default:
		return false
	}
}

// PreloadCommands preloads commands, which are in order and apply to the keyspace, unless it has counted an event or
// a command. It returns the keyspace's Preload, new or old. With lookUpForgets false, it preloads no forget.
func PreloadCommands(tx *store.Tx, commands []*Command, lookUpForgets bool) Preload {
	if !isUnused(tx.State) {
		return GetPreload(tx.State)
	}
	banTimes := map[string]int64{}
	lastIDs := map[store.Field]int64{}
	var preloadedCount int64
	for i, command := range commands {
		// The sender of the latest command may be waiting for the Effect that applying it stores.
		isLatest := i == len(commands)-1
		switch {
		case command.Op == OpRetract:
			lastIDs[store.RetractionsPreloaded] = command.Stored
		case command.Op == OpForget && lookUpForgets && !isLatest:
			lastIDs[store.ForgetsPreloaded] = command.Stored
		case command.IsBanOrUnban() && !isLatest:
			lastIDs[store.BansPreloaded] = command.Stored
			updateBanTimes(banTimes, command)
		default:
			continue
		}
		preloadedCount++
	}
	if preloadedCount == 0 {
		return Preload{}
	}
	for member, banTime := range banTimes {
		tx.Writes.ZAdd(tx.Keyspace.Bans(), banTime, member)
		tx.Writes.MarkBatchBoundary()
	}
	if len(banTimes) > 0 {
		tx.SetNumber(store.BanCount, int64(len(banTimes)))
	}
	for field, lastID := range lastIDs {
		tx.SetNumber(field, lastID)
	}
	tx.SetNumber(store.Revision, preloadedCount)
	return GetPreload(tx.State)
}

func isUnused(state store.State) bool {
	for _, checkpoint := range state.Checkpoints {
		if len(checkpoint.Counts) > 0 || checkpoint.CommandReached > 0 {
			return false
		}
	}
	return GetPreload(state) == Preload{}
}

func updateBanTimes(banTimes map[string]int64, command *Command) {
	if command.Op == OpUnban {
		delete(banTimes, command.Member)
	} else if banTimes[command.Member] == 0 {
		banTimes[command.Member] = command.Stored / 1000
	}
}

// NewCommandLookup indexes the forgets and retractions among commands, which are in order.
func NewCommandLookup(commands []PastCommand) (*CommandLookup, error) {
	return engine.NewCommandLookup(commands)
}
