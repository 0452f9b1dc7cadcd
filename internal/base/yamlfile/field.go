package yamlfile

import (
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// field is a struct field as a file sees it.
type field struct {
	key, doc string
	index    []int
	kind     reflect.Kind
	required bool
	blank    string
	enum     []string
}

func fieldsOf(t reflect.Type, enums []Enums) []field {
	var fields []field
	for f := range t.Fields() {
		key, options, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		if options == "inline" {
			for _, inner := range fieldsOf(f.Type, enums) {
				inner.index = append([]int{f.Index[0]}, inner.index...)
				fields = append(fields, inner)
			}
		} else if key != "" && key != "-" {
			fields = append(fields, field{
				key: key, doc: f.Tag.Get("doc"), index: f.Index, kind: f.Type.Kind(),
				required: f.Tag.Get("required") == "true", blank: f.Tag.Get("blank"), enum: enumOf(f.Tag.Get("enum"), enums),
			})
		}
	}
	return fields
}

func enumOf(tag string, enums []Enums) (values []string) {
	name, named := strings.CutPrefix(tag, "$")
	if !named {
		return strings.FieldsFunc(tag, func(r rune) bool { return r == ',' })
	}
	for _, lists := range enums {
		values = append(values, lists[name]...)
	}
	return values
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}

// refusesBlank reports whether value is a blank that the field does not take.
// A null that is spelt out is deliberate where the field can be nil.
func (f field) refusesBlank(value *yaml.Node) bool {
	if isNull(value) && value.Value != "" && f.kind == reflect.Pointer {
		return false
	}
	return (f.blank != "" || f.kind == reflect.Bool) && (isNull(value) || isEmptyText(value))
}

func isEmptyText(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && !isNull(node) && strings.TrimSpace(node.Value) == ""
}
