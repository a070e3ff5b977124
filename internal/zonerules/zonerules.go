// Package zonerules serializes a time zone's rules, so that hosts with different tzdata can use the same ones.
package zonerules

import (
	"encoding/binary"
	"reflect"
	"slices"
	"sync"
	"time"
)

// Encode lists the transitions from firstYear until endYear. The first offset applies before that range,
// and the zone's recurring rule after it.
const (
	firstYear = 1800
	endYear   = 2100
)

var locationCache sync.Map // *time.Location by cacheKey

type cacheKey struct{ name, digest string }

type localTimeType struct {
	abbreviation string
	offset       int
	isDST        bool
}

// Encode returns the rules of zone as TZif version 2 (RFC 8536). The standard library has no encoder.
func Encode(zone *time.Location) []byte {
	var types []localTimeType
	var times, typeIndexes []byte
	for t := time.Date(firstYear, time.January, 1, 0, 0, 0, 0, zone); t.Year() < endYear; {
		abbreviation, offset := t.Zone()
		current := localTimeType{abbreviation: abbreviation, offset: offset, isDST: t.IsDST()}
		if !slices.Contains(types, current) {
			types = append(types, current)
		}
		index := byte(slices.Index(types, current))
		if len(typeIndexes) == 0 || typeIndexes[len(typeIndexes)-1] != index {
			times = binary.BigEndian.AppendUint64(times, uint64(t.Unix()))
			typeIndexes = append(typeIndexes, index)
		}
		_, end := t.ZoneBounds()
		if end.IsZero() {
			break
		}
		if !end.After(t) { // ZoneBounds ends a leap year one day early
			end = t.Add(24 * time.Hour)
		}
		t = end
	}
	records, abbreviations := encodeTypes(types)
	return slices.Concat(encodeHeader(0, 0, 0), encodeHeader(len(typeIndexes), len(types), len(abbreviations)),
		times, typeIndexes, records, abbreviations, []byte("\n"+getRecurringRule(zone)+"\n"))
}

// getRecurringRule returns the POSIX TZ string in the footer of zone's TZif data, which time does not export.
func getRecurringRule(zone *time.Location) string {
	return reflect.ValueOf(zone).Elem().FieldByName("extend").String()
}

func encodeTypes(types []localTimeType) (records, abbreviations []byte) {
	for _, t := range types {
		var dstFlag byte
		if t.isDST {
			dstFlag = 1
		}
		records = binary.BigEndian.AppendUint32(records, uint32(t.offset))
		records = append(records, dstFlag, byte(len(abbreviations)))
		abbreviations = append(abbreviations, t.abbreviation+"\x00"...)
	}
	return records, abbreviations
}

func encodeHeader(transitionCount, typeCount, abbreviationBytes int) []byte {
	const zeroBytes = 15 + 3*4 // reserved, and the counts of UT indicators, standard indicators and leap seconds
	header := append([]byte("TZif2"), make([]byte, zeroBytes)...)
	for _, count := range []int{transitionCount, typeCount, abbreviationBytes} {
		header = binary.BigEndian.AppendUint32(header, uint32(count))
	}
	return header
}

// Decode returns the zone with name and rules. It caches the result by digest, which must identify rules.
func Decode(name, digest string, rules []byte) (*time.Location, error) {
	key := cacheKey{name: name, digest: digest}
	if zone, isCached := locationCache.Load(key); isCached {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocationFromTZData(name, rules)
	if err == nil {
		locationCache.Store(key, zone)
	}
	return zone, err
}
