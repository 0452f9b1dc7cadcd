package browsertest

import (
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp/kb"
)

// Strike is [Page.Keys] for a page that cancels key presses, as a terminal does. Like
// a keyboard, it sends a character with its key, so that cancelling one cancels both.
func (p *Page) Strike(keys string) {
	p.tb.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		down.Text = events[1].Text
		p.do("typing", call(input.DispatchKeyEvent, down), call(input.DispatchKeyEvent, up))
	}
}
