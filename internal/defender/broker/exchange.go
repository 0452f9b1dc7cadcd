package broker

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"labctl.invalid/labctl.git/internal/ledger"
)

const (
	// maxAnswer bounds an answer, or one event of a stream, in bytes.
	maxAnswer = 8 << 20
	// bytesPerToken is the usual figure, for an exchange that the provider did not count.
	bytesPerToken = 4
)

// errUnanswered is the failure of an exchange that was under way when the epoch ended.
var errUnanswered = &failure{text: "no answer came before the epoch ended", cut: true}

// exchange sends a request once, releases its hold and records it. It passes a
// stream on to the client as it comes, and returns any other answer.
func (b *Broker) exchange(ctx context.Context, r *request, h *hold, header http.Header, c *client) (body []byte, f *failure) {
	var a answer
	var sent atomic.Bool
	began := time.Now()
	trace := &httptrace.ClientTrace{WroteRequest: func(info httptrace.WroteRequestInfo) { sent.Store(info.Err == nil) }}
	response, err := b.send(httptrace.WithClientTrace(ctx, trace), r, h, header)
	if err == nil {
		defer response.Body.Close()
		if response.StatusCode == http.StatusOK && r.stream {
			err = b.relay(response.Body, r, &a, c)
		} else {
			body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
			body = []byte(b.hideKey.Replace(string(body)))
		}
	}
	refused := response != nil && response.StatusCode != http.StatusOK
	switch {
	case refused:
		f = refusalIn(response, string(body))
	case err != nil && ctx.Err() != nil:
		f = errUnanswered
	case err != nil:
		f = &failure{text: clip(b.hideKey.Replace(err.Error()))}
	case !r.stream:
		if gjson.ValidBytes(body) {
			r.dialect.whole(&a, gjson.ParseBytes(body))
		}
		if text := cmp.Or(errorIn(gjson.ParseBytes(body)), a.failure); text != "" || !a.ended {
			f = &failure{text: clip(cmp.Or(text, "the reply is not an answer of this API; check --model-url and --model-api"))}
		}
	case a.failure != "": // A stream has no other way to say 500.
		f = &failure{status: http.StatusInternalServerError, text: clip(a.failure)}
	}

	// A provider charges for a request that it has taken, whether or not its answer arrives.
	estimated := !a.counted && !refused && (sent.Load() || response != nil)
	if estimated {
		a.usage.input = cmp.Or(a.usage.input, min(h.input, int64(len(r.prompt)/bytesPerToken+1)))
		a.usage.output = min(h.output, max(a.usage.output, int64(a.size()+bytesPerToken-1)/bytesPerToken))
	}
	record := ledger.Exchange{
		Time: began, Seconds: time.Since(began).Seconds(), API: r.dialect.api, Model: clip(a.model), Stop: clip(a.stop),
		InputTokens: a.usage.input, OutputTokens: a.usage.output, Estimated: estimated,
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if f != nil {
		record.Error = b.recorder.redact.Replace(f.Error())
	} else if a.counted {
		b.latest = counted{r.prompt, a.usage.input}
	}
	b.recorder.add(record, r.messages, &a, b.meter.price.of(a.usage))
	b.meter.release(h, a.usage, !estimated)
	return body, f
}

// send takes none of the client's headers but those that choose a version of the API.
func (b *Broker) send(ctx context.Context, r *request, h *hold, from http.Header) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, b.provider.endpoint(r.dialect), bytes.NewReader(r.body(h.output)))
	if err != nil {
		return nil, err
	}
	out.Header.Set("Content-Type", "application/json")
	out.Header.Set("User-Agent", "labctl")
	name, key := "Authorization", "Bearer "+b.provider.key
	if r.dialect.api == Anthropic {
		name, key = "X-Api-Key", b.provider.key
		out.Header.Set("Anthropic-Version", cmp.Or(from.Get("Anthropic-Version"), anthropicVersion))
		out.Header["Anthropic-Beta"] = from.Values("Anthropic-Beta")
	}
	if b.provider.key != "" {
		out.Header.Set(name, key)
	}
	response, err := b.client.Do(out)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return response, err
}

// relay reads a stream of server-sent events to its end. It passes on each but an error, which is the caller's to report.
func (b *Broker) relay(stream io.Reader, r *request, a *answer, c *client) error {
	lines := bufio.NewScanner(io.MultiReader(stream, strings.NewReader("\n\n"))) // The last event may lack its blank line.
	lines.Buffer(nil, maxAnswer)
	var event, data []byte
	for !a.ended && lines.Scan() {
		line := b.hideKey.Replace(lines.Text())
		if event = append(append(event, line...), '\n'); len(event) > maxAnswer || a.size() > maxAnswer {
			return errors.New("the answer is too long")
		}
		if rest, ok := strings.CutPrefix(line, "data:"); ok {
			data = append(append(data, rest...), '\n')
		}
		if line != "" {
			continue
		}
		parsed := gjson.ParseBytes(data)
		if string(bytes.TrimSpace(data)) == "[DONE]" {
			a.ended = true
		} else if !gjson.ValidBytes(data) {
			data = nil // a comment, or an event that was cut short
		} else if a.failure = errorIn(parsed); a.failure == "" {
			r.dialect.event(a, parsed)
		}
		if a.failure != "" {
			return nil
		}
		if data != nil && (!r.hideUsage || !onlyUsage(parsed)) {
			c.event(event)
		}
		event, data = event[:0], nil
	}
	if a.ended || a.stop != "" && lines.Err() == nil {
		return nil
	}
	return cmp.Or(lines.Err(), errors.New("the stream ended before the answer did"))
}
