package sigma

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

const maxEventBytes = 256 << 20

// ReadEvents reads JSON objects that follow one another or stand in an array,
// in UTF-8 or UTF-16. A Windows event record, as EVTX tools write it under the
// key Event, is given Sigma's field names. Errors begin with name.
func ReadEvents(name string, r io.Reader) ([]map[string]any, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxEventBytes+1))
	if err == nil && len(data) > maxEventBytes {
		err = fmt.Errorf("larger than the limit of %d MiB", maxEventBytes>>20)
	}
	if err == nil {
		data, err = yamlfile.Text(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var events []map[string]any
	for {
		start := len(data) - len(bytes.TrimLeft(data[decoder.InputOffset():], " \t\n"))
		var value any
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return events, nil
		}
		if err == nil {
			events, err = appendEvents(events, value)
		}
		if err != nil {
			return nil, Problem{name, 1 + bytes.Count(data[:start], []byte("\n")), fmt.Sprintf("event %d: %v", len(events)+1, err)}
		}
	}
}

func appendEvents(events []map[string]any, value any) ([]map[string]any, error) {
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	for _, item := range items {
		event, ok := item.(map[string]any)
		if !ok {
			return events, errors.New("not a JSON object")
		}
		if record := objectAt(event, "Event"); objectAt(record, "System") != nil {
			event = flatten(record)
		}
		events = append(events, event)
	}
	return events, nil
}

// objectAt returns the object at a path of keys, or nil.
func objectAt(in map[string]any, path ...string) map[string]any {
	for _, key := range path {
		in, _ = in[key].(map[string]any)
	}
	return in
}

func flatten(record map[string]any) map[string]any {
	event, system := map[string]any{}, objectAt(record, "System")
	add := func(fields map[string]any) {
		for name, value := range fields {
			if inner, ok := value.(map[string]any); ok {
				value = inner["#text"]
			}
			if value != nil {
				event[strings.ReplaceAll(name, " ", "")] = value
			}
		}
	}
	add(map[string]any{
		"EventID": system["EventID"], "Channel": system["Channel"], "Computer": system["Computer"],
		"Level": system["Level"], "Keywords": system["Keywords"],
		"Provider_Name": objectAt(system, "Provider", "#attributes")["Name"],
		"TimeCreated":   objectAt(system, "TimeCreated", "#attributes")["SystemTime"],
	})
	add(objectAt(record, "EventData"))
	for element := range objectAt(record, "UserData") {
		if element != "#attributes" {
			add(objectAt(record, "UserData", element))
		}
	}
	return event
}
