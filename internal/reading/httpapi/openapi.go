package httpapi

import (
	"net/http"
	"reflect"
	"strings"

	"github.com/tallyline/tallyline/internal/httpserve"
	"github.com/tallyline/tallyline/internal/reading/verbs"
)

type object = httpserve.Object

// describeAPI generates an OpenAPI 3.1 description from the verbs and their result types. If isPublic is true, it
// describes only the reads that need no token.
func describeAPI(options Options, isPublic bool) (object, error) {
	maxWatches := MaxWatchesPerStream
	if isPublic {
		maxWatches = MaxPublicWatchesPerStream
	}
	paths := object{"/v1/watch": object{"get": describeWatch(maxWatches)}}
	types := []reflect.Type{reflect.TypeFor[Failure](), reflect.TypeFor[Change]()}
	for _, verb := range verbs.All {
		if isPublic && !verb.AllowsPublic() {
			continue
		}
		path := "/v1/" + verb.Name
		if verb.TakesView() {
			path += "/{view}"
		}
		paths[path] = object{"get": describeVerb(verb)}
		types = append(types, verb.GetResultTypes()...)
	}
	schemas, err := httpserve.DescribeTypes(types, nil)
	description := httpserve.NewDescription(options.Version, "Reads of Tallyline's views.", paths, schemas, "token")
	if options.Token != "" && !isPublic {
		description["security"] = []object{{"token": []string{}}}
	}
	return description, err
}

func describeVerb(verb *verbs.Verb) object {
	parameters := []object{}
	if verb.TakesView() {
		parameters = append(parameters, object{
			"name": "view", "in": "path", "required": true, "schema": object{"type": "string"},
			"description": "the name of a view; kind: " + strings.Join(append([]string{verb.Kind}, verb.GroupedKinds...), ", "),
		})
	}
	for _, param := range verb.GetQueryParams() {
		parameters = append(parameters, object{
			"name": param.Name, "in": "query", "schema": describeValue(param),
			"required":    param.Name == verbs.MemberParam.Name && verb.Member == verbs.RequiredMember,
			"description": strings.ReplaceAll(param.Help, "`", ""),
		})
	}
	var resultSchemas []object
	for _, t := range verb.GetResultTypes() {
		resultSchemas = append(resultSchemas, httpserve.NewReference(t.Name()))
	}
	resultSchema := resultSchemas[0]
	if len(resultSchemas) > 1 {
		resultSchema = object{"oneOf": resultSchemas}
	}
	success := "The result. As an event stream, it is sent again whenever it changes."
	content := object{"application/json": object{"schema": resultSchema}, eventStream: object{}}
	if verb.IsStreamed {
		success = "The whole result, streamed. If the read fails meanwhile, the response is aborted."
		content = object{"application/json": object{"schema": resultSchema}, csvMediaType: object{}}
	}
	return object{
		"operationId": verb.Name, "summary": verb.Summary, "description": verb.Details, "parameters": parameters,
		"responses": describeResponses(success, content),
	}
}

func describeValue(param verbs.Param) object {
	switch {
	case param.IsBool:
		return object{"type": "boolean"}
	case param.Max > 0:
		return object{"type": "integer", "minimum": param.Min, "maximum": param.Max}
	case param.Repeats:
		return object{"type": "array", "items": object{"type": "string"}}
	}
	return object{"type": "string"}
}

func describeWatch(maxWatches int) object {
	return object{
		"operationId": "watch", "summary": "Watch several reads on one connection",
		"parameters": []object{{
			"name": "read", "in": "query", "required": true,
			"description": "a path below /v1/ with its query string, such as top/VIEW?limit=3",
			"schema":      object{"type": "array", "items": object{"type": "string"}, "maxItems": maxWatches},
		}},
		"responses": describeResponses("Server-sent events. The data of each is a Change.", object{eventStream: object{}}),
	}
}

func describeResponses(success string, content object) object {
	return failureClasses.DescribeResponses(http.StatusOK, success, content)
}
