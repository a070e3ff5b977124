// Package schema defines the configuration, its parser and the stored format's
// version. It does no I/O.
package schema

import "time"

// FormatVersion numbers the layout of what is stored in Redis and in the
// control stream. A program refuses data with a higher number.
const FormatVersion = 2

// Config is a validated configuration with every default filled in.
// ParseConfig creates one.
type Config struct {
	Namespace string
	Memory    int64 // bytes that a worker aims to stay under
	Events    Events
	Source    Source
	Views     []View // in the file's order
}

// Events holds the decoding settings that all views share.
type Events struct {
	Time         string            `json:"time,omitempty"`        // unset: when the stream received it
	TimeFormat   string            `json:"time_format,omitempty"` // strftime
	Timezone     string            `json:"timezone"`              // of times that name no offset
	MaxClockSkew time.Duration     `json:"max_clock_skew"`
	ID           []string          `json:"id,omitempty"` // unset: no ledger
	IDHorizon    time.Duration     `json:"id_horizon,omitempty"`
	IDCapacity   int64             `json:"id_capacity,omitempty"` // 0: no bound
	Derive       map[string]string `json:"derive,omitempty"`

	// These come from the source section. They are here because they decide results, so a generation stores them.
	Subjects     []string `json:"subjects,omitempty"`      // sorted filters; unset: every message holds events
	AllowDeletes bool     `json:"allow_deletes,omitempty"` // a gap in a stream does not stop the worker
}

// HorizonSlices is the number of slices in IDHorizon. Ids expire
// a slice at a time, so they last up to one slice longer than it.
const HorizonSlices = 4

// HorizonSlice returns a slice's length in microseconds.
func (e Events) HorizonSlice() int64 { return max(1, e.IDHorizon.Microseconds()/HorizonSlices) }

// Source identifies the streams that store the events.
type Source struct {
	Streams  []string      // existing streams; empty: the worker's own
	Subject  string        // where publish and submit send events; may be empty with Streams
	Domain   string        // the JetStream domain of all the streams; empty: that of the connected server
	Retain   time.Duration // 0: for ever
	MaxBytes int64         // 0: no bound
	Replicas int           // 0: 3 on a cluster, otherwise 1
}

// OwnStream names the stream that the worker creates when none is configured.
func (c *Config) OwnStream() string { return c.Namespace + "_events" }

// Streams names the streams that the views count.
func (c *Config) Streams() []string {
	if len(c.Source.Streams) > 0 {
		return c.Source.Streams
	}
	return []string{c.OwnStream()}
}
