package writeapi

import (
	"context"
	"encoding/json/v2"
	"errors"
	"net/http"
	"reflect"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/pipeline/admin"
	"github.com/tallyline/tallyline/schema/event"
)

const (
	adminPrefix = "/v1/admin/"
	// commandTimeout bounds storing a command and waiting for the views, together.
	commandTimeout = 10 * time.Second
	rewriteTimeout = 30 * time.Second
)

// command is one route below adminPrefix.
type command struct {
	name, summary string
	argumentType  reflect.Type
	send          func(ctx context.Context, client *admin.Client, body []byte) (*admin.Command, error)
}

var commands = []command{
	newCommand("ban", "Hide a member from leaderboards",
		func(ctx context.Context, client *admin.Client, a MemberArguments) (*admin.Command, error) {
			return client.Ban(ctx, string(a.Member), string(a.View))
		}),
	newCommand("unban", "Show a banned member again",
		func(ctx context.Context, client *admin.Client, a MemberArguments) (*admin.Command, error) {
			return client.Unban(ctx, string(a.Member), string(a.View))
		}),
	newCommand("forget", "Erase a member from every exact view",
		func(ctx context.Context, client *admin.Client, a ForgetArguments) (*admin.Command, error) {
			return client.Forget(ctx, string(a.Member), string(a.View), a.Fields...)
		}),
	newCommand("set", "Correct a score on one board",
		func(ctx context.Context, client *admin.Client, a SetArguments) (*admin.Command, error) {
			query := aggregates.Query{View: string(a.View), Member: string(a.Member), Period: string(a.Period)}
			query.Last = string(a.Last)
			query.At = a.At.toList()
			query.Groups = a.Group.toList()
			return client.Set(ctx, query, string(a.Score))
		}),
	newCommand("retract", "Make the views what they would be without some events",
		func(ctx context.Context, client *admin.Client, a RetractArguments) (*admin.Command, error) {
			ids := make([]string, len(a.IDs))
			for i, id := range a.IDs {
				ids[i] = string(id)
			}
			return client.Retract(ctx, ids...)
		}),
}

func newCommand[A any](
	name, summary string, send func(context.Context, *admin.Client, A) (*admin.Command, error),
) command {
	decodeAndSend := func(ctx context.Context, client *admin.Client, body []byte) (*admin.Command, error) {
		var arguments A
		err := json.Unmarshal(body, &arguments, json.RejectUnknownMembers(true))
		if semanticErr, ok := errors.AsType[*json.SemanticError](err); ok {
			return nil, newArgumentError(name, semanticErr)
		}
		if err != nil {
			return nil, usage.Errorf("the body is not valid JSON: %w", err)
		}
		return send(ctx, client, arguments)
	}
	return command{name: name, summary: summary, argumentType: reflect.TypeFor[A](), send: decodeAndSend}
}

// newArgumentError replaces the decoder's message, which names Go types.
func newArgumentError(commandName string, err *json.SemanticError) error {
	cause := err.Err
	if cause == nil {
		cause = errors.New("has the wrong JSON type")
	}
	return usage.Errorf("the arguments of %s, at %.64q: %w; see %s", commandName, err.JSONPointer, cause, openAPIPath)
}

// MemberArguments are the arguments of ban and unban.
type MemberArguments struct {
	Member Text `json:"member"`
	View   Text `json:"view,omitempty"` // absent: every view
}

// ForgetArguments are the arguments of forget.
type ForgetArguments struct {
	Member Text     `json:"member"`
	View   Text     `json:"view,omitempty"`
	Fields []string `json:"fields,omitempty"`
}

// SetArguments are the arguments of set.
type SetArguments struct {
	View   Text `json:"view"`
	Member Text `json:"member"`
	Score  Text `json:"score"`
	Period Text `json:"period,omitempty"`
	At     Text `json:"at,omitempty"`
	Last   Text `json:"last,omitempty"`
	Group  Text `json:"group,omitempty"`
}

// RetractArguments are the arguments of retract.
type RetractArguments struct {
	IDs []Text `json:"ids"`
}

// Text is a JSON string or number, read as an event's member is. It refuses null and "", so that a client's unset
// variable does not mean every view.
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(encoded []byte) error {
	name, err := event.Elements("[" + string(encoded) + "]")[0].Name()
	*t = Text(name)
	return err
}

func (t Text) toList() []string {
	if t == "" {
		return nil
	}
	return []string{string(t)}
}

// CommandResult is the response to an admin command that is stored.
type CommandResult struct {
	// Applied means that every view has applied the command. Otherwise they will, and the other fields may be empty.
	Applied   bool         `json:"applied"`
	Views     []ViewResult `json:"views"`
	MayRemain []string     `json:"may_remain,omitempty"` // what a forget may have left of the member
}

// ViewResult is what a command changed in one view.
type ViewResult struct {
	View   string        `json:"view"`
	Effect *admin.Effect `json:"effect,omitempty"`
}

// runCommand responds with 200 if the views apply the command within commandTimeout, and otherwise with 202.
func (b Backend) runCommand(r *http.Request, c command, body []byte) (int, any, error) {
	if r.URL.RawQuery != "" {
		return 0, nil, usage.Errorf("%s takes its arguments as JSON in the body, and no query parameters", c.name)
	}
	// A client that disconnects must not interrupt the storing of a command.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), commandTimeout)
	defer cancel()
	stored, err := c.send(ctx, b.Admin, body)
	if err != nil {
		return 0, nil, err
	}
	result := CommandResult{Views: []ViewResult{}}
	report, err := b.waitForReport(ctx, stored)
	if err != nil {
		return http.StatusAccepted, result, nil // the command is stored, which is what 202 says
	}
	result.Applied = true
	for _, change := range report.Views {
		result.Applied = result.Applied && !change.IsPending
		result.Views = append(result.Views, ViewResult{View: change.View, Effect: change.Effect})
	}
	if c.name == "forget" {
		result.MayRemain = b.finishForget(r.Context(), report)
	}
	if !result.Applied {
		return http.StatusAccepted, result, nil
	}
	return http.StatusOK, result, nil
}

func (b Backend) waitForReport(ctx context.Context, stored *admin.Command) (*admin.CommandReport, error) {
	if err := b.Reader.Wait(ctx); err != nil {
		return nil, err
	}
	return b.Admin.ReadReport(ctx, stored)
}

// finishForget rewrites Redis's files if it can, and returns what may remain of the member.
func (b Backend) finishForget(ctx context.Context, report *admin.CommandReport) []string {
	ctx, cancel := context.WithTimeout(ctx, rewriteTimeout)
	defer cancel()
	if isRewritten, _ := b.RewriteRedisFiles(ctx); isRewritten { // a failure is reported as what remains
		return report.ListRemains()
	}
	return append(report.ListRemains(), "Redis's files, until it next rewrites them (BGREWRITEAOF and BGSAVE)")
}
