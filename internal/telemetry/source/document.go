package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"
)

// Document is an event as its source wrote it. Numbers are kept as written.
type Document map[string]any

// Parse reads one JSON object.
func Parse(data []byte) (Document, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var d Document
	if err := decoder.Decode(&d); err != nil {
		return nil, err
	}
	if d == nil || len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return nil, errors.New("want one JSON object")
	}
	return d, nil
}

// Get finds a field, whether its dots are nested objects or part of a key.
func (d Document) Get(field string) any {
	if value, ok := d[field]; ok {
		return value
	}
	for i := range len(field) {
		if field[i] != '.' {
			continue
		}
		if inner, ok := d[field[:i]].(map[string]any); ok {
			if value := Document(inner).Get(field[i+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

// Text returns the first of the fields that has a value. Of a list it takes the first item.
func (d Document) Text(fields ...string) string {
	for _, field := range fields {
		value := d.Get(field)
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

// join returns the values of the fields as one key.
func (d Document) join(fields ...string) string {
	var joined strings.Builder
	for _, field := range fields {
		joined.WriteString(d.Text(field) + "\x00")
	}
	return joined.String()
}

// Number reads decimal numbers, and Windows' hexadecimal ones.
func (d Document) Number(fields ...string) int {
	n, _ := strconv.ParseInt(d.Text(fields...), 0, 0)
	return int(n)
}

// Time reads an ISO 8601 time or milliseconds since 1970. It is zero for anything else.
func (d Document) Time(fields ...string) time.Time {
	text := d.Text(fields...)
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

// Set replaces object.key, however the document spelt it.
func (d Document) Set(object, key string, value any) {
	d.Remove(object + "." + key)
	inner, ok := d[object].(map[string]any)
	if !ok {
		inner = map[string]any{}
		d[object] = inner
	}
	inner[key] = value
}

// Remove deletes a top-level key and the dotted keys under it.
func (d Document) Remove(field string) {
	for key := range d {
		if rest, ok := strings.CutPrefix(key, field); ok && (rest == "" || rest[0] == '.') {
			delete(d, key)
		}
	}
}

// maxTermBytes is the longest keyword that Lucene takes. It refuses a whole
// document for one that is longer.
const maxTermBytes = 32766

// Clip shortens every string to fit, so that a long command line loses its end
// and not its event.
func (d Document) Clip() {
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
		Document(value).Clip()
	case []any:
		for i := range value {
			value[i] = clipped(value[i])
		}
	}
	return value
}
