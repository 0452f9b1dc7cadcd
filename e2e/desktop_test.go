package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/testutil/browsertest"
)

func TestATerminalADesktopAndTheHMI(t *testing.T) {
	b, out := demoRange(t), t.TempDir()
	page := browsertest.Open(t, b.serve(t, out))
	page.Press("#tabs a", "Control")
	page.Type("#scenario", "quiet-day")
	page.Type("#pace", "3600")
	page.Press("#start", "")
	page.See("#phase", "playing")
	b.useTerminal(t, page)
	b.useDesktop(t, page)

	page.Press("#tabs a", "HMI")
	page.Until(`document.querySelector("#hmi iframe:not(.loading-behind)")`)
	shots(page, "hmi")
	page.Eval(`fetch(document.querySelector("#hmi iframe").src).then((reply) => reply.text()).then((text) => window.shown = text)`)
	page.Until(`window.shown.includes("at 10.10.40.10")`)
	address := b.forward(t, "eng01", "8080")
	if got := get(t, address); !strings.Contains(got, "at 10.10.40.10") {
		t.Errorf("forward carries %q", got)
	}

	page.Press("#tabs a", "Control")
	page.Press("#end", "")
	page.Press("#confirm", "")
	page.See("#phase", "idle")
	ledgers, _ := filepath.Glob(filepath.Join(out, "*", "ledger.jsonl"))
	written, _ := os.ReadFile(ledgers[0])
	for _, want := range []string{`"event":"opened"}`, `"event":"closed"}`, `"event":"opened","desktop":true}`, `"event":"closed","desktop":true}`} {
		if !strings.Contains(string(written), want) {
			t.Errorf("the ledger lacks %s", want)
		}
	}
	if got := get(t, address); !strings.Contains(got, "at 10.10.40.10") {
		t.Errorf("after the revert, forward carries %q", got)
	}
}

func openGuest(page *browsertest.Page, tab, host string) {
	page.Press("#tabs a", tab)
	page.Type("#"+strings.ToLower(tab)+"-host", host)
	page.Press("#"+strings.ToLower(tab)+"-open", "")
	page.Press("#confirm", "")
}

// lastRow waits until the terminal's last row holds a text.
func lastRow(page *browsertest.Page, text string) {
	page.Until(fmt.Sprintf(`document.querySelector(".xterm-rows").lastChild.textContent.includes(%q)`, text))
}

func (b *bench) useTerminal(t *testing.T, page *browsertest.Page) {
	// A size shows that it has arrived by what the program then draws at the edge.
	const rows = `document.querySelector(".xterm-rows").children`
	openGuest(page, "Terminal", "ws01")
	page.See("#terminal", "root@ws01")
	page.Strike("seq 200 >/tmp/lines; vi /tmp/lines\n")
	lastRow(page, "200 lines")
	for _, size := range [][2]int64{{768, 500}, {1280, 900}} {
		before := page.Eval(rows + ".length")
		page.Resize(size[0], size[1])
		page.Until(fmt.Sprintf(`((rows) => rows.length != %s && rows[rows.length - 2].textContent.trim() == rows.length - 1)(%s)`, before, rows))
	}
	page.Strike("cwfirst\x1b:wq\n")
	page.See("#terminal", "root@ws01") // vi would swallow what is typed before it has ended.
	page.Strike("top -d 0.5\n")
	page.See("#terminal", "COMMAND")
	shots(page, "terminal")
	page.Resize(390, 500)
	page.Until(`((rows) => rows[0].textContent.startsWith("top - ") && !rows[0].parentNode.textContent.includes("COMMAND") && /^\s*\d+ root/.test(rows[rows.length - 1].textContent))(` + rows + `)`)
	page.Resize(1280, 760)
	page.See("#terminal", "COMMAND")
	if got := b.shell("ws01", "head -2 /tmp/lines").stdout; got != "first\n2\n" {
		t.Errorf("vi wrote %q", got)
	}
}

func (b *bench) useDesktop(t *testing.T, page *browsertest.Page) {
	// shows waits until the guest says that its screen has a text.
	shows := func(text string) {
		eventually(t, "the screen shows "+text, func() bool { return strings.Contains(b.shell("eng01", "cat /dev/vcs1").stdout, text) })
	}
	const pixels = `((canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data)(document.querySelector("#desktop canvas"))`
	openGuest(page, "Desktop", "eng01")
	page.Until(pixels + `.some((value, i) => i % 4 == 0 && value > 100)`)
	page.Strike("engineer1\n")
	shows("Password:")
	page.Type("#desktop-line", b.run(t, "password", "engineer1"))
	shows("engineer1@eng01")
	shots(page, "desktop")
	page.Focus("#desktop canvas", "")
	page.Strike("tput setab 2; tput ed\n")
	page.Until(`((data) => data.at(-4) < 50 && data.at(-3) > 100)(` + pixels + `)`)
}

// shots saves a view at three widths in both themes, if screenshots are wanted.
func shots(page *browsertest.Page, name string) {
	if os.Getenv("LABCTL_TEST_SCREENSHOTS") == "" {
		return
	}
	for _, width := range []int64{390, 768, 1280} {
		page.Resize(width, 760)
		for _, colours := range []string{"dark", "light"} {
			page.Media("screen", colours)
			time.Sleep(time.Second) // for the guest to draw
			page.Shot(fmt.Sprintf("real-%s-%d-%s", name, width, colours))
		}
	}
}

// forward returns the address of a host's port. Ctrl-C must stop it cleanly when the test ends.
func (b *bench) forward(t *testing.T, host, port string) string {
	ctx, interrupt := context.WithCancel(context.Background())
	cmd := b.command(ctx, "forward", host, port)
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	t.Cleanup(func() {
		interrupt()
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 0 {
			t.Errorf("forward ended with %v", err)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	address, err := bufio.NewReader(stdout).ReadString('\n')
	if !strings.HasPrefix(address, "127.0.0.1:") {
		t.Fatalf("forward printed %q: %v", address, err)
	}
	return strings.TrimSpace(address)
}

func get(t *testing.T, address string) string {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}
