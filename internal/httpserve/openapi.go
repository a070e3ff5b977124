package httpserve

import (
	"encoding/json"
	"maps"
	"reflect"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tallyline/tallyline/schema/event"
)

// Object is a JSON object in an OpenAPI description.
type Object = map[string]any

// TypeSchemas has the schemas of the types whose JSON does not follow from their structure.
type TypeSchemas = map[reflect.Type]*jsonschema.Schema

// NewDescription returns an OpenAPI 3.1 description. Each of tokenNames becomes a bearer security scheme.
func NewDescription(version, summary string, paths, schemas Object, tokenNames ...string) Object {
	schemes := Object{}
	for _, name := range tokenNames {
		schemes[name] = Object{"type": "http", "scheme": "bearer"}
	}
	return Object{
		"openapi":    "3.1.0",
		"info":       Object{"title": "Tallyline", "version": version, "description": summary},
		"paths":      paths,
		"components": Object{"schemas": schemas, "securitySchemes": schemes},
	}
}

// DescribeTypes returns the JSON schema of each type, by its name. custom may be nil.
func DescribeTypes(types []reflect.Type, custom TypeSchemas) (Object, error) {
	options := &jsonschema.ForOptions{TypeSchemas: TypeSchemas{
		reflect.TypeFor[event.Decimal]():   {Type: "number"},
		reflect.TypeFor[json.RawMessage](): {},
		reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
	}}
	maps.Copy(options.TypeSchemas, custom)
	schemas := Object{}
	for _, t := range types {
		described, err := jsonschema.ForType(t, options)
		if err != nil {
			return nil, err
		}
		allowNewFields(described)
		schemas[t.Name()] = described
	}
	return schemas, nil
}

// allowNewFields keeps generated clients working when a release adds a field.
func allowNewFields(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.Properties != nil {
		s.AdditionalProperties = nil
	}
	allowNewFields(s.Items)
	allowNewFields(s.AdditionalProperties)
	for _, property := range s.Properties {
		allowNewFields(property)
	}
}

// DescribeResponses returns an operation's responses: one with status, and those of the classes.
func (classes FailureClasses) DescribeResponses(status int, description string, content Object) Object {
	descriptions := map[string][]string{}
	for _, class := range classes {
		status := strconv.Itoa(class.Status)
		descriptions[status] = append(descriptions[status], class.Code+": "+class.Description)
	}
	responses := Object{strconv.Itoa(status): Object{"description": description, "content": content}}
	for status, lines := range descriptions {
		responses[status] = Object{"description": strings.Join(lines, "; "), "content": NewJSONContent("Failure")}
	}
	return responses
}

// NewReference returns a reference to the schema of the type with the given name.
func NewReference(name string) Object { return Object{"$ref": "#/components/schemas/" + name} }

// NewJSONContent returns the content of a JSON body of the type with the given name.
func NewJSONContent(name string) Object {
	return Object{"application/json": Object{"schema": NewReference(name)}}
}
