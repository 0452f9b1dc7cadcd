package yamlfile

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Decode fills the struct that into points to. Values that the file leaves out
// stay as they were. Struct tags drive it: yaml names a key (or is "-" or
// ",inline"), required:"true" demands it, and enum:"a,b" lists its values,
// which match in any letter case. One value stands for a list of one, and keys
// that begin with x- are skipped, as a place for anchors.
//
// The error is for a file that cannot be read at all. Other faults collect in
// the Doc, so the caller adds its own and ends with [Doc.Err].
func Decode(name string, data []byte, into any) (*Doc, error) {
	top, err := parse(name, data)
	if err != nil {
		return nil, err
	}
	d := &Doc{name: name, lines: map[string]int{"": top.Line}, unread: map[string]bool{}}
	d.decode(top, reflect.ValueOf(into).Elem(), "", nil)
	if d.unread[""] {
		return nil, d.Err()
	}
	return d, nil
}

func (d *Doc) decode(node *yaml.Node, v reflect.Value, path string, enum []string) {
	if err := d.set(resolve(node), v, path, enum); err != nil {
		d.add(d.Line(path), path, "%v", err)
		d.unread[path] = true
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
		d.decode(item, v.Index(i), at, enum)
	}
}

func (d *Doc) setMapping(node *yaml.Node, v reflect.Value, path string) error {
	if node.Kind != yaml.MappingNode {
		// The value is not quoted: it may be a password, pasted where its place should be named.
		if v.Kind() == reflect.Struct {
			return fmt.Errorf("got %s, want keys and values (%s)", describe(node), strings.Join(keysOf(fieldsOf(v.Type())), ", "))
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
	fields := fieldsOf(v.Type())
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

// field is a struct field as a file sees it.
type field struct {
	key, doc string
	index    []int
	required bool
	enum     []string
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for f := range t.Fields() {
		key, options, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		if options == "inline" {
			for _, inner := range fieldsOf(f.Type) {
				inner.index = append([]int{f.Index[0]}, inner.index...)
				fields = append(fields, inner)
			}
		} else if key != "" && key != "-" {
			enum := strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' })
			fields = append(fields, field{key, f.Tag.Get("doc"), f.Index, f.Tag.Get("required") == "true", enum})
		}
	}
	return fields
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}

// wanted replaces the standard library's errors, which name Go functions.
var wanted = map[reflect.Type]string{
	reflect.TypeFor[netip.Addr]():     "an address such as 10.10.20.11",
	reflect.TypeFor[netip.Prefix]():   "an address and a prefix length, such as 10.10.20.0/24",
	reflect.TypeFor[netip.AddrPort](): "an address and a port, such as 10.254.0.1:9280",
}

func setScalar(text string, v reflect.Value, enum []string) error {
	word := strings.TrimSpace(text)
	if len(enum) > 0 {
		i := slices.IndexFunc(enum, func(value string) bool { return strings.EqualFold(value, word) })
		if i < 0 {
			return errors.New(Hint(word, enum))
		}
		text, word = enum[i], enum[i]
	}
	switch target := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		err := target.UnmarshalText([]byte(word))
		if want := wanted[v.Type()]; want != "" && (err != nil || word == "") {
			return errors.New("want " + want)
		}
		return err
	case *time.Duration:
		return setDuration(word, target)
	}
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		i := slices.Index([]string{"false", "true", "no", "yes", "off", "on"}, strings.ToLower(word))
		if i < 0 {
			return errors.New("want true or false")
		}
		v.SetBool(i%2 == 1)
	default:
		return setNumber(word, v)
	}
	return nil
}

// setDuration takes a bare number as seconds.
func setDuration(word string, target *time.Duration) error {
	if _, err := strconv.ParseFloat(word, 64); err == nil {
		word += "s"
	}
	duration, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(word, " ", "")))
	if err != nil || duration < 0 {
		return errors.New("want a length of time such as 30s or 5m")
	}
	*target = duration
	return nil
}

func setNumber(word string, v reflect.Value) error {
	switch {
	case v.CanInt():
		n, err := strconv.ParseInt(word, 10, v.Type().Bits())
		if err != nil {
			return errors.New("want a whole number")
		}
		v.SetInt(n)
	case v.CanUint():
		n, err := strconv.ParseUint(word, 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("want a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-v.Type().Bits()))
		}
		v.SetUint(n)
	default:
		n, err := strconv.ParseFloat(word, 64)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return errors.New("want a number")
		}
		v.SetFloat(n)
	}
	return nil
}
