package setup

import (
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/schema"
)

// CheckStreamConfig returns an error that matches ErrSetup if a worker with config cannot read an existing stream.
func CheckStreamConfig(stream *jetstream.StreamConfig, config *schema.Config) error {
	if stream.Retention != jetstream.LimitsPolicy {
		return fmt.Errorf("%w: the stream %s has %v retention, so it deletes what is read; "+
			"use a stream with limits retention, and have this one republish to it. "+
			"Do not make this one a source or mirror it: that consumes its messages",
			ErrSetup, stream.Name, stream.Retention)
	}
	if setting := findDeletingSetting(stream); setting != "" && !config.Events.AllowDeletes {
		return fmt.Errorf("%w: the stream %s has %s, so it may delete a message before it is counted; "+
			"set source.allow_deletes to true to count what remains", ErrSetup, stream.Name, setting)
	}
	return nil
}

// findDeletingSetting names a setting with which stream deletes messages other than its oldest, or returns "".
func findDeletingSetting(stream *jetstream.StreamConfig) string {
	switch {
	case stream.MaxMsgsPerSubject > 0 && !stream.DiscardNewPerSubject:
		return "max_msgs_per_subject"
	case stream.AllowMsgSchedules:
		return "allow_msg_schedules"
	case stream.AllowMsgTTL:
		return "allow_msg_ttl"
	case stream.AllowRollup:
		return "allow_rollup_hdrs"
	default:
		return ""
	}
}

// ListStreamRisks describes the settings with which an existing stream can lose or delay events.
func ListStreamRisks(stream *jetstream.StreamConfig) []string {
	var risks []string
	addIf := func(applies bool, format string, args ...any) {
		if applies {
			risks = append(risks, fmt.Sprintf(format, args...))
		}
	}
	const consequence = "read or not, and a view cannot be rebuilt from deleted messages"
	discardsOld := stream.Discard == jetstream.DiscardOld
	addIf(stream.MaxAge > 0, "max_age deletes messages after %s, %s", stream.MaxAge, consequence)
	addIf(discardsOld && stream.MaxMsgs > 0, "max_msgs deletes messages past %d, %s", stream.MaxMsgs, consequence)
	addIf(discardsOld && stream.MaxBytes > 0, "max_bytes deletes messages past %d bytes, %s",
		stream.MaxBytes, consequence)
	addIf(stream.Storage == jetstream.MemoryStorage, "memory storage loses every message when its servers stop")
	addIf(stream.PersistMode == jetstream.AsyncPersistMode, "persist_mode async can lose acknowledged messages")
	addIf(stream.Mirror != nil, "it is a mirror, so periods close and data expires only as later messages arrive")
	addIf(len(stream.Sources) > 0, "messages from its sources get new timestamps, so set events.time")
	return risks
}
