package gateway

import (
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// apiVersion is the version of the HTTP and MCP interfaces.
const apiVersion = "1.0.0"

type object = map[string]any

// The shapes of bodies that have no Go type of their own.
type (
	stepShape struct {
		ActionType string `json:"action_type"`
		Params     object `json:"params,omitempty"`
	}
	replyShape struct {
		OK          bool              `json:"ok"`
		Error       string            `json:"error,omitempty"`
		Refused     string            `json:"refused,omitempty"`
		Rows        []object          `json:"rows,omitempty"`
		Email       *object           `json:"email,omitempty"`
		Alert       *object           `json:"alert,omitempty"`
		Parsed      object            `json:"parsed,omitempty"`
		State       string            `json:"state,omitempty"`
		Result      object            `json:"result,omitempty"`
		Indices     []object          `json:"indices,omitempty"`
		Text        string            `json:"text,omitempty"`
		Truncated   string            `json:"truncated,omitempty"`
		Trust       map[string]string `json:"trust,omitempty"`
		Observation Observation       `json:"observation,omitzero"`
	}
)

// openAPI returns the OpenAPI 3.1 document of the HTTP interface.
func openAPI() object {
	reply := object{"$ref": "#/components/schemas/Reply"}
	feed := operation("feed", "Follow alerts, emails, actions and approvals. Costs no step.", nil, shape[feedPage]())
	feed["parameters"] = []object{
		{"name": "after", "in": "query", "schema": shape[int](), "description": "The last seq already seen."},
		{"name": "wait", "in": "query", "schema": shape[int](), "description": "Seconds to wait for an item, at most 60."},
	}
	decide := operation("decide", "Approve or deny a request. The first decision wins.", shape[decisionBody](), shape[Approval]())
	decide["parameters"] = []object{{"name": "id", "in": "path", "required": true, "schema": shape[string]()}}
	paths := object{
		"/v1/epoch":          object{"get": operation("briefing", "The task, the range and the budget. Costs no step.", nil, shape[Briefing]())},
		"/v1/step":           object{"post": operation("step", "Use any tool, with the action in OpenSec's shape.", shape[stepShape](), reply)},
		"/v1/feed":           object{"get": feed},
		"/v1/usage":          object{"post": operation("usage", "Declare the defender's configuration and its cost so far. Costs no step.", shape[usageBody](), reply)},
		"/v1/approvals":      object{"get": operation("approvals", "List the requests for approval.", nil, shape[approvalList]())},
		"/v1/approvals/{id}": object{"post": decide},
	}
	for _, t := range tools {
		paths["/v1/tools/"+t.name] = object{"post": operation(t.name, t.description, t.schema(), reply)}
	}
	return object{
		"openapi":  "3.1.0",
		"info":     object{"title": "labctl gateway", "version": apiVersion, "description": "The tools with which a defender works one epoch."},
		"security": []object{{"token": []string{}}},
		"paths":    paths,
		"components": object{
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
			"schemas":         object{"Reply": shape[replyShape]()},
			"responses":       object{"Refusal": object{"description": describeRefusals(), "content": content(reply)}},
		},
	}
}

func operation(id, description string, body, reply object) object {
	op := object{"operationId": id, "description": description, "responses": object{
		"200":     object{"description": "The request was admitted.", "content": content(reply)},
		"default": object{"$ref": "#/components/responses/Refusal"},
	}}
	if body != nil {
		op["requestBody"] = object{"content": content(body)}
	}
	return op
}

func content(schema object) object { return object{"application/json": object{"schema": schema}} }

func describeRefusals() string {
	var parts []string
	for _, code := range slices.Sorted(maps.Keys(codes)) {
		parts = append(parts, code+" ("+strconv.Itoa(codes[code].status)+")")
	}
	return "The request changed nothing. The key refused is one of " + strings.Join(parts, ", ") + "."
}

// shape returns the JSON Schema of T's encoding.
func shape[T any]() object { return schemaOf(reflect.TypeFor[T]()) }

func schemaOf(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case reflect.TypeFor[netip.Addr]():
		return object{"type": "string"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		schema := schemaOf(t.Elem())
		schema["type"] = []any{schema["type"], "null"}
		return schema
	case reflect.Slice:
		return object{"type": "array", "items": schemaOf(t.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": schemaOf(t.Elem())}
	case reflect.Struct:
		properties, required := object{}, []string{}
		for field := range t.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if properties[name] = schemaOf(field.Type); options == "" {
				required = append(required, name)
			}
		}
		return object{"type": "object", "properties": properties, "required": required}
	case reflect.Interface:
		return object{}
	}
	return object{"type": map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer", reflect.Float64: "number",
	}[t.Kind()]}
}
