package pve_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"labctl.invalid/labctl.git/internal/base/rfb"
	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/internal/testutil/simclock"
)

// viewing is an answer of vncproxy, and what a viewer makes of it.
type viewing struct {
	api
	token, port, ticket, password string
	vmid                          int
	upid                          any
}

// withScreens runs a test on a simulated clock, with the VMs 100 and 101 running.
func withScreens(t *testing.T, name string, test func(*testing.T, api)) {
	t.Run(name, func(t *testing.T) {
		simclock.Test(t, func(t *testing.T) {
			a := start(t, nodetest.Options{Config: pve.Config{OtherTokens: map[string]map[string][]string{
				"other@pve!view": {"/": {"VM.Console"}}, "other@pve!look": {"/": {"VM.Audit"}},
			}}})
			a.SkipSchemas()
			a.SetConfig(9000, "vga", "std")
			a.running(100)
			a.running(101)
			test(t, a)
		})
	})
}

func (a api) proxy(websocket int) *viewing {
	reply := a.Do("POST 100/vncproxy", object{"websocket": websocket}).(object)
	return &viewing{a, nodetest.TokenID, reply["port"].(string), reply["ticket"].(string), reply["password"].(string), 100, reply["upid"]}
}

// connect also logs on. An error begins with the status line, if there was one.
func (v *viewing) connect(t *testing.T) (*websocket.Conn, error) {
	address := fmt.Sprintf("https://127.0.0.1/api2/json/nodes/pve1/qemu/%d/vncwebsocket?%s", v.vmid, url.Values{"port": {v.port}, "vncticket": {v.ticket}}.Encode())
	conn, reply, err := websocket.Dial(t.Context(), address, &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
		HTTPClient: &http.Client{Transport: v.Cluster}, HTTPHeader: http.Header{"Authorization": {"PVEAPIToken=" + v.token + "=" + nodetest.Secret}},
	})
	if err != nil && reply != nil {
		return nil, fmt.Errorf("%s: %w", reply.Status, err)
	} else if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	return conn, rfb.LogOn(websocket.NetConn(t.Context(), conn, websocket.MessageBinary), v.password)
}

func TestAViewerIsRefusedAsOnProxmox(t *testing.T) {
	const badTicket, failed = "401 permission denied - invalid PVEVNC ticket", "Failed to run vncproxy."
	for name, c := range map[string]struct {
		change     func(*testing.T, *viewing)
		want, exit string
	}{
		"no privilege":           {func(_ *testing.T, v *viewing) { v.token = "other@pve!look" }, "403 Permission check failed (/vms/100, VM.Console)", ""},
		"another token's ticket": {func(_ *testing.T, v *viewing) { v.token = "other@pve!view" }, badTicket, ""},
		"another VM's ticket":    {func(_ *testing.T, v *viewing) { v.vmid = 101 }, badTicket, ""},
		"another port's ticket":  {func(_ *testing.T, v *viewing) { v.port = v.proxy(1).port }, badTicket, ""},
		"a changed ticket":       {func(_ *testing.T, v *viewing) { v.ticket += "A" }, badTicket, ""},
		"an old ticket":          {func(_ *testing.T, v *viewing) { time.Sleep(40 * time.Second); v.proxy(1) }, badTicket, "connection timed out"},
		"a long ticket":          {func(_ *testing.T, v *viewing) { v.ticket = strings.Repeat("x", 513) }, "400", ""},
		"no port of VNC's":       {func(_ *testing.T, v *viewing) { v.port = "22" }, "400", ""},
		"coming late":            {func(*testing.T, *viewing) { time.Sleep(11 * time.Second) }, "closed the connection", "connection timed out"},
		"coming second":          {func(t *testing.T, v *viewing) { _, err := v.connect(t); equal(t, "the first", err, nil) }, "closed the connection", ""},
		"a wrong password":       {func(_ *testing.T, v *viewing) { v.password = "password" }, "password was refused", "OK"},
		"a port for TLS":         {func(_ *testing.T, v *viewing) { *v = *v.proxy(0) }, "EOF", failed},
		"a stopped VM":           {func(_ *testing.T, v *viewing) { v.Do("POST 100/status/stop", nil); *v = *v.proxy(1) }, "EOF", failed},
		"no display": {func(_ *testing.T, v *viewing) {
			v.Do("PUT 100/config", object{"vga": "none"})
			v.Do("POST 100/status/reboot", nil)
		}, "EOF", failed},
	} {
		withScreens(t, name, func(t *testing.T, a api) {
			v := a.proxy(1)
			c.change(t, v)
			conn, err := v.connect(t)
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if conn != nil {
				_ = conn.CloseNow()
			}
			synctest.Wait()
			equal(t, "the task's exit status", a.Exit(v.upid), c.exit)
		})
	}
}

func TestAViewerIsDroppedAsOnProxmox(t *testing.T) {
	send := func(size int) func(context.Context, *websocket.Conn) {
		return func(ctx context.Context, conn *websocket.Conn) {
			_ = conn.Write(ctx, websocket.MessageBinary, make([]byte, size))
		}
	}
	for name, c := range map[string]struct {
		act    func(context.Context, *websocket.Conn)
		echoed int64
		lasts  time.Duration
	}{
		"the largest frame, and then silence": {send(128 << 10), 128 << 10, 15 * time.Minute},
		"a larger frame":                      {send(128<<10 + 1), 0, 0},
		"fragments": {func(ctx context.Context, conn *websocket.Conn) {
			if message, err := conn.Writer(ctx, websocket.MessageBinary); err == nil {
				fmt.Fprint(message, "in pieces")
				message.Close()
			}
		}, 0, 0},
	} {
		withScreens(t, name, func(t *testing.T, a api) {
			conn, err := a.proxy(1).connect(t)
			if err != nil {
				t.Fatal(err)
			}
			began := time.Now()
			go c.act(t.Context(), conn)
			echoed, _ := io.Copy(io.Discard, websocket.NetConn(t.Context(), conn, websocket.MessageBinary))
			equal(t, "bytes that came back", echoed, c.echoed)
			equal(t, "the connection's life", time.Since(began), c.lasts)
		})
	}
}
