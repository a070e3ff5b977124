package datetime

import "time"

const secondsPerDay = 24 * 60 * 60

// Resolution is the Unix times at which a zone's clocks show a wall-clock time.
type Resolution struct {
	// First and Last differ only if the clocks were set back over the wall-clock time.
	First, Last int64
	// Skipped means that the clocks were set forward over the wall-clock time. First and Last then use the offset
	// from before the change, as RFC 5545 specifies: a skipped 02:30 is 03:30.
	Skipped bool
}

// Resolve converts a result of DateTime.WallSeconds to Unix time in zone. Unlike time.Date, it treats skipped and
// repeated times alike in every zone.
func Resolve(wallSeconds int64, zone *time.Location) Resolution {
	if zone == time.UTC {
		return Resolution{First: wallSeconds, Last: wallSeconds}
	}
	// No offset exceeds a day, so these use the offsets on both sides of any change near the time.
	before := wallSeconds - getOffset(wallSeconds-secondsPerDay, zone)
	after := wallSeconds - getOffset(wallSeconds+secondsPerDay, zone)
	if before == after {
		return Resolution{First: before, Last: before}
	}
	beforeExists := before+getOffset(before, zone) == wallSeconds
	afterExists := after+getOffset(after, zone) == wallSeconds
	switch {
	case beforeExists && afterExists:
		return Resolution{First: before, Last: after}
	case afterExists:
		return Resolution{First: after, Last: after}
	default:
		return Resolution{First: before, Last: before, Skipped: !beforeExists}
	}
}

// ResolveAbbreviation is Resolve for a time that states an abbreviation such as PST. It returns false unless zone
// uses the abbreviation at that time: on its own, CST could be Chicago, Havana or Shanghai.
func ResolveAbbreviation(wallSeconds int64, abbreviation string, zone *time.Location) (int64, bool) {
	resolution := Resolve(wallSeconds, zone)
	for _, seconds := range [...]int64{resolution.First, resolution.Last} {
		name, offset := time.Unix(seconds, 0).In(zone).Zone()
		if name == abbreviation {
			return wallSeconds - int64(offset), true
		}
	}
	return 0, false
}

func getOffset(unixSeconds int64, zone *time.Location) int64 {
	_, offset := time.Unix(unixSeconds, 0).In(zone).Zone()
	return int64(offset)
}
