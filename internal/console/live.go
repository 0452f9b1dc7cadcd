package console

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"

	"labctl.invalid/labctl.git/internal/gateway"
)

const (
	batchItems   = 1000                  // feed items in one message
	batchPause   = 50 * time.Millisecond // between messages, so that a burst goes out as one
	writeTimeout = 30 * time.Second      // after which a stalled page is dropped, to catch up later
	heartbeat    = 15 * time.Second      // so that a page can tell silence from a dead connection
)

// message is one update of a page. A Stream other than the page's own means
// that it must drop its items, since these begin afresh.
type message struct {
	Now    time.Time       `json:"now"`
	Stream string          `json:"stream"`
	State  json.RawMessage `json:"state,omitempty"` // if it has changed

	items [][]byte // the JSON of each, sent as "items"
}

// encode adds the items by hand, since json.Marshal would check each again for every page.
func (m message) encode() ([]byte, error) {
	data, err := json.Marshal(m)
	if err != nil || len(m.items) == 0 {
		return data, err
	}
	return slices.Concat(data[:len(data)-1], []byte(`,"items":[`), bytes.Join(m.items, []byte(",")), []byte("]}")), nil
}

// encodedFeed keeps the JSON of a round's items, so that each is encoded once however many pages follow it.
type encodedFeed struct {
	mu    sync.Mutex
	items [][]byte
}

// of returns the JSON of the feed's first items.
func (f *encodedFeed) of(items []gateway.Item) [][]byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.items) < len(items) {
		data, _ := json.Marshal(items[len(f.items)]) // An item holds only strings, numbers and times.
		f.items = append(f.items, data)
	}
	return f.items[:len(items)]
}

// feed returns the name of the round's feed and its items. A recalled feed has
// a name of its own, since it is numbered differently.
func (c *Console) feed(r *round) (stream string, items []gateway.Item, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case r == nil:
		return "", nil, nil
	case r.epoch == nil:
		return r.id + "/recalled", r.recalled, nil
	case r.gateway != nil:
		items, changed = r.gateway.Feed(0)
	}
	return r.id, items, changed
}

// serveLive keeps a page up to date. The page names its stream and the last
// item that it has, so a new connection goes on exactly there. With "read" it
// stays with that earlier epoch.
func (c *Console) serveLive(w http.ResponseWriter, r *http.Request, link *Link) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered.
	}
	defer func() { _ = conn.CloseNow() }()
	ctx, cancel := link.while(r.Context())
	defer cancel()
	ctx = conn.CloseRead(ctx)
	defer c.watch(link)()

	earlier := c.earlier(r.URL.Query().Get("read"))
	stream := r.URL.Query().Get("stream")
	after, _ := strconv.Atoi(r.URL.Query().Get("after"))
	var sent []byte
	for ctx.Err() == nil {
		round, changed := c.current()
		shown := c.state(link)
		if earlier != nil {
			round = earlier
			shown.lookBack(earlier)
		} else if round != nil && round.id != shown.Epoch || round == nil && shown.Epoch != "" {
			continue // An epoch has begun in between.
		}
		name, items, grown := c.feed(round)
		if name != stream || after < 0 || after > len(items) {
			stream, after = name, 0
		}
		m := message{Now: time.Now(), Stream: stream}
		if after < len(items) {
			m.items = round.encoded.of(items[:min(len(items), after+batchItems)])[after:]
		}
		if state, _ := json.Marshal(shown); !bytes.Equal(state, sent) {
			m.State, sent = state, state
		}
		if send(ctx, conn, m) != nil {
			return
		}
		if after += len(m.items); after < len(items) {
			continue
		}
		select {
		case <-changed:
		case <-grown:
		case <-time.After(heartbeat):
		case <-ctx.Done():
		}
		time.Sleep(batchPause)
	}
}

func send(ctx context.Context, conn *websocket.Conn, m message) error {
	data, err := m.encode()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return conn.Write(ctx, websocket.MessageText, data)
}

// watch counts a page as open until leave is called.
func (c *Console) watch(link *Link) (leave func()) {
	c.update(func() {
		if len(c.viewers) == 0 {
			c.lookAgain()
		}
		c.viewers[link]++
	})
	return func() {
		c.update(func() {
			if c.viewers[link]--; c.viewers[link] == 0 {
				delete(c.viewers, link)
			}
		})
	}
}
