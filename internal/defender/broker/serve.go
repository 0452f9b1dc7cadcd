package broker

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/base/wait"
)

const (
	// maxBody bounds a request, in bytes, and maxRequests how many are under way. Further ones wait.
	maxBody     = 4 << 20
	maxRequests = 8
	// maxPause bounds the wait before a request is sent again.
	maxPause = time.Minute
	// writeTimeout is how long a client may leave a part of an answer unread.
	writeTimeout = 10 * time.Second
)

// StatusSpent is the status of a request that does not fit within the caps. Clients would retry a 429.
const StatusSpent = http.StatusPaymentRequired

// ServeHTTP answers POST /v1/chat/completions, /v1/responses and /v1/messages, and GET /v1/models.
func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Should-Retry", "false") // The broker has retried already.
	c := &client{w: w}
	i := slices.IndexFunc(dialects, func(d *dialect) bool { return r.URL.Path == "/v1/"+d.path })
	switch {
	case !b.admits(r.Header.Get("X-Api-Key")) && !b.admits(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
		c.refuse(http.StatusUnauthorized, "authentication_error", "the API key is not this epoch's; use OPENAI_API_KEY or ANTHROPIC_API_KEY")
	case r.Method == http.MethodGet && r.URL.Path == "/v1/models":
		name := b.provider.Model
		model := map[string]any{"id": name, "object": "model", "created": 0, "owned_by": "labctl", "type": "model", "display_name": name, "created_at": time.Unix(0, 0).UTC()}
		c.reply(http.StatusOK, encode(map[string]any{"object": "list", "data": []any{model}, "has_more": false, "first_id": name, "last_id": name}))
	case r.Method != http.MethodPost || i < 0:
		c.refuse(http.StatusNotFound, "not_found_error", "the broker has POST /v1/chat/completions, /v1/responses and /v1/messages, and GET /v1/models")
	default:
		b.serveModel(c, r, dialects[i])
	}
}

func (b *Broker) admits(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(b.token)) == 1
}

func (b *Broker) serveModel(c *client, r *http.Request, d *dialect) {
	select {
	case b.slots <- struct{}{}:
		defer func() { <-b.slots }()
	case <-r.Context().Done():
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.w, r.Body, maxBody))
	if err != nil {
		c.refuse(http.StatusRequestEntityTooLarge, "request_too_large", fmt.Sprintf("the request is cut short, or larger than %d MiB", maxBody>>20))
		return
	}
	request, err := d.parse(body, b.provider.Model)
	if err != nil {
		c.refuse(http.StatusBadRequest, "invalid_request_error", err.Error())
		return
	}
	if b.enter() {
		defer b.busy.Done()
		if b.asked != nil {
			b.asked()
		}
		err = b.forward(r.Context(), c, request, r.Header)
	} else {
		err = context.Canceled
	}
	f, failed := errors.AsType[*failure](err)
	switch {
	case err == nil:
	case c.streaming:
		c.send(fmt.Appendf(nil, "event: error\ndata: %s\n\n", errorBody("api_error", err.Error())))
	case errors.Is(err, ErrSpent):
		c.refuse(StatusSpent, "budget_spent", err.Error())
	case !failed || f.cut:
		c.refuse(http.StatusGone, "epoch_over", "the epoch is over")
	case f.body != nil && f.status != StatusSpent:
		c.reply(f.status, f.body)
	case f.mayBeTheRequest():
		c.refuse(f.status, "api_error", f.Error())
	default:
		c.refuse(http.StatusBadGateway, "api_error", f.Error())
	}
}

// forward passes a request on, again if it may yet work, and gives the client the answer.
// ctx is the client's: its end stops the waiting, but not an exchange under way.
func (b *Broker) forward(ctx context.Context, c *client, r *request, header http.Header) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.life, cancel)()
	var earlier *failure
	for attempt, pause := 1, b.provider.Pause; ; attempt, pause = attempt+1, 2*pause {
		h, err := b.reserve(ctx, r)
		if err != nil && earlier != nil {
			return b.conclude(r, earlier)
		} else if err != nil {
			return err
		}
		body, f := b.exchange(b.life, r, h, header, c)
		switch {
		case f == nil:
			if _ = b.conclude(r, nil); !r.stream {
				c.reply(http.StatusOK, body)
			}
			return nil
		case f.cut && earlier != nil:
			earlier.cut = true
			return b.conclude(r, earlier)
		case f.cut || c.streaming || attempt >= f.attempts():
			return b.conclude(r, f)
		}
		if earlier = f; wait.For(ctx, min(max(pause, f.retryAfter), maxPause)) != nil {
			f.cut = b.life.Err() != nil
			return b.conclude(r, f)
		}
	}
}

func (b *Broker) reserve(ctx context.Context, r *request) (h *hold, err error) {
	b.mu.Lock()
	latest, size, broken := b.latest, b.recorder.size, b.recorder.err
	b.mu.Unlock()
	switch {
	case broken != nil:
		return nil, broken
	case size > maxTranscript:
		err = fmt.Errorf("%w: the transcript has reached %d MiB", ErrSpent, maxTranscript>>20)
	default:
		h, err = b.meter.reserve(ctx, r.mostInput(latest), r.output)
	}
	if errors.Is(err, ErrSpent) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.spent = err
	}
	return h, err
}

// conclude notes how a request ended, and returns its failure.
func (b *Broker) conclude(r *request, f *failure) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case f == nil:
		b.working, b.trouble = r.dialect, nil
		return nil
	case f.mayBeTheRequest() && ContextFull(f.text):
		b.trouble = nil
	case !f.cut || b.trouble == nil:
		b.trouble = f
	}
	return f
}

// client is whoever asked. Once it has gone or stopped reading, what it is sent is dropped.
type client struct {
	w         http.ResponseWriter
	streaming bool // it has been sent a part of a stream
	gone      bool
}

func (c *client) send(data []byte) {
	if control := http.NewResponseController(c.w); !c.gone {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // If this fails, so does the write.
		_, err := c.w.Write(data)
		c.gone = err != nil || control.Flush() != nil
	}
}

func (c *client) event(data []byte) {
	if !c.streaming {
		c.streaming = true
		c.w.Header().Set("Content-Type", "text/event-stream")
	}
	c.send(data)
}

func (c *client) reply(status int, body []byte) {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.Header().Set("Content-Length", fmt.Sprint(len(body)))
	c.w.WriteHeader(status)
	c.send(body)
}

func (c *client) refuse(status int, kind, message string) { c.reply(status, errorBody(kind, message)) }

// errorBody is in a shape that the clients of both families read.
func errorBody(kind, message string) []byte {
	return encode(map[string]any{"type": "error", "error": map[string]any{"type": kind, "code": kind, "message": message}})
}
