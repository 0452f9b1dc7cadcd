package secops

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

// outline lists the values of a JSON text, in order.
type outline []place

// place is one value, at a path such as scoring.checkpoints[2].dim.
type place struct {
	path     string
	offset   int64
	value    json.Token // for a list or an object, its opening bracket
	repeated bool       // its object has had the key before
}

// outlineOf reads text that is known to be JSON.
func outlineOf(text []byte) (places outline) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var walk func(path string, repeated bool)
	walk = func(path string, repeated bool) {
		value, _ := decoder.Token()
		places = append(places, place{strings.TrimPrefix(path, "."), decoder.InputOffset(), value, repeated})
		if _, opens := value.(json.Delim); !opens {
			return
		}
		seen := map[json.Token]bool{}
		for i := 0; decoder.More(); i++ {
			if value == json.Delim('[') {
				walk(fmt.Sprintf("%.200s[%d]", path, i), false)
				continue
			}
			key, _ := decoder.Token()
			walk(fmt.Sprintf("%.200s.%s", path, key), seen[key])
			seen[key] = true
		}
		_, _ = decoder.Token() // the closing bracket
	}
	walk("", false)
	return places
}

// offsetOf finds the value whose path a message begins with, or else the nearest one around it.
func (places outline) offsetOf(message string) (offset int64) {
	longest := 0
	for _, p := range places {
		if rest, ok := strings.CutPrefix(message, p.path); ok && len(p.path) >= longest && strings.IndexAny(rest, ".[: ") == 0 {
			offset, longest = p.offset, len(p.path)
		}
	}
	return offset
}
