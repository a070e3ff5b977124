// Package verbs defines every read once, in All. The commands of `query`, the HTTP routes and the OpenAPI
// description are generated from that table.
package verbs

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/reading/render"
)

// Result is a pointer to one of the result types of package aggregates.
type Result interface{ GetMeta() *aggregates.Meta }

// MemberMode says whether a verb takes a member.
type MemberMode int

// The values of MemberMode.
const (
	NoMember MemberMode = iota
	OptionalMember
	RequiredMember
)

// AnyKind is the Kind of a verb that reads a view of any kind.
const AnyKind = "any"

// Verb defines one read.
type Verb struct {
	Name     string
	Summary  string
	Details  string
	Examples []string // the arguments after "query NAME"
	Kind     string   // the kind of view that it reads, or AnyKind; empty if it takes no view
	// GroupedKinds lists the other kinds that it reads, in a view that has groups.
	GroupedKinds []string
	Member       MemberMode
	Params       []Param
	// IsStreamed means that the result has no bound on its size, and is read with Request.Stream.
	IsStreamed bool

	handler       handler
	memberHandler *handler      // if set, replaces handler in a request that has a member
	watchInterval time.Duration // 0 is defaultWatchInterval
	// limitPublic bounds the cost of an anonymous request. If it is nil, the verb always needs the token.
	limitPublic func(*Request) error
}

// handler executes a read and lays out its result.
type handler struct {
	resultType reflect.Type
	execute    func(context.Context, *aggregates.Reader, Request) (Result, error)
	render     func(Result) *render.Table
}

// newHandler pairs a read with the renderer of its result type, so a read without one does not compile.
// execute may return both a result and an error.
func newHandler[T any, R interface {
	*T
	Result
}](execute func(context.Context, *aggregates.Reader, Request) (R, error), renderResult func(R) *render.Table) handler {
	return handler{
		resultType: reflect.TypeFor[T](),
		execute: func(ctx context.Context, reader *aggregates.Reader, request Request) (Result, error) {
			result, err := execute(ctx, reader, request)
			if result == nil {
				return nil, err // a nil R would be a non-nil Result
			}
			return result, err
		},
		render: func(result Result) *render.Table { return renderResult(result.(R)) },
	}
}

// bind is newHandler for a method of aggregates.Reader.
func bind[T any, R interface {
	*T
	Result
}](
	method func(*aggregates.Reader, context.Context, aggregates.Query) (R, error), renderResult func(R) *render.Table,
) handler {
	return newHandler(func(ctx context.Context, reader *aggregates.Reader, request Request) (R, error) {
		result, err := method(reader, ctx, request.Query)
		if err != nil {
			return nil, err
		}
		return result, nil
	}, renderResult)
}

// Find returns the verb called name.
func Find(name string) (*Verb, error) {
	names := make([]string, len(All))
	for i, verb := range All {
		if verb.Name == name {
			return verb, nil
		}
		names[i] = verb.Name
	}
	return nil, fmt.Errorf("there is no read called %q; the reads are %s", name, strings.Join(names, ", "))
}

// TakesView reports whether the verb reads one view, not the whole namespace.
func (v *Verb) TakesView() bool { return v.Kind != "" }

// GetResultTypes returns the struct types of the verb's possible results.
func (v *Verb) GetResultTypes() []reflect.Type {
	types := []reflect.Type{v.handler.resultType}
	if v.memberHandler != nil {
		types = append(types, v.memberHandler.resultType)
	}
	return types
}

// GetQueryParams returns the parameters of an HTTP request: MemberParam, if the verb takes a member, and Params.
func (v *Verb) GetQueryParams() []Param {
	if v.Member == NoMember {
		return v.Params
	}
	return append([]Param{MemberParam}, v.Params...)
}
