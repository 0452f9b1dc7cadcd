package yamlfile

import (
	"encoding/json"
	"reflect"
	"time"
)

type schema = map[string]any

// Schema returns the JSON Schema of the files that [Decode] reads into v's
// type, with each field's doc tag as its description.
func Schema(v any, title string, enums ...Enums) []byte {
	top := schemaWriter{enums, map[reflect.Type]bool{}}.schemaOf(reflect.TypeOf(v), nil)
	top["$schema"] = "http://json-schema.org/draft-07/schema#" // the draft that editors support best
	top["title"] = title
	text, _ := json.MarshalIndent(top, "", "  ") // maps of strings always encode
	return append(text, '\n')
}

type schemaWriter struct {
	enums  []Enums
	within map[reflect.Type]bool // the structs being described
}

// schemaOf leaves a type open where it holds itself.
func (w schemaWriter) schemaOf(t reflect.Type, enum []string) schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return w.schemaOf(t.Elem(), enum)
	case decodesItself(t) || w.within[t]:
		return schema{}
	case t.Kind() == reflect.Slice && !isText(t):
		item := w.schemaOf(t.Elem(), enum)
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
		return schema{"type": "object", "additionalProperties": w.schemaOf(t.Elem(), nil)}
	case t.Kind() == reflect.Struct:
		return w.structSchema(t)
	}
	return schema{"type": []string{"number", "string"}, "pattern": `^-?[0-9.]+$`}
}

func (w schemaWriter) structSchema(t reflect.Type) schema {
	w.within[t] = true
	defer delete(w.within, t)
	properties, required := schema{}, []string{}
	for _, f := range fieldsOf(t, w.enums) {
		property := w.schemaOf(t.FieldByIndex(f.index).Type, f.enum)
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
