package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
)

// DigestConfig identifies a configuration. The result is stored in the catalog and in worker IDs,
// so it must be the same in every release.
func DigestConfig(config *schema.Config) string {
	return DigestJSON([]any{config.Events, config.Streams(), config.Source.Retain, config.Views})
}

// DigestIngest covers the settings that decide an event's outcome.
// It leaves out the horizon and the capacity, because past outcomes are stored.
func DigestIngest(events schema.Events) string {
	events = events.For()
	if events.Time == "" {
		events.MaxClockSkew = 0
	}
	if events.Time == "" && !callsDate(events) {
		events.Timezone = ""
		events.TimeFormat = ""
	}
	events.IDHorizon = 0
	events.IDCapacity = 0
	events.AllowDeletes = false // it decides only whether a gap stops the worker
	return DigestJSON(events)
}

var dateCall = regexp.MustCompile(`\bdate\s*\(`)

// callsDate reports whether a derived field may call date(), which depends on the timezone and the time format.
func callsDate(events schema.Events) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(events.Derive)), dateCall.MatchString)
}

// digestResults covers the settings that decide a view's results.
func digestResults(generation *store.Generation) string {
	view := generation.View
	view.Keep = nil
	view.Rules = nil
	if view.History != nil {
		view.History = &schema.History{Step: view.History.Step}
	}
	view.CustomPeriods = nil
	fields := schema.Events{Derive: generation.Events.Derive}
	if view.At != "" || callsDate(fields) {
		fields.TimeFormat = generation.Events.TimeFormat
	}
	if callsDate(fields) {
		fields.Timezone = generation.Events.Timezone
	}
	return DigestJSON([]any{view, fields, DigestIngest(generation.Events)})
}

// DigestJSON hashes the encoding/json form of settings.
func DigestJSON(settings any) string {
	encoded, _ := json.Marshal(settings) // settings are plain data
	return fmt.Sprintf("%016x", xxh3.Hash(encoded))
}
