package broker

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// failure is a request that the provider did not answer.
type failure struct {
	status     int // 0 if no reply came
	text       string
	body       []byte // the provider's own account, if it is fit to pass on
	retryAfter time.Duration
	// cut is set if the epoch ended before the broker had given up.
	cut bool
}

func (f *failure) Error() string {
	if f.status == 0 {
		return f.text
	}
	return fmt.Sprintf("status %d: %s", f.status, f.text)
}

// maxErrorText bounds what is kept of a provider's error, in bytes.
const maxErrorText = 500

func clip(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxErrorText)], "")
}

// errorIn returns the error that a body of either family holds, or "".
func errorIn(body gjson.Result) string {
	fault := body.Get("error")
	if !fault.IsObject() {
		return fault.Str
	}
	if code := fault.Get("code").Str; code != "" {
		return code + ": " + fault.Get("message").Str
	}
	return cmp.Or(fault.Get("message").Str, fault.Raw)
}

// refusalIn describes a reply whose status is not 200.
func refusalIn(response *http.Response, body string) *failure {
	f := &failure{status: response.StatusCode, text: clip(cmp.Or(errorIn(gjson.Parse(body)), strings.TrimSpace(body), http.StatusText(response.StatusCode)))}
	switch {
	case f.status == http.StatusUnauthorized:
		f.text = "the provider does not accept LABCTL_MODEL_KEY" // Its own words may quote a part of the key.
	case f.status < http.StatusBadRequest:
		f.text = "the provider redirects, and the key is sent only to --model-url"
	case gjson.Valid(body) && gjson.Get(body, "error").IsObject(): // The official clients read no other shape.
		f.body = []byte(body)
	}
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(after, 64); err == nil && seconds > 0 {
		f.retryAfter = time.Duration(min(seconds, 3600) * float64(time.Second))
	} else if at, err := http.ParseTime(after); err == nil {
		f.retryAfter = time.Until(at)
	}
	return f
}

// attempts is how often a request that fails in this way is sent in all.
func (f *failure) attempts() int {
	switch {
	case f.status == http.StatusTooManyRequests && !strings.Contains(f.text, "insufficient_quota"):
		return 10
	case f.status == 0, f.status == http.StatusRequestTimeout, f.status == http.StatusConflict, f.status >= http.StatusInternalServerError:
		return 6
	}
	return 1
}

// mayBeTheRequest reports whether a provider in good order fails like this on a
// bad request, or on a model's bad output. One that is out of credit can look the same.
func (f *failure) mayBeTheRequest() bool {
	switch f.status {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusRequestEntityTooLarge,
		http.StatusUnprocessableEntity, http.StatusInternalServerError:
		return true
	}
	return false
}

var contextFull = regexp.MustCompile(`(?i)context[ _](length|size|window|limit)|prompt is too long|maximum number of tokens|` +
	`max_\w*tokens\W* (is too large|\d+ > \d+)|request_too_large`)

// ContextFull reports whether a provider's error says that the request and the answer that it asks for are too long for the model.
func ContextFull(text string) bool { return contextFull.MatchString(text) }
