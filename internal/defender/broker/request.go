package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"labctl.invalid/labctl.git/internal/ledger"
)

const (
	// DefaultAnswer is the limit on an answer whose request sets none, in tokens.
	DefaultAnswer = 8192
	// framing is allowed for the tokens that a provider puts around a request, such as its instructions on tools.
	framing = 1024
)

// request is one that the broker will pass on.
type request struct {
	dialect  *dialect
	fields   map[string]json.RawMessage
	messages []ledger.Message
	limit    string // the key that bounds the answer
	output   int64  // and its value
	stream   bool
	// hideUsage is set if the broker, and not the client, asked for a stream's count.
	hideUsage bool
	// prompt is all that a provider may count. It begins with that of any request whose conversation it continues.
	prompt string
}

// parse reads a request and addresses it to the model. Its errors are for the client.
func (d *dialect) parse(body []byte, model string) (*request, error) {
	r := &request{dialect: d, limit: d.limits[0], output: DefaultAnswer}
	plain, err := canonical(body)
	if err != nil || json.Unmarshal(body, &r.fields) != nil || r.fields == nil {
		return nil, errors.New("the request is not a JSON object")
	}
	maps.DeleteFunc(r.fields, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	parsed := gjson.Parse(plain)
	var prompt strings.Builder
	for _, key := range slices.Sorted(maps.Keys(r.fields)) {
		switch {
		case !slices.Contains(d.keys, key):
			return nil, fmt.Errorf("the key %.40q is refused; the broker passes on %s", key, strings.Join(d.keys, ", "))
		case slices.Contains(d.limits, key):
			if r.output, err = strconv.ParseInt(string(r.fields[key]), 10, 32); err != nil || r.output < 1 {
				return nil, fmt.Errorf("%s: got %.40s, want a number of tokens above 0", key, r.fields[key])
			}
			r.limit = key
			delete(r.fields, key)
		case key != d.history:
			prompt.WriteString(parsed.Get(key).Raw)
		}
	}
	if r.messages, err = d.read(parsed); err != nil {
		return nil, err
	}
	r.prompt = prompt.String() + strings.TrimSuffix(parsed.Get(d.history).Raw, "]")
	r.fields["model"], _ = json.Marshal(model) // A string always encodes.
	if r.stream = parsed.Get("stream").Type == gjson.True; !r.stream {
		delete(r.fields, "stream")
	} else if d == chatCompletions {
		r.hideUsage = !parsed.Get("stream_options.include_usage").Bool()
		r.fields["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	return r, nil
}

// canonical writes JSON again in one spelling. Of a key that is given twice it keeps the last, as providers do.
func canonical(text []byte) (string, error) {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return "", err
	}
	return string(encode(value)), nil
}

// encode is for values that came from JSON, and so always encode.
func encode(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes())
}

// body returns the request with a limit on its answer.
func (r *request) body(output int64) []byte {
	r.fields[r.limit] = strconv.AppendInt(nil, output, 10)
	return encode(r.fields)
}

// counted is a prompt, and how many tokens the provider found in it.
type counted struct {
	prompt string
	tokens int64
}

// mostInput bounds the request's tokens: none is shorter than a byte.
func (r *request) mostInput(earlier counted) int64 {
	if added, continues := strings.CutPrefix(r.prompt, earlier.prompt); continues {
		return earlier.tokens + int64(len(added)) + framing
	}
	return int64(len(r.prompt)) + framing
}
