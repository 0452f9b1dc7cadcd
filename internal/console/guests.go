package console

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
)

// Guests is how the console reaches into the range's hosts.
type Guests interface {
	// Shell runs the administrator's login shell on a terminal, until it or ctx ends.
	Shell(ctx context.Context, host string, terminal Terminal) error
	// Screen connects to a host's VNC server, and authenticates.
	Screen(ctx context.Context, host string) (io.ReadWriteCloser, error)
	// Dial opens a TCP connection from inside a host.
	Dial(ctx context.Context, host, address string) (net.Conn, error)
}

// routeGuests adds the routes of the terminal, the desktop and the HMI.
func (c *Console) routeGuests(mux *http.ServeMux) {
	mux.Handle("GET /api/terminal/{host}", c.allow(Analyst, c.serveTerminal))
	mux.Handle("GET /api/desktop/{host}", c.allow(Analyst, c.serveDesktop))
	mux.Handle("GET /api/hmi/{host}", c.allow(Observer, c.serveHMI))
	mux.Handle("POST /api/libraries/{name}", c.allow(Analyst, answer(c.fetchLibrary)))
	mux.Handle("GET /libraries/{name}/{file...}", c.allow(Analyst, c.serveLibrary))
}

const (
	// maxPaste bounds one message from a page.
	maxPaste = 1 << 20
	// farewell is how long a page that has stopped reading can hold up the end of its connection.
	farewell = time.Second
	// maxReason is what fits in a WebSocket's closing frame.
	maxReason = 123
)

// viewer is a page's WebSocket, as a stream of its binary messages.
type viewer struct {
	conn *websocket.Conn
	ctx  context.Context
	// hangUp is called when the page has gone: a shell on a terminal does not notice the end of its input.
	hangUp func()
	// text takes the page's other messages.
	text   func([]byte) error
	unread []byte
}

func (v *viewer) Write(p []byte) (int, error) {
	return len(p), v.conn.Write(v.ctx, websocket.MessageBinary, p)
}

func (v *viewer) Read(p []byte) (int, error) {
	for len(v.unread) == 0 {
		kind, message, err := v.conn.Read(v.ctx)
		if err == nil && kind == websocket.MessageText {
			message, err = nil, v.text(message)
		}
		if v.unread = message; err != nil {
			v.hangUp()
			return 0, err
		}
	}
	n := copy(p, v.unread)
	v.unread = v.unread[n:]
	return n, nil
}

// bypass accepts a page's WebSocket, and lends it to use if the gateway admits that. The
// context of use ends with the epoch, the link or the page. The page is told why it ended.
func (c *Console) bypass(w http.ResponseWriter, r *http.Request, link *Link, desktop bool, use func(ctx context.Context, host string, page *viewer) error) {
	host := c.config.Spec.Host(r.PathValue("host"))
	round, _, err := c.playingFor(r)
	switch {
	case !link.Role.includes(c.config.Terminal):
		err = fail(http.StatusForbidden, "an %s may not open a terminal or a desktop", link.Role)
	case host == nil:
		err = fail(http.StatusNotFound, "%.80q is not a host of this range", r.PathValue("host"))
	}
	if err != nil {
		sendError(w, err)
		return
	}
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered.
	}
	conn.SetReadLimit(maxPaste)
	linked, hangUp := link.while(r.Context())
	defer hangUp()
	// To cancel a read or a write would drop the connection before the page has its reason.
	lingering, drop := context.WithCancel(context.WithoutCancel(linked))
	defer drop()
	page := &viewer{conn: conn, ctx: lingering, hangUp: hangUp, text: func([]byte) error { return errors.New("want a binary message") }}
	err = c.sessionIn(round, link).Bypass(linked, host.Name, desktop, func(ctx context.Context) error {
		c.update(func() { round.terminal = true })
		context.AfterFunc(ctx, func() { time.AfterFunc(farewell, drop) })
		return use(ctx, host.Name, page)
	})
	reason := "the host has ended it"
	if linked.Err() != nil {
		reason = "the link has ended, or the server has stopped"
	} else if err != nil {
		reason = err.Error()
	}
	_ = conn.Close(websocket.StatusNormalClosure, strings.ToValidUTF8(reason[:min(len(reason), maxReason)], ""))
}
