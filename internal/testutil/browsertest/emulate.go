package browsertest

import (
	"context"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// Visit loads another URL in the same browser, which costs far less than [Open].
func (p *Page) Visit(url string) {
	p.tb.Helper()
	if faults := p.Eval(`window.faults?.join("\n") ?? ""`); faults != "" {
		p.tb.Errorf("the page had faults:\n%s", faults)
	}
	p.do("loading "+url, chromedp.Navigate(url))
	p.Eval(`window.faults = [];
		for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
			addEventListener(kind, (event) => faults.push(event.error?.stack ?? event.reason?.stack ?? event.violatedDirective));
		}`)
}

// Media shows the page for "screen" or "print", to a person who prefers "light" or "dark" colours.
func (p *Page) Media(medium, colours string) {
	p.tb.Helper()
	p.do("choosing the medium", call(emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Media: medium, Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: colours}},
	}))
}

// AllowScripts turns the scripts of the pages that follow on or off. [Page.Eval] works either way.
func (p *Page) AllowScripts(allow bool) {
	p.tb.Helper()
	p.do("switching scripts", call(emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !allow}))
}

func call[P any](command cdp.Command[P, cdp.Empty], params P) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, command, params)
		return err
	})
}
