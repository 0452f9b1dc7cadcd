package yamlfile

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Enums holds the lists that a tag such as enum:"$role" stands for.
type Enums map[string][]string

// Decode fills the struct that into points to. Values that the file leaves out
// stay as they were. Struct tags drive it: yaml names a key (or is "-" or
// ",inline"), required:"true" demands it, and enum:"a,b" lists its values,
// which match in any letter case. One value stands for a list of one, and keys
// that begin with x- are skipped, as a place for anchors.
//
// A key with no value counts as left out. Where that would be a surprise, the
// tag blank refuses it, and says what leaving the key out does: blank:"to allow
// every port". A blank switch, and a blank item in a list, are always refused.
//
// The error is for a file that cannot be read at all. Other faults collect in
// the Doc, so the caller adds its own and ends with [Doc.Err].
func Decode(name string, data []byte, into any, enums ...Enums) (*Doc, error) {
	top, err := parse(name, data)
	if err != nil {
		return nil, err
	}
	d := &Doc{name: name, lines: map[string]int{"": top.Line}, unread: map[string]bool{}, enums: enums}
	d.decode(top, reflect.ValueOf(into).Elem(), "", nil)
	if d.unread[""] {
		return nil, d.Err()
	}
	return d, nil
}

func (d *Doc) decode(node *yaml.Node, v reflect.Value, path string, enum []string) {
	if err := d.set(resolve(node), v, path, enum); err != nil {
		d.refuse(d.Line(path), path, "%v", err)
	}
}

func (d *Doc) set(node *yaml.Node, v reflect.Value, path string, enum []string) error {
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return d.set(node, v.Elem(), path, enum)
	}
	if decodesItself(v.Type()) {
		return node.Decode(v.Addr().Interface())
	}
	if !isText(v.Type()) {
		switch v.Kind() {
		case reflect.Struct, reflect.Map:
			return d.setMapping(node, v, path)
		case reflect.Slice:
			d.setList(node, v, path, enum)
			return nil
		}
	}
	if node.Kind != yaml.ScalarNode || isNull(node) {
		return fmt.Errorf("got %s, want a single value", describe(node))
	}
	if err := setScalar(node.Value, v, enum); err != nil {
		return fmt.Errorf("got %.80q: %w", node.Value, err)
	}
	return nil
}

func decodesItself(t reflect.Type) bool {
	return t.Kind() == reflect.Interface || t == reflect.TypeFor[yaml.Node]() ||
		reflect.PointerTo(t).Implements(reflect.TypeFor[yaml.Unmarshaler]())
}

func isText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "keys and values"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(node):
		return "nothing"
	}
	return "a single value"
}

func (d *Doc) setList(node *yaml.Node, v reflect.Value, path string, enum []string) {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		at := fmt.Sprintf("%s[%d]", path, i)
		d.lines[at] = item.Line
		if isEmptyText(resolve(item)) {
			d.refuse(item.Line, at, "the item is blank; fill it in or remove it")
			continue
		}
		d.decode(item, v.Index(i), at, enum)
	}
}

func (d *Doc) setMapping(node *yaml.Node, v reflect.Value, path string) error {
	if node.Kind != yaml.MappingNode {
		// The value is not quoted: it may be a password, pasted where its place should be named.
		if v.Kind() == reflect.Struct {
			return fmt.Errorf("got %s, want keys and values (%s)", describe(node), strings.Join(keysOf(fieldsOf(v.Type(), nil)), ", "))
		}
		return fmt.Errorf("got %s, want keys and values", describe(node))
	}
	if v.Kind() == reflect.Struct {
		d.setStruct(node, v, path)
		return nil
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, entry := range d.pairs(node, path) {
		at := child(path, entry.key.Value)
		d.lines[at] = entry.key.Line
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		d.decode(entry.key, key, at, nil)
		if !isNull(entry.value) {
			d.decode(entry.value, value, at, nil)
		}
		v.SetMapIndex(key, value)
	}
	return nil
}

func (d *Doc) setStruct(node *yaml.Node, v reflect.Value, path string) {
	fields := fieldsOf(v.Type(), d.enums)
	keys := keysOf(fields)
	for _, entry := range d.pairs(node, path) {
		key := entry.key.Value
		switch i := slices.Index(keys, key); {
		case strings.HasPrefix(key, "x-"), i < 0 && len(d.problems) == maxProblems:
		case i < 0:
			d.add(entry.key.Line, path, "unknown key %.80q; %s", key, Hint(key, keys))
			if likely := Suggest(key, keys); likely != "" {
				d.unread[child(path, likely)] = true
			}
		case fields[i].refusesBlank(resolve(entry.value)):
			d.lines[child(path, key)] = entry.key.Line
			d.refuse(entry.key.Line, child(path, key), "the value is blank; give one, or remove the key %s", cmp.Or(fields[i].blank, "for the default"))
		case !isNull(resolve(entry.value)):
			d.lines[child(path, key)] = entry.key.Line
			d.decode(entry.value, v.FieldByIndex(fields[i].index), child(path, key), fields[i].enum)
		}
	}
	for _, f := range fields {
		if at := child(path, f.key); f.required && !d.Has(at) && !d.unread[at] {
			d.add(d.Line(path), path, "the key %q is missing", f.key)
			d.unread[at] = true
		}
	}
}
