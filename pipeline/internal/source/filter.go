package source

import (
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// messageFilter selects the messages that hold events. The zero value selects all.
type messageFilter struct {
	subjects      []string
	checksHeaders bool // the stream may hold schedules or delete markers
}

func newMessageFilter(config *jetstream.StreamConfig, subjects []string) messageFilter {
	isCopy := config.Mirror != nil || len(config.Sources) > 0
	return messageFilter{subjects: subjects, checksHeaders: isCopy || config.AllowMsgSchedules || config.AllowMsgTTL}
}

// holdsEvents is false for a schedule, because the server stores a copy of it when it fires.
func (f *messageFilter) holdsEvents(message *nats.Msg) bool {
	if f.checksHeaders && message.Header != nil {
		if message.Header.Get("Nats-Schedule") != "" || message.Header.Get(jetstream.MarkerReasonHeader) != "" {
			return false
		}
	}
	return MatchSubject(f.subjects, message.Subject)
}

// MatchSubject reports whether filters is empty or one of them matches subject. It does not allocate.
func MatchSubject(filters []string, subject string) bool {
	for _, filter := range filters {
		if matchFilter(filter, subject) {
			return true
		}
	}
	return len(filters) == 0
}

func matchFilter(filter, subject string) bool {
	for filter != ">" {
		filterToken, filterRest, filterHasMore := strings.Cut(filter, ".")
		subjectToken, subjectRest, subjectHasMore := strings.Cut(subject, ".")
		if filterHasMore != subjectHasMore || filterToken != "*" && filterToken != subjectToken {
			return false
		}
		if !filterHasMore {
			break
		}
		filter = filterRest
		subject = subjectRest
	}
	return true
}
