package writeapi

import (
	"net/http"
	"reflect"

	"github.com/tallyline/tallyline/internal/httpserve"
	"github.com/tallyline/tallyline/internal/ingress"
	"github.com/tallyline/tallyline/internal/receipt"
)

const openAPIPath = "/v1/openapi.json"

type object = httpserve.Object

// describeAPI generates an OpenAPI 3.1 description from the routes and their types.
func describeAPI(version string) (object, error) {
	paths := object{eventsPath: object{"post": describeEvents()}, submitPath: object{"post": describeSubmit()}}
	types := []reflect.Type{
		reflect.TypeFor[httpserve.Failure](), reflect.TypeFor[Acknowledgement](),
		reflect.TypeFor[receipt.Receipt](), reflect.TypeFor[CommandResult](),
	}
	for _, command := range commands {
		paths[adminPrefix+command.name] = object{"post": describeCommand(command)}
		types = append(types, command.argumentType)
	}
	custom := httpserve.TypeSchemas{reflect.TypeFor[Text](): {Types: []string{"string", "number"}}}
	schemas, err := httpserve.DescribeTypes(types, custom)
	const summary = "Writes to Tallyline. Every request body may be gzipped, with Content-Encoding: gzip."
	return httpserve.NewDescription(version, summary, paths, schemas, WriteTokenVariable, AdminTokenVariable), err
}

var (
	eventSchema  = object{"type": "object"}
	keyParameter = object{
		"name": ingress.KeyHeader, "in": "header",
		"description": "a retry with the same key, within the stream's duplicate window, is not stored again",
		"schema":      object{"type": "string", "minLength": 1, "maxLength": ingress.MaxKeyBytes},
	}
)

func describeOperation(id, summary, tokenVariable string, content, responses object) object {
	return object{
		"operationId": id, "summary": summary, "security": []object{{tokenVariable: []string{}}},
		"requestBody": object{"required": true, "content": content}, "responses": responses,
	}
}

func describeEvents() object {
	oneOrMany := object{"oneOf": []object{eventSchema, {"type": "array", "items": eventSchema}}}
	content := object{
		"application/json":     object{"schema": oneOrMany},
		"application/x-ndjson": object{"schema": object{"type": "string"}},
		structuredEventType:    object{"schema": eventSchema},
	}
	responses := failureClasses.DescribeResponses(http.StatusAccepted, "JetStream has stored the events.",
		httpserve.NewJSONContent("Acknowledgement"))
	operation := describeOperation("events", "Store events", WriteTokenVariable, content, responses)
	operation["parameters"] = []object{keyParameter}
	return operation
}

func describeSubmit() object {
	mediaType := object{"schema": eventSchema}
	content := object{"application/json": mediaType, structuredEventType: mediaType}
	responses := failureClasses.DescribeResponses(http.StatusOK, "The event's outcome is committed.",
		httpserve.NewJSONContent("Receipt"))
	operation := describeOperation("submit", "Store one event, and wait for its outcome", WriteTokenVariable,
		content, responses)
	operation["parameters"] = []object{keyParameter, {
		"name": rankParameter, "in": "query", "description": "a leaderboard whose ranks the receipt must have",
		"schema": object{"type": "array", "items": object{"type": "string"}},
	}}
	return operation
}

func describeCommand(c command) object {
	result := httpserve.NewJSONContent("CommandResult")
	responses := failureClasses.DescribeResponses(http.StatusOK, "The views have applied the command.", result)
	responses["202"] = object{
		"description": "The command is stored, and some view has yet to apply it.",
		"content":     result,
	}
	return describeOperation(c.name, c.summary, AdminTokenVariable, httpserve.NewJSONContent(c.argumentType.Name()),
		responses)
}
