package yamlfile

import (
	"encoding/json"
	"reflect"
	"time"
)

type schema = map[string]any

// Schema returns the JSON Schema of the files that [Decode] reads into v's
// type, with each field's doc tag as its description.
func Schema(v any, title string) []byte {
	top := schemaOf(reflect.TypeOf(v), nil, map[reflect.Type]bool{})
	top["$schema"] = "http://json-schema.org/draft-07/schema#" // the draft that editors support best
	top["title"] = title
	text, _ := json.MarshalIndent(top, "", "  ") // maps of strings always encode
	return append(text, '\n')
}

// schemaOf leaves a type open where it holds itself.
func schemaOf(t reflect.Type, enum []string, within map[reflect.Type]bool) schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem(), enum, within)
	case decodesItself(t) || within[t]:
		return schema{}
	case t.Kind() == reflect.Slice && !isText(t):
		item := schemaOf(t.Elem(), enum, within)
		if item["type"] == "object" {
			return schema{"type": "array", "items": item}
		}
		return schema{"anyOf": []schema{{"type": "array", "items": item}, item}}
	case len(enum) > 0 && t.Kind() == reflect.String:
		return schema{"enum": enum}
	case isText(t) || t == reflect.TypeFor[time.Duration]() || t.Kind() == reflect.String:
		return schema{"type": []string{"string", "number"}}
	case t.Kind() == reflect.Bool:
		return schema{"type": "boolean"}
	case t.Kind() == reflect.Map:
		return schema{"type": "object", "additionalProperties": schemaOf(t.Elem(), nil, within)}
	case t.Kind() == reflect.Struct:
		return structSchema(t, within)
	}
	return schema{"type": []string{"number", "string"}, "pattern": `^-?[0-9.]+$`}
}

func structSchema(t reflect.Type, within map[reflect.Type]bool) schema {
	within[t] = true
	defer delete(within, t)
	properties, required := schema{}, []string{}
	for _, f := range fieldsOf(t) {
		property := schemaOf(t.FieldByIndex(f.index).Type, f.enum, within)
		if f.doc != "" {
			property["description"] = f.doc
		}
		properties[f.key] = property
		if f.required {
			required = append(required, f.key)
		}
	}
	return schema{
		"type": "object", "properties": properties, "required": required,
		"patternProperties": schema{"^x-": schema{}}, "additionalProperties": false,
	}
}
