package namespace

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	// A warning needs more than maxRejectedShare of the recent events, and at least minRejectedCount, to be rejected.
	maxRejectedShare = 0.5
	minRejectedCount = 5
	// invalidSampleSize is the number of listed rejections from which the cause of invalid events is taken.
	invalidSampleSize = 10
)

// listRejectionWarnings returns one warning if most of the keyspace's recent events were rejected.
// It names the most frequent reason, and the setting that is its likely cause.
func (s *snapshot) listRejectionWarnings(k *keyspaceState) []string {
	rejectedCounts := map[string]float64{}
	var total, rejectedTotal float64
	for _, checkpoint := range k.state.Checkpoints {
		for name, count := range checkpoint.RecentCounts {
			total += count
			if name != engine.Applied.String() && name != event.Accepted.String() && name != event.Replay.String() {
				rejectedCounts[name] += count
				rejectedTotal += count
			}
		}
	}
	if k.isNext || !k.isRunning() || rejectedTotal < minRejectedCount || rejectedTotal <= maxRejectedShare*total {
		return nil
	}
	var reason string
	for _, name := range slices.Sorted(maps.Keys(rejectedCounts)) {
		if rejectedCounts[name] > rejectedCounts[reason] {
			reason = name
		}
	}
	percent := 100 * rejectedTotal / total
	if k.viewName == "" {
		return []string{fmt.Sprintf("%.0f%% of the recent events in the stream %s were rejected, most often as %s: %s",
			percent, k.streams[0], reason, s.getIngestAdvice(k, reason))}
	}
	return []string{fmt.Sprintf("%s rejected %.0f%% of its recent events, most often as %s: %s",
		k.viewName, percent, reason, getViewAdvice(&k.generation.View, reason))}
}

func getViewAdvice(view *schema.View, reason string) string {
	switch reason {
	case engine.Missing.String():
		return "they lack the field of " + describeRequiredFields(view) +
			"; correct its name, or select the view's events with `where`"
	case engine.BadValue.String():
		return "check " + describeRequiredFields(view) + " against the values in `query rejected`"
	case engine.Overflow.String():
		return "the values are too large; lower `decimals`, or check `value: " + view.Value + "`"
	case engine.Late.String():
		if len(view.Periods) == 0 && view.Rolling != nil {
			return "they were older than a window of `rolling` when they arrived; check `events.time`"
		}
		return "their periods have closed or expired; raise `close_after` or `keep`, or check `events.time`"
	case engine.OverCap.String():
		return "the view has reached `max_total`; raise it if that is not intended"
	default:
		return "the view has reached a size limit; raise `max_members` or `max_groups`, as `query rejected` says"
	}
}

// describeRequiredFields lists the settings that name a field which each event of view must have.
func describeRequiredFields(view *schema.View) string {
	var settings []string
	addSetting := func(key string, fields ...string) {
		if joined := strings.Join(fields, ", "); joined != "" {
			settings = append(settings, fmt.Sprintf("`%s: %s`", key, joined))
		}
	}
	addSetting("member", view.MemberFields()...)
	addSetting("value", view.Value)
	addSetting("device", view.Device)
	addSetting("at", view.At)
	if view.Kind == schema.KindProfile {
		addSetting("fields", view.Fields...)
	}
	if settings == nil {
		addSetting("by", view.By...)
	}
	return strings.Join(settings, " or ")
}

// getIngestAdvice classifies the latest rejections. It does not quote them, because they contain event data.
func (s *snapshot) getIngestAdvice(k *keyspaceState, reason string) string {
	switch reason {
	case event.Conflict.String():
		return "different events have the same id; check `events.id`"
	case event.Full.String():
		return "raise `events.id_capacity`, or shorten `events.id_horizon`"
	}
	var advice string
	adviceCounts := map[string]int{}
	s.reads.EventRange(k.keyspace.Rejected(), 0, invalidSampleSize, true, func(entry store.Scored) {
		rejected, err := engine.ParseRejectedEvent(entry)
		if err != nil || rejected.Reason != reason {
			return
		}
		candidate := getInvalidAdvice(k.generation.Events, rejected.Detail)
		adviceCounts[candidate]++
		if adviceCounts[candidate] > adviceCounts[advice] {
			advice = candidate
		}
	})
	_ = s.reads.Fetch() // ReadStatus returns the error
	return advice + "`query rejected` shows the cause of each"
}

// getInvalidAdvice returns a clause that names the setting for a rejection's detail, or "".
func getInvalidAdvice(events schema.Events, detail string) string {
	isAboutField := func(field string) bool {
		return strings.HasPrefix(detail, event.FieldError{Field: field, Err: errNoText}.Error())
	}
	switch {
	case strings.Contains(detail, "set timezone"):
		return "their times have no UTC offset and are in the future in " + events.Timezone +
			", so set `timezone` to the sender's zone; "
	case strings.Contains(detail, "max_clock_skew"):
		return "their times are in the future, so correct the sender's clock or raise `events.max_clock_skew`; "
	case events.Time != "" && isAboutField(events.Time):
		return "check `events.time: " + events.Time + "`, or set `events.time_format`; "
	case slices.ContainsFunc(events.ID, isAboutField):
		return "check `events.id`; "
	default:
		return ""
	}
}

// errNoText makes an event.FieldError format only the prefix that names its field.
var errNoText = errors.New("")
