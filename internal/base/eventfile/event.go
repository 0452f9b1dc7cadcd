// Package eventfile reads files of events: Windows' own .evtx, and JSON as the
// common exporters write it. It streams them, on every core.
//
// A Windows event is given the field names that Sigma uses, whatever wrote it.
// Only a product that changes values as well as names has its documents left as
// they are, for a layout to read. docs/backtests.md lists the shapes.
package eventfile

import (
	"encoding/json"
	"strings"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// Event is a list of values by dotted name. It and every string from it are
// views of buffers that the next event overwrites; only Map's result lasts.
type Event struct {
	// Layout names the Sigma layout of a product's document. It is "" for an event with Sigma's field names.
	Layout string
	// Stream is the data stream that the document says it is from, where the layout needs that.
	Stream string
	// JSON is the event as it was written. It is "" for a record whose fields were renamed.
	JSON string

	fields  []field
	buckets [128]int32 // the first field of each, from 1
	text    []byte     // names and values that had to be put together
}

type field struct {
	name, value string
	kind        kind
	next        int32 // in its bucket, from 1
}

type kind uint8

const (
	noValue kind = iota // null, an object or an array
	plain
	quoted  // a JSON string whose escapes nothing has needed undone yet
	literal // a JSON number or boolean
	respelt // another spelling of the field before
)

func view(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

func (e *Event) reset() {
	e.Layout, e.Stream, e.JSON, e.fields, e.text = "", "", "", e.fields[:0], e.text[:0]
}

func bucket(name string) int {
	if name == "" {
		return 0
	}
	return (len(name)*17 + int(name[0])*5 + int(name[len(name)/2])*3 + int(name[len(name)-1])) % len(Event{}.buckets)
}

// index must follow any change to the fields' names.
func (e *Event) index() {
	clear(e.buckets[:])
	for i := len(e.fields) - 1; i >= 0; i-- {
		first := &e.buckets[bucket(e.fields[i].name)]
		e.fields[i].next, *first = *first, int32(i+1)
	}
}

// add gives an indexed event one more value.
func (e *Event) add(name, value string) {
	first := &e.buckets[bucket(name)]
	e.fields = append(e.fields, field{name, value, plain, *first})
	*first = int32(len(e.fields))
}

func (e *Event) join(prefix, key string) string {
	if prefix == "" {
		return key
	}
	start := len(e.text)
	e.text = append(append(append(e.text, prefix...), '.'), key...)
	return view(e.text[start:])
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unquote takes a string that endOfString has checked. The library would check it
// again byte by byte, which was an eighth of a backtest, so it gets only those with a \u.
func (e *Event) unquote(quoted string) string {
	out := e.text
	for rest := quoted[1 : len(quoted)-1]; ; {
		at := strings.IndexByte(rest, '\\')
		if at < 0 {
			out = append(out, rest...)
			break
		}
		if rest[at+1] == 'u' {
			out, _ = jsontext.AppendUnquote(e.text, quoted) // Half a surrogate pair becomes U+FFFD.
			break
		}
		out, rest = append(append(out, rest[:at]...), escapes[rest[at+1]]), rest[at+2:]
	}
	start := len(e.text)
	e.text = out
	return view(out[start:])
}

func (e *Event) value(f *field) string {
	if f.kind == quoted {
		f.value, f.kind = e.unquote(f.value), plain
	}
	return f.value
}

// Has reports whether the name is there, with or without a value.
func (e *Event) Has(name string) bool {
	at := e.buckets[bucket(name)]
	for at != 0 && e.fields[at-1].name != name {
		at = e.fields[at-1].next
	}
	return at != 0
}

// Append adds the values of a name, in which a final * stands for any rest.
func (e *Event) Append(values []string, name string) []string {
	if prefix, open := strings.CutSuffix(name, "*"); open {
		for i := range e.fields {
			if f := &e.fields[i]; f.kind != noValue && strings.HasPrefix(f.name, prefix) {
				values = append(values, e.value(f))
			}
		}
		return values
	}
	for at := e.buckets[bucket(name)]; at != 0; at = e.fields[at-1].next {
		if f := &e.fields[at-1]; f.name == name && f.kind != noValue {
			values = append(values, e.value(f))
		}
	}
	return values
}

// First returns a value of the first of the names that has one, or "".
func (e *Event) First(names ...string) string {
	for _, name := range names {
		for at := e.buckets[bucket(name)]; at != 0; at = e.fields[at-1].next {
			if f := &e.fields[at-1]; f.name == name && f.kind != noValue {
				return e.value(f)
			}
		}
	}
	return ""
}

// Size returns about how many bytes the names and values take.
func (e *Event) Size() (size int) {
	for i := range e.fields {
		size += len(e.fields[i].name) + len(e.fields[i].value)
	}
	return max(size, len(e.JSON))
}

// Map returns a copy of the values by name, as encoding/json would decode them with UseNumber.
func (e *Event) Map() map[string]any {
	all := make(map[string]any, len(e.fields))
	for i := range e.fields {
		f := &e.fields[i]
		text := strings.Clone(e.value(f))
		var value any = text
		switch {
		case f.kind == noValue || f.kind == respelt:
			continue
		case f.kind == literal && (text == "true" || text == "false"):
			value = text == "true"
		case f.kind == literal:
			value = json.Number(text)
		}
		switch old := all[f.name].(type) {
		case nil:
		case []any:
			value = append(old, value)
		default:
			value = []any{old, value}
		}
		all[strings.Clone(f.name)] = value
	}
	return all
}
