package console_test

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/coder/websocket"

	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/testutil/browsertest"
)

// playedGuests is what a site has inside its hosts.
type playedGuests struct {
	hmi  *httptest.Server
	seen sync.Map // the lines that were typed at a screen
}

// Shell says each size of its terminal. It answers each line, with a slip that it corrects by moving the cursor.
func (g *playedGuests) Shell(ctx context.Context, host string, terminal console.Terminal) error {
	lines := make(chan string)
	go func() {
		for in := bufio.NewReader(terminal); ctx.Err() == nil; {
			if line, err := in.ReadString('\r'); err == nil {
				lines <- line
			}
		}
	}()
	for size := terminal.Size; ; {
		fmt.Fprintf(terminal, "%s is %d by %d\r\n", host, size[0], size[1])
		select {
		case size = <-terminal.Resize:
		case line := <-lines:
			fmt.Fprintf(terminal, "%s XXXX\x1b[4D\x1b[K\x1b[1;32mgot\x1b[m %s\n", host, line)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Screen is one green pixel that notes what is typed at it, with ^ for Shift. dc01 has none.
func (g *playedGuests) Screen(_ context.Context, host string) (io.ReadWriteCloser, error) {
	if host == "dc01" {
		return nil, errors.New("dc01 is stopped" + strings.Repeat("é", 100))
	}
	screen, viewer := net.Pipe()
	go func() {
		defer screen.Close()
		var err error
		read := func(count int) []byte {
			data := make([]byte, count)
			_, err = io.ReadFull(screen, data)
			return data
		}
		read(1)
		fmt.Fprint(screen, "\x00\x01\x00\x01\x20\x18\x00\x01\x00\xff\x00\xff\x00\xff\x00\x08\x10\x00\x00\x00\x00\x00\x00\x00")
		for line := ""; err == nil; {
			kind := read(1)[0]
			switch body := read(map[byte]int{0: 19, 2: 3, 3: 9, 4: 7, 5: 5}[kind]); {
			case kind == 2: // the encodings
				read(4 * int(binary.BigEndian.Uint16(body[1:])))
			case kind == 3 && body[0] == 0: // a request for the whole screen
				fmt.Fprint(screen, "\x00\x00\x00\x01\x00\x00\x00\x00\x00\x01\x00\x01\x00\x00\x00\x00\x00\xff\x00\x00")
			case kind == 4 && body[0] == 1: // a key goes down
				line += strings.NewReplacer("\uffe1", "^", "\uff0d", "\n").Replace(string(rune(binary.BigEndian.Uint32(body[3:]))))
				g.seen.Store(line, true)
			}
		}
	}()
	return viewer, nil
}

func (g *playedGuests) Dial(context.Context, string, string) (net.Conn, error) {
	if g.hmi == nil {
		return nil, errors.New("connection refused")
	}
	return net.Dial("tcp", g.hmi.Listener.Addr().String())
}

// closing returns the reason with which the server closes a connection.
func closing(t *testing.T, conn *websocket.Conn) string {
	for {
		if _, _, err := conn.Read(t.Context()); err != nil {
			closed, _ := errors.AsType[websocket.CloseError](err)
			return closed.Reason
		}
	}
}

func TestTerminalsAndDesktopsAreRecordedAndEndWithTheEpoch(t *testing.T) {
	s := newSite(t)
	analyst := s.invite("Ana", console.Analyst)
	refused := func(p person, path string, want int) {
		t.Helper()
		if _, status := p.dial(path); status != want {
			t.Errorf("%s: got %d, want %d", path, status, want)
		}
	}
	refused(s.operator, "/api/desktop/ws01", http.StatusConflict)
	s.start("")
	refused(analyst, "/api/desktop/ws01", http.StatusForbidden)
	refused(analyst, "/libraries/xterm/lib/xterm.mjs", http.StatusForbidden)
	refused(s.operator, "/api/desktop/nowhere", http.StatusNotFound)
	refused(s.operator, "/api/desktop/ws01?epoch=e000", http.StatusConflict)
	s.operator.await(`"comparable":true`)

	stopped, _ := s.operator.dial("/api/desktop/dc01")
	if got := closing(t, stopped); !strings.HasPrefix(got, "dc01 is stopped") {
		t.Errorf("a stopped host's desktop closed with %q", got)
	}
	terminal, _ := s.operator.dial("/api/terminal/ws01?columns=99999&rows=5")
	desktop, _ := s.operator.dial("/api/desktop/ws01")
	for conn, want := range map[*websocket.Conn]string{terminal: "ws01 is 1000 by 5\r\n", desktop: "RFB 003.008\n"} {
		if _, got, err := conn.Read(t.Context()); string(got) != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	s.operator.must("POST /api/control/end", "")
	if got := closing(t, terminal); got != "the epoch is over" {
		t.Errorf("the terminal closed with %q", got)
	}
	closing(t, desktop)
	s.operator.await(`"phase":"idle"`)
	written, _, _ := strings.Cut(s.ledger(), `"kind":"end"`)
	for _, want := range []string{`"opened"}`, `"closed"}`, `"opened","desktop":true}`, `"closed","desktop":true}`} {
		if !strings.Contains(written, `{"host":"ws01","event":`+want) {
			t.Errorf("before its end the ledger lacks %s:\n%s", want, written)
		}
	}
}

// hostileHMI serves a page that tries each way out of its frame. It returns a check that none has led anywhere.
func hostileHMI(t *testing.T, s *site) (stayedIn func()) {
	var requests sync.Map
	s.hmi = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Store(r.URL.Path+r.Header.Get("Cookie")+r.Header.Get("Referer"), true)
		w.Header().Set("Set-Cookie", "labctl-demo=planted; Path=/")
		w.Header().Set("Content-Security-Policy", "default-src *")
		fmt.Fprintf(w, `<h1>The tank</h1><meta http-equiv="refresh" content="0; url=//%[1]s/refresh"><img src="//%[1]s/image">
			<link rel="stylesheet" href="//%[1]s/style"><script>top.document.title = document.title = "taken"; fetch("//%[1]s/script")</script>`, s.hmi.Listener.Addr())
	}))
	t.Cleanup(s.hmi.Close)
	return func() {
		for request := range requests.Range {
			if request != "/" {
				t.Errorf("the guest was asked for %s", request)
			}
		}
	}
}

func TestTheTerminalTheDesktopAndTheHMIInABrowser(t *testing.T) {
	s := newSite(t)
	defer hostileHMI(t, s)()
	page := browsertest.Open(t, s.operator.link())
	s.start("")
	open := func(tab, host string) {
		kind := strings.ToLower(tab)
		page.Press("#tabs a", tab)
		page.Type("#"+kind+"-host", host)
		page.Press("#"+kind+"-open:enabled", "Open")
		page.Press("#confirm", "")
	}
	// sized waits until the guest's last word is the number of rows on the page.
	sized := func(columns string) {
		page.Until(`((rows) => ((size) => size[1] ` + columns + ` && size[2] == rows.children.length)([...rows.innerText.matchAll(/is (\d+) by (\d+)/g)].at(-1)))(document.querySelector(".xterm-rows"))`)
	}
	open("Terminal", "ws01")
	sized("> 120")
	page.Strike("<b>größe</b>\n")
	page.See("#terminal", "ws01 got <b>größe</b>")
	page.Eval(`document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key: "Tab", shiftKey: true, bubbles: true}))`)
	page.Until(`document.activeElement.id === "terminal-open"`)
	page.Resize(390, 700)
	sized("< 50")
	page.Shot("terminal-390")
	page.Resize(390, 400)
	page.Until(`document.querySelector(".xterm-rows").children.length < 20`)
	page.Resize(1280, 760)

	open("Desktop", "dc01")
	page.See("#desktop-status", "Closed: dc01 is stopped")
	page.Eval(`document.querySelector("#desktop-host").value = "ws01"`)
	page.Press("#desktop-open", "Open")
	page.Press("#confirm", "")
	page.Until(`document.querySelector("#desktop canvas").getContext("2d").getImageData(0, 0, 1, 1).data.join() === "0,255,0,255"`)
	page.Strike("ls\n")
	page.Type("#desktop-line", "a_B\n")
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if _, typed := s.seen.Load("ls\na^_^B\n"); typed {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the screen did not get the keys")
		}
	}

	page.Press("#tabs a", "HMI")
	page.Until(`document.querySelector("#hmi iframe:not(.loading-behind)")?.contentDocument === null`)
	page.Eval(`window.first = document.querySelector("#hmi iframe")`)
	page.Until(`!first.isConnected && document.title !== "taken"`)
	page.Press("#tabs a", "Terminal")
	page.Focus("#terminal textarea", "")
	page.Strike("still here\n")
	page.See("#terminal", "ws01 got still here")

	page.Visit(s.server.URL + "/api/hmi/eng01")
	page.See("h1", "The tank")
	if got := page.Eval(`origin + document.title`); got != "null" {
		t.Errorf("by itself the HMI's page has the origin and title %q", got)
	}
	page.Visit(s.server.URL)
	page.See("#status", "Olu")
}

func TestWithoutItsLibrariesOnlyTheTerminalFails(t *testing.T) {
	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	t.Setenv("npm_config_registry", registry.URL)
	t.Setenv("LABCTL_TEST_CACHE", t.TempDir())
	s := newSite(t)
	page := browsertest.Open(t, s.operator.link())
	s.start("")
	page.Press("#tabs a", "Terminal")
	page.Press("#terminal-open:enabled", "")
	page.Press("#confirm", "")
	page.See("dialog .error", "npm/xterm-xterm-6.0.0.tgz")
	page.See("dialog .error", "npm pack @xterm/addon-fit@0.11.0")
	page.Shot("terminal-offline")
	s.operator.await(`"comparable":true`)
}

func TestAForwardedPortGetsNoCookieOfTheConsoles(t *testing.T) {
	s := newSite(t)
	request, _ := http.NewRequest(http.MethodGet, s.operator.link(), nil)
	joined, err := http.DefaultTransport.RoundTrip(request)
	check(t, err)
	defer joined.Body.Close()
	ours := joined.Cookies()[0]
	text := "GET /labctl-a HTTP/1.1\r\nCookie: %[1]s; theirs=1; %[1]s\r\nX: labctl-b\r\n\r\n\x00\r\r\nCookie: my-labctl-c=2; %[1]s\r\n"
	hidden := "labctl-" + strings.Repeat("x", len(ours.Name)-len("labctl-")) + "=" + strings.Repeat("x", len(ours.Value))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	browser, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	fmt.Fprintf(browser, text, ours.Name+"="+ours.Value)
	browser.Close()
	conn, err := listener.Accept()
	check(t, err)
	defer conn.Close()
	if got, _ := io.ReadAll(iotest.OneByteReader(console.HideCookies(conn.(*net.TCPConn)))); string(got) != fmt.Sprintf(text, hidden) {
		t.Errorf("the guest gets %q", got)
	}
}
