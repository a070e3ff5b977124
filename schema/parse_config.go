package schema

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tallyline/tallyline/schema/event"
)

// DefaultNamespace prefixes subjects, streams and keys unless another is named.
const DefaultNamespace = "tally"

// Names become parts of keys, subjects, stream names and URLs.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]*$`)

const maxNameBytes = 64

// CheckName returns an error unless name can name a namespace or a view.
func CheckName(name string) error {
	if len(name) > maxNameBytes || !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a usable name: use up to %d letters, digits, _ and -", name, maxNameBytes)
	}
	return nil
}

// ParseConfig reads and validates a configuration. Its error is a
// *ConfigError, which names filename.
func ParseConfig(filename string, data []byte) (*Config, error) {
	firstError := &ConfigError{File: filename}
	document := parseYAML(firstError, data)
	checkPlainScalars(firstError, document)
	root := openSection(firstError, "", document)

	config := &Config{
		Namespace: root.readValidText("namespace", DefaultNamespace, CheckName),
		Memory:    root.readSize("memory", 512e6, 128e6),
	}
	config.Events = parseEvents(root.readSection("events"), root.readTimezone("UTC"))
	config.Source = parseSource(root.readSection("source"), &config.Events)

	periods := parsePeriodTemplates(root.readSection("periods"))
	views := root.readSection("views")
	if len(views.keys) == 0 {
		root.failKey("views", "is required: add a view, such as views: {points: {kind: leaderboard, member: user}}")
	}
	for _, name := range views.keys {
		if err := CheckName(name.Value); err != nil {
			views.failKey(name.Value, "%v", err)
		}
		view := views.readSection(name.Value)
		view.line = name.Line
		config.Views = append(config.Views, parseView(view, name.Value, config, periods))
	}
	parseRules(root.readSection("notifications"), config)
	root.refuseUnknownKeys()

	if firstError.Line != 0 {
		return nil, firstError
	}
	return config, nil
}

func parseEvents(s *section, timezone string) Events {
	defer s.refuseUnknownKeys()
	events := Events{
		Time:         s.readText("time", ""),
		TimeFormat:   s.readValidText("time_format", "", event.CheckTimeFormat),
		Timezone:     timezone,
		MaxClockSkew: s.readDuration("max_clock_skew", time.Hour),
		ID:           s.readList("id"),
		IDHorizon:    s.readDuration("id_horizon", 24*time.Hour),
		IDCapacity:   s.readInteger("id_capacity", 0, 1, event.MaxUnits),
	}
	for _, key := range []string{"id_horizon", "id_capacity"} {
		if s.hasKey(key) && events.ID == nil {
			s.failKey(key, "has no effect without events.id: name the field that holds the idempotency key")
		}
	}
	derive := s.readSection("derive")
	var derivedNames []string
	for _, name := range derive.keys {
		derivedNames = append(derivedNames, name.Value)
		if events.Derive == nil {
			events.Derive = map[string]string{}
		}
		events.Derive[name.Value] = derive.readText(name.Value, "")
	}
	// Any other error is in time_format or timezone, and has been reported.
	err := event.CheckDerivedFields(events.NewLayout().Settings, derivedNames)
	if fieldErr, ok := errors.AsType[event.FieldError](err); ok {
		derive.failKey(fieldErr.Field, "%v", fieldErr.Err)
	}
	checkEventFields(s, events)
	return events
}

var subjectFilterPattern = regexp.MustCompile(`^(([^\s.*>]+|\*)\.)*([^\s.*>]+|\*|>)$`)

// parseSource also sets the fields of events that the source section holds.
func parseSource(s *section, events *Events) Source {
	defer s.refuseUnknownKeys()
	events.Subjects = slices.Compact(slices.Sorted(slices.Values(s.readList("subjects"))))
	for _, filter := range events.Subjects {
		if !subjectFilterPattern.MatchString(filter) {
			s.failKey("subjects", "%q is not a subject filter: join words or * with dots, and use > only last", filter)
		}
	}
	events.AllowDeletes = s.readChoice("allow_deletes", "false", "true") == "true"
	source := Source{
		Streams:  s.readList("streams"),
		Subject:  s.readText("subject", ""),
		Domain:   s.readText("domain", ""),
		Retain:   s.readDuration("retain", 0),
		MaxBytes: s.readSize("max_bytes", 0, 1),
		Replicas: int(s.readInteger("replicas", 0, 1, 5)),
	}
	for _, name := range source.Streams {
		if strings.ContainsAny(name, " \t\r\n.*>/\\{}") {
			s.failKey("streams", "%q is not a stream's name: `nats stream ls` lists them", name)
		}
	}
	if strings.ContainsAny(source.Domain, " \t\r\n.*>") {
		s.failKey("domain", "%q is not a JetStream domain: use a name without spaces, dots or wildcards", source.Domain)
	}
	if strings.ContainsAny(source.Subject, " \t\r\n*>") {
		s.failKey("subject", "%q cannot be published to: use a subject without spaces or wildcards", source.Subject)
	}
	for _, key := range []string{"retain", "max_bytes", "replicas"} {
		if s.hasKey(key) && source.Streams != nil {
			s.failKey(key, "is for the worker's own stream, and it never changes those in source.streams: "+
				"set it with `nats stream edit`")
		}
	}
	return source
}
