package engine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tallyline/tallyline/aggregates/internal/identity"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

// The operator's commands.
const (
	OpBan     = "ban"
	OpUnban   = "unban"
	OpForget  = "forget"
	OpSet     = "set"
	OpRetract = "retract"
)

// The limits of one retraction, which must fit in a NATS message.
const (
	maxRetractedIDs    = 10_000
	maxRetractionBytes = 512 << 10
)

// Command is an operator's command about one member or, for a retraction, some events. It is stored in the control
// stream, so a rebuild applies it again at the same offset among the events.
type Command struct {
	Op     string   `json:"op"`
	Member string   `json:"member"`
	View   string   `json:"view,omitempty"`   // unset: every view that it can apply to
	Fields []string `json:"fields,omitempty"` // for forget: the fields in which events name members

	// For forget: the fields of each composite member, and the definitions of those and of Fields.
	// A field without a definition is not derived.
	Composites  [][]string       `json:"composites,omitempty"`
	Definitions []identity.Field `json:"definitions,omitempty"`

	// For a retraction: events.id, and its values in the events, each joined like a composite member.
	IDFields []string `json:"id_fields,omitempty"`
	IDs      []string `json:"ids,omitempty"`

	// The board and the score of a set.
	Score  string        `json:"score,omitempty"`
	Period schema.Period `json:"period,omitzero"`
	At     int64         `json:"at,omitempty"`
	Group  string        `json:"group,omitempty"`

	// Timestamp is the control stream's, in nanoseconds. Stored is the same, but always above the previous command's.
	Timestamp int64 `json:"-"`
	Stored    int64 `json:"-"`
}

// NewForget returns the command that erases member from one view of config or, if view is empty, from all.
// The member may be in a view's only member field, in one of extraFields, or be a whole composite member.
func NewForget(config *schema.Config, member, view string, extraFields []string) (*Command, error) {
	c := &Command{Op: OpForget, Member: member, View: view, Fields: slices.Clone(extraFields)}
	var composite []string
	for _, definition := range config.Views {
		if definition.Member != "" && !c.isMemberField(definition.Member) {
			c.Fields = append(c.Fields, definition.Member)
		}
		if parts := definition.MemberParts; parts != nil {
			composite = parts
			if len(SplitName(member, len(parts))) == len(parts) {
				c.Composites = append(c.Composites, parts)
			}
		}
	}
	settings := config.Events.NewLayout().Settings
	for _, name := range slices.Concat(c.Fields, slices.Concat(c.Composites...)) {
		for _, definition := range config.Views { // an item field has one definition for each list
			if slices.Contains(definition.MemberFields(), name) || slices.Contains(extraFields, name) {
				settings.ForEach = definition.ForEach
				c.Definitions = identity.AddFields(c.Definitions, identity.NewField(name, settings))
			}
		}
	}
	switch {
	case len(c.Definitions) > 0:
		return c, nil
	case composite != nil: // under [user, level], to match any part would erase level 7 with user 7
		return nil, usage.Errorf("members are made of %s: name the part that holds %q with --field, or a whole member",
			strings.Join(composite, " and "), member)
	default:
		return nil, usage.Errorf("no view has a member field, so name the one that holds the member with --field")
	}
}

// NewRetraction returns the command that removes the events with ids from every view of config.
func NewRetraction(config *schema.Config, ids []string) (*Command, error) {
	fields := config.Events.ID
	if fields == nil {
		return nil, usage.Errorf("a retraction names events by their id, and the configuration has no events.id")
	}
	encoded, _ := json.Marshal(ids) // strings always encode
	if len(ids) == 0 || len(ids) > maxRetractedIDs || len(encoded) > maxRetractionBytes {
		return nil, usage.Errorf("a retraction takes 1 to %d ids of %d KiB in all; got %d ids of %d KiB",
			maxRetractedIDs, maxRetractionBytes>>10, len(ids), len(encoded)>>10)
	}
	for _, id := range ids {
		parts := SplitName(id, len(fields))
		if len(parts) != len(fields) || slices.Contains(parts, "") || !utf8.ValidString(id) {
			return nil, usage.Errorf("%q is not an id: expected UTF-8 text of the form %s", id, strings.Join(fields, "/"))
		}
	}
	return &Command{Op: OpRetract, IDFields: fields, IDs: slices.Clone(ids)}, nil
}

// IsValid reports whether this program can apply the command.
func (c *Command) IsValid() bool {
	if c.Op == OpRetract {
		return len(c.IDs) > 0 && len(c.IDFields) > 0
	}
	return c.Member != "" && slices.Contains([]string{OpBan, OpUnban, OpForget, OpSet}, c.Op)
}

// AppliesTo reports whether the command can change generation, which is a view of kind.
func (c *Command) AppliesTo(generation *store.Generation, kind Kind) bool {
	if c.Op == OpRetract { // under another events.id, the same text names other events
		return slices.Equal(c.IDFields, generation.Events.ID)
	}
	isSelected := c.View == "" || c.View == generation.View.Name
	return isSelected && (c.Op == OpForget || kind.Describe().RanksMembers)
}

// ValidateFor returns a usage error if the command can have no effect on the one view that it names.
func (c *Command) ValidateFor(generation *store.Generation, kind Kind) error {
	definition := &generation.View
	if !c.AppliesTo(generation, kind) {
		return usage.Errorf("%s is a %s view, and %s is for leaderboards", definition.Name, definition.Kind, c.Op)
	}
	if !kind.Describe().HoldsMembers && !slices.ContainsFunc(definition.By, c.isMemberField) {
		return usage.Errorf("%s is a %s view, which holds no members to forget", definition.Name, definition.Kind)
	}
	return nil
}

func (c *Command) isMemberField(field string) bool { return slices.Contains(c.Fields, field) }

// IsBanOrUnban reports whether the command changes only the list of bans, and the visibility of scores.
func (c *Command) IsBanOrUnban() bool { return c.Op == OpBan || c.Op == OpUnban }

// newMatcher returns the matcher of a forget's member.
func (c *Command) newMatcher() (*identity.Matcher, error) {
	matcher := &identity.Matcher{}
	return matcher, c.forEachAlternative(matcher.AddAlternative)
}

// forEachAlternative calls add with each list of fields, and their values, that identifies a forget's member.
func (c *Command) forEachAlternative(add func(fields []identity.Field, values []string) error) error {
	for _, names := range slices.Concat(slices.Collect(slices.Chunk(c.Fields, 1)), c.Composites) {
		values := SplitName(c.Member, len(names))
		if len(values) != len(names) {
			continue
		}
		for _, fields := range identity.ResolveFields(names, c.Definitions) {
			if err := add(fields, values); err != nil {
				return err
			}
		}
	}
	return nil
}

// NewErasureFilter returns a function that reports whether a forget erases a group or a composite member
// with the given name. fields is the fields that make up such names.
func (c *Command) NewErasureFilter() (func(fields []string, name string) bool, error) {
	matcher, err := c.newMatcher()
	return func(fields []string, name string) bool {
		return matcher.MatchesParts(fields, SplitName(name, len(fields)))
	}, err
}

// maxStoredEffects is the number of commands whose effects a keyspace keeps.
const maxStoredEffects = 256

// Effect is what one command changed in one keyspace. It never holds the member's name.
type Effect struct {
	// Boards is the number of boards on which a member was hidden, shown or erased.
	Boards int `json:"boards,omitempty"`
	// WasBanned means that the member was banned in the view before the command.
	WasBanned bool `json:"was_banned,omitempty"`

	// Events is the number of events that a forget erased from a recent view, or that a retraction removed.
	Events int `json:"events,omitempty"`
	// What else a forget erased: groups, and rejected events.
	Groups     int `json:"groups,omitempty"`
	Rejections int `json:"rejections,omitempty"`
	// What a forget left because it could not tell whose they are.
	UnidentifiedEvents     int `json:"unidentified_events,omitempty"`
	UnidentifiedRejections int `json:"unidentified_rejections,omitempty"`

	// The scores before and after a set. OldScore is empty if the member
	// had none, and NewScore if a limit or a new definition prevented the change.
	OldScore string `json:"old_score,omitempty"`
	NewScore string `json:"new_score,omitempty"`
}

// effectRecord is a member of the sorted set of effects.
type effectRecord struct {
	Command int64  `json:"command"`
	Effect  Effect `json:"effect"`
}

func writeEffect(tx *store.Tx, command *Command, effect Effect) {
	encoded, _ := json.Marshal(effectRecord{Command: command.Timestamp, Effect: effect}) // a record is plain data
	tx.Writes.ZAddCapped(tx.Keyspace.Effects(), command.Timestamp/1000, string(encoded), maxStoredEffects)
}

// FetchEffect returns what command changed in keyspace, or nil if the keyspace has no record of that.
func FetchEffect(reads *store.Reads, keyspace store.Keyspace, command *Command) (*Effect, error) {
	score := command.Timestamp / 1000
	for _, entry := range reads.FetchBetween(keyspace.Effects(), score, score, maxStoredEffects) {
		var record effectRecord
		if err := json.Unmarshal([]byte(entry.Member), &record); err != nil {
			return nil, fmt.Errorf("%w: key %q: %w", store.ErrCorrupt, keyspace.Effects(), err)
		}
		if record.Command == command.Timestamp {
			return &record.Effect, nil
		}
	}
	return nil, reads.Fetch()
}
