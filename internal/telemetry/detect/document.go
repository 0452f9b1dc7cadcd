package detect

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"
)

// document is an event as an agent wrote it. Numbers are kept as written.
type document map[string]any

func parseDocument(data []byte) (document, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var d document
	if err := decoder.Decode(&d); err != nil {
		return nil, err
	}
	if d == nil || len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return nil, errors.New("want one JSON object")
	}
	return d, nil
}

// get finds a field, whether its dots are nested objects or part of a key.
func (d document) get(field string) any {
	if value, ok := d[field]; ok {
		return value
	}
	for i := range len(field) {
		if field[i] != '.' {
			continue
		}
		if inner, ok := d[field[:i]].(map[string]any); ok {
			if value := document(inner).get(field[i+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

// text returns the first of the fields that has a value. Of a list it takes the first item.
func (d document) text(fields ...string) string {
	for _, field := range fields {
		value := d.get(field)
		if list, ok := value.([]any); ok && len(list) > 0 {
			value = list[0]
		}
		var text string
		switch value := value.(type) {
		case string:
			text = value
		case json.Number:
			text = value.String()
		case bool:
			text = strconv.FormatBool(value)
		}
		if text != "" {
			return text
		}
	}
	return ""
}

func (d document) join(fields ...string) string {
	var joined strings.Builder
	for _, field := range fields {
		joined.WriteString(d.text(field) + "\x00")
	}
	return joined.String()
}

// number reads decimal numbers, and Windows' hexadecimal ones.
func (d document) number(fields ...string) int {
	n, _ := strconv.ParseInt(d.text(fields...), 0, 0)
	return int(n)
}

func (d document) time(fields ...string) time.Time {
	text := d.text(fields...)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05-0700", "2006-01-02T15:04:05"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC()
		}
	}
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.UnixMilli(millis).UTC()
	}
	return time.Time{}
}

// set replaces object.key, however the document spelt it.
func (d document) set(object, key string, value any) {
	d.remove(object + "." + key)
	inner, ok := d[object].(map[string]any)
	if !ok {
		inner = map[string]any{}
		d[object] = inner
	}
	inner[key] = value
}

// remove deletes a top-level key and the dotted keys under it.
func (d document) remove(field string) {
	for key := range d {
		if rest, ok := strings.CutPrefix(key, field); ok && (rest == "" || rest[0] == '.') {
			delete(d, key)
		}
	}
}

// maxTermBytes is the longest keyword that Lucene takes. It refuses a whole
// document for one that is longer.
const maxTermBytes = 32766

// clip shortens every string to fit, so that a long command line loses its end
// and not its event.
func (d document) clip() {
	for key, value := range d {
		d[key] = clipped(value)
	}
}

func clipped(value any) any {
	switch value := value.(type) {
	case string:
		if len(value) > maxTermBytes {
			return strings.ToValidUTF8(value[:maxTermBytes], "")
		}
	case map[string]any:
		document(value).clip()
	case []any:
		for i := range value {
			value[i] = clipped(value[i])
		}
	}
	return value
}
