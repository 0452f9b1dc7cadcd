package console_test

import (
	"fmt"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/browsertest"
)

func openAlert(page *browsertest.Page, title string) {
	page.Press("#tabs a", "Alerts")
	page.Press("#alert-list .item", title)
	page.See("#alert-detail h2", title)
}

// count checks how many elements fit a selector.
func count(t *testing.T, page *browsertest.Page, selector string, want int) {
	t.Helper()
	if got := page.Eval(fmt.Sprintf("document.querySelectorAll(%q).length", selector)); got != fmt.Sprint(want) {
		t.Errorf("the page has %s of %s, want %d:\n%s", got, selector, want, page.Text("main"))
	}
}

// holds waits until a field has a value.
func holds(page *browsertest.Page, selector, value string) {
	page.Until(fmt.Sprintf("document.querySelector(%q)?.value === %q", selector, value))
}

// reload loads the page again at its address, as a saved link does.
func reload(page *browsertest.Page) {
	address := page.Eval("location.href")
	page.Visit("about:blank")
	page.Visit(address)
}

// hold keeps the page's requests back until release is called.
func hold(page *browsertest.Page) (release func()) {
	page.Eval(`{ const send = fetch, held = Promise.withResolvers();
		window.fetch = (...request) => held.promise.then(() => send(...request));
		window.release = () => { window.fetch = send; held.resolve(); }; }`)
	return func() { page.Eval("release()") }
}
