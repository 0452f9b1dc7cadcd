package sigma

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"labctl.invalid/labctl.git/internal/base/eventfile"
)

const maxEventBytes = 256 << 20

// ReadEvents reads an .evtx file, or JSON objects that follow one another or stand
// in an array, in UTF-8 or UTF-16. A Windows event record, as EVTX tools write it,
// is given Sigma's field names. Errors begin with name.
func ReadEvents(name string, r io.Reader) (events []map[string]any, err error) {
	size := 0
	decode := func(_ int, e *eventfile.Event) (event map[string]any, keep bool) {
		switch size += e.Size(); {
		case size > maxEventBytes:
		case e.JSON == "":
			event = e.Map()
		default:
			decoder := json.NewDecoder(strings.NewReader(e.JSON))
			decoder.UseNumber()
			_ = decoder.Decode(&event) // It has been read once.
		}
		return event, true
	}
	_, err = eventfile.Scan(context.Background(), name, r, 1, decode, func(_ int, event map[string]any) error {
		if events = append(events, event); event == nil {
			return fmt.Errorf("larger than the limit of %d MiB", maxEventBytes>>20)
		}
		return nil
	})
	if at, ok := errors.AsType[*eventfile.Error](err); ok && at.Line > 0 {
		return nil, Problem{name, at.Line, fmt.Sprintf("event %d: %v", at.Event, at.Err)}
	} else if err != nil {
		return nil, err
	}
	return events, nil
}
