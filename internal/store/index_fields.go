package store

// The fields of a State that record how far a view's indexes have been written.
const (
	GroupRanksCursor Field = "group_ranks"    // the last board of format 1 that has been ranked
	PresenceClock    Field = "presence_clock" // the stream time of a presence view's counts
	HistoryFrom      Field = "history_from"   // earlier steps of a presence view's history may have been deleted
)
