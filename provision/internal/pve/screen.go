package pve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/coder/websocket"

	"labctl.invalid/labctl.git/internal/base/rfb"
)

// screenTimeout is as long as QEMU takes a screen's password.
const screenTimeout = 30 * time.Second

// ErrNoScreen is all that Proxmox tells a viewer whose VM is stopped or has no display.
var ErrNoScreen = errors.New("the node closed the connection without showing a screen")

// sockets is what opening a WebSocket takes. go-proxmox opens none with a token.
type sockets struct {
	api     string
	options websocket.DialOptions
}

func newSockets(url, tokenID, secret string, transport http.RoundTripper) sockets {
	return sockets{Origin(url) + apiPath, websocket.DialOptions{
		HTTPClient:   &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		HTTPHeader:   http.Header{"Authorization": {"PVEAPIToken=" + tokenID + "=" + secret}, "User-Agent": {"labctl"}},
		Subprotocols: []string{"binary"},
	}}
}

// Screen returns a connection to the VM's VNC server that is past
// authentication. Neither it nor an error holds the ticket or the password.
func (v VM) Screen(ctx context.Context) (screen io.ReadWriteCloser, err error) {
	err = retry(ctx, readAttempts, func() error {
		ctx, cancel := context.WithTimeout(ctx, screenTimeout)
		defer cancel()
		screen, err = v.openScreen(ctx)
		return err
	})
	return screen, err
}

func (v VM) openScreen(ctx context.Context) (io.ReadWriteCloser, error) {
	var proxy struct {
		Port             json.Number
		Ticket, Password string
	}
	// Older releases make a password only when asked, and otherwise use the ticket's start, which is easy to guess.
	if err := v.client.send(ctx, http.MethodPost, v.path("/vncproxy"), Params{"websocket": 1, "generate-password": 1}, &proxy); err != nil {
		return nil, err
	}
	query := url.Values{"port": {proxy.Port.String()}, "vncticket": {proxy.Ticket}}
	conn, reply, err := websocket.Dial(ctx, v.client.sockets.api+v.path("/vncwebsocket?"+query.Encode()), &v.client.sockets.options) //nolint:bodyclose // Dial closes it
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // The rest quotes the URL.
	} else if err != nil && reply != nil {
		err = errors.New(reply.Status)
	}
	if err != nil {
		return nil, fmt.Errorf("opening vncwebsocket: %w", err)
	}
	screen := socket{websocket.NetConn(context.Background(), conn, websocket.MessageBinary), conn}
	stop := context.AfterFunc(ctx, func() { screen.Close() })
	if err = rfb.LogOn(screen, proxy.Password); !stop() {
		err = context.Cause(ctx)
	}
	switch {
	case err == nil:
		return screen, nil
	case errors.Is(err, rfb.ErrPassword): // A VM has one password, and another viewer has just replaced it.
		err = Again(err)
	case errors.Is(err, io.EOF):
		err = ErrNoScreen
	}
	screen.Close()
	return nil, err
}

// socket closes without the closing handshake, which Proxmox does not answer.
type socket struct {
	io.ReadWriter
	conn *websocket.Conn
}

func (s socket) Close() error { return s.conn.CloseNow() }
