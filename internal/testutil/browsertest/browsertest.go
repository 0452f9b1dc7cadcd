// Package browsertest drives pages in headless Chromium, as people would.
//
// With LABCTL_TEST_SCREENSHOTS naming a folder, [Page.Shot] saves pictures there.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// waitTimeout is how long anything may take on an overloaded machine.
const waitTimeout = 4 * time.Minute

// Page is a browser of one person's own, at a laptop's width.
type Page struct {
	tb  testing.TB
	ctx context.Context
}

// Open starts a browser at a URL. The test fails if the page throws an error or breaks its security policy.
func Open(tb testing.TB, url string) *Page {
	tb.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Tool(tb, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.StartTimeout(waitTimeout), chromedp.WSURLReadTimeout(waitTimeout))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	tb.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	tb.Cleanup(closeTab)
	p := &Page{tb, ctx}
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1280, 760), chromedp.Navigate(url)); err != nil {
		tb.Fatal(err)
	}
	p.Eval(`window.faults = [];
		for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
			addEventListener(kind, (event) => faults.push(event.error?.stack ?? event.reason?.stack ?? event.violatedDirective));
		}`)
	tb.Cleanup(func() {
		if faults := p.Eval(`window.faults?.join("\n") ?? ""`); faults != "" {
			tb.Errorf("the page had faults:\n%s", faults)
		}
	})
	return p
}

func (p *Page) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	p.tb.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, waitTimeout)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.tb.Fatalf("%s: %v", what, err)
	}
}

// Eval runs JavaScript and returns its last value as text.
func (p *Page) Eval(script string) string {
	p.tb.Helper()
	value, err := p.eval(script)
	if err != nil {
		p.tb.Fatalf("%s: %v", script, err)
	}
	return value
}

func (p *Page) eval(script string) (string, error) {
	return chromedp.Run(p.ctx, chromedp.Evaluate[string](fmt.Sprintf("String(eval(%q))", script)))
}

// Until waits until a JavaScript expression is true, also across a change of page.
func (p *Page) Until(expression string) {
	p.tb.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(50 * time.Millisecond) {
		if value, _ := p.eval("!!(" + expression + ")"); value == "true" {
			return
		}
		if faults, _ := p.eval(`window.faults?.join() ?? ""`); faults != "" || time.Now().After(deadline) {
			p.tb.Fatalf("gave up waiting for %s; the page says:\n%.3000s", expression, p.Text("body"))
		}
	}
}

// Text returns the visible text of the first element that fits a selector.
func (p *Page) Text(selector string) string {
	p.tb.Helper()
	return p.Eval(fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector))
}

// See waits until an element that fits a selector shows a text.
func (p *Page) See(selector, text string) {
	p.tb.Helper()
	p.Until(fmt.Sprintf("[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.textContent.includes(%q))", selector, text))
}

// Focus puts the keyboard on the first control that fits a selector and shows a text, once there is one.
func (p *Page) Focus(selector, text string) {
	p.tb.Helper()
	p.Until(fmt.Sprintf(`((e) => (e?.focus(), e === document.activeElement))([...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q)))`, selector, text))
}

// Press uses a control with the Enter key, so only what the keyboard can reach will work.
func (p *Page) Press(selector, text string) {
	p.tb.Helper()
	p.Focus(selector, text)
	p.Keys("\n")
}

// Type types into a control, in place of what it holds. A newline is the Enter key.
func (p *Page) Type(selector, text string) {
	p.tb.Helper()
	p.Focus(selector, "")
	p.Eval("document.activeElement.select?.()")
	p.Keys(text)
}

// Keys presses keys wherever the focus is.
func (p *Page) Keys(keys string) {
	p.tb.Helper()
	p.do("typing", chromedp.KeyEvent(strings.ReplaceAll(keys, "\n", "\r")))
}

// Resize changes the window's size.
func (p *Page) Resize(width, height int64) {
	p.tb.Helper()
	p.do("resizing", chromedp.EmulateViewport(width, height))
}

// Shot checks that nothing sticks out sideways, and saves a screenshot if they are wanted.
func (p *Page) Shot(name string) {
	p.tb.Helper()
	if p.Eval(`[...document.querySelectorAll("html, main")].some((e) => e.scrollWidth > e.clientWidth)`) == "true" {
		p.tb.Errorf("the view %s is wider than the window", name)
	}
	dir := os.Getenv("LABCTL_TEST_SCREENSHOTS")
	if dir == "" {
		return
	}
	picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o644)
	}
	if err != nil {
		p.tb.Fatal(err)
	}
}
