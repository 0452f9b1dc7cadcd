// Package match evaluates detections on events in this process. It defines
// what a rule means; compiled queries are tested against it.
package match

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Event is a JSON object.
type Event = map[string]any

// Lookup returns a field's values as text, and whether the field is present.
// A dotted name reaches into objects, and an array gives several values.
func Lookup(event Event, field string) (values []string, present bool) {
	present = walk(event, field, func(value any) { values = appendTexts(values, value, false) })
	return values, present
}

func walk(value any, path string, visit func(any)) (present bool) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			present = walk(item, path, visit) || present
		}
	case map[string]any:
		if found, ok := value[path]; ok {
			visit(found)
			return true
		}
		for i := range len(path) {
			if path[i] == '.' && walk(value[path[:i]], path[i+1:], visit) {
				return true
			}
		}
	}
	return present
}

// appendTexts adds the scalars of value, and with deep those inside objects.
func appendTexts(texts []string, value any, deep bool) []string {
	switch value := value.(type) {
	case nil:
	case string:
		return append(texts, value)
	case json.Number:
		return append(texts, value.String())
	case float64:
		return append(texts, strconv.FormatFloat(value, 'f', -1, 64))
	case time.Time:
		return append(texts, value.Format(time.RFC3339Nano))
	case []string:
		return append(texts, value...)
	case []any:
		for _, item := range value {
			texts = appendTexts(texts, item, deep)
		}
	case map[string]any:
		for _, item := range value {
			if deep {
				texts = appendTexts(texts, item, deep)
			}
		}
	default:
		return append(texts, fmt.Sprint(value))
	}
	return texts
}

// ParseTime reads an ISO 8601 time, or Sysmon's spelling with a space. A time
// without a zone is in UTC.
func ParseTime(text string) (time.Time, bool) {
	if len(text) > 10 && text[10] == ' ' {
		text = text[:10] + "T" + text[11:]
	}
	for _, spelling := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", time.DateOnly} {
		if at, err := time.Parse(spelling, text); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

var timeFields = []string{"@timestamp", "timestamp", "UtcTime", "TimeCreated", "EventTime"}

// Time returns when an event happened. Besides what ParseTime reads, it takes
// seconds since 1970, and the /Date(milliseconds)/ of Windows PowerShell.
func Time(doc Document) (time.Time, bool) {
	for _, field := range timeFields {
		values := doc.Append(nil, field)
		if len(values) == 0 {
			continue
		}
		if at, ok := ParseTime(values[0]); ok {
			return at, true
		}
		if inner, ok := strings.CutPrefix(values[0], "/Date("); ok {
			milliseconds, err := strconv.ParseInt(strings.TrimSuffix(inner, ")/"), 10, 64)
			return time.UnixMilli(milliseconds).UTC(), err == nil
		}
		seconds, err := strconv.ParseFloat(values[0], 64)
		return time.UnixMicro(int64(seconds * 1e6)).UTC(), err == nil && 1e8 < seconds && seconds < 1e10
	}
	return time.Time{}, false
}
