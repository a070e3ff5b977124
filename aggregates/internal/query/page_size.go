package query

const (
	// MaxPageBytes bounds a page of whole events: the event that reaches it is the last.
	MaxPageBytes = 16 << 20
	// EventsPerStep is the number of whole events to fetch between two checks of MaxPageBytes.
	EventsPerStep = 30
)

// AddSizeNote says that a page ends early because it has reached MaxPageBytes.
func AddSizeNote(meta *Meta, nextOffset int) {
	AddNote(meta, "this page ends at its limit of %d MiB: offset %d reads the next", MaxPageBytes>>20, nextOffset)
}
