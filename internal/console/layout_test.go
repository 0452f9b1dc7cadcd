package console_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/browsertest"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
)

// misfits lists what sticks out of its panel or dialog, and the text that is squeezed into a strip.
const misfits = `[...document.querySelectorAll(".panel, dialog, header, .approval, .items")].filter((e) => e.scrollWidth > e.clientWidth + 1)
	.concat([...document.querySelectorAll("td.long > div, span.grow:not(:empty)")].filter((e) => e.checkVisibility() && e.clientWidth < 80)).map((e) => e.innerText.slice(0, 60)).join("\n")`

// overPressure is a range whose boiler is unsafe at a safe temperature.
type overPressure struct{ *epochtest.Range }

func (overPressure) Plant(context.Context) (epoch.Plant, error) {
	return epoch.Plant{Level: 71.26, Setpoint: 75, Unsafe: true, View: true}, nil
}

func TestEveryViewFitsWithLongNames(t *testing.T) {
	long, name := strings.Repeat("Wide", 30), strings.Repeat("W", 40)
	s := newSite(t)
	s.Range.Spec.HostsThat(catalog.RunsProcess)[0].Plant = "boiler"
	s.wraps = overPressure{s.Range}
	s.restart()
	s.start("supervised")
	s.add(gatewaytest.Incident()...)
	s.add(
		detect.Event{ID: "p", Kind: detect.KindProcess, Host: "ws01", User: long, PID: 2, ParentPID: 1, CommandLine: long},
		detect.Alert{ID: "long", RuleID: long, Title: long, Level: "low", Host: "ws01", User: long, Domain: strings.Repeat("wide-name.", 9) + "test", Tags: []string{long}, EventIDs: []string{"p"}},
		detect.Email{ID: "m", Origin: gatewaytest.Planted, From: long, To: long, Subject: long, Body: long})
	page := browsertest.Open(t, s.invite(name, console.Operator).link())
	themes := []string{"light"}
	if os.Getenv("LABCTL_TEST_SCREENSHOTS") != "" {
		themes = append(themes, "dark")
	}
	look := func(view string) {
		t.Helper()
		page.Until(`!document.querySelector(".loading")`)
		for _, width := range []int64{390, 768, 1280} {
			page.Resize(width, 900)
			for _, theme := range themes {
				page.Eval(fmt.Sprintf("document.documentElement.dataset.theme = %q", theme))
				page.Shot(fmt.Sprintf("long-%s-%d-%s", view, width, theme))
			}
			if found := page.Eval(misfits); found != "" {
				t.Errorf("at %d px, these do not fit in %s:\n%s", width, view, found)
			}
		}
	}
	page.See(".approval", "ws01")
	page.See("main", "Temperature71.3 °CSetpoint75 °CPlantunsafe Another value")
	page.See("main", "safe from 20 to 80")
	look("range")
	openAlert(page, long)
	page.Press(`[data-action="claim"]`, "")
	page.Type("#comment", long+"\n")
	page.See("#comments", long)
	look("alerts")
	page.Press(`[data-action="block_domain"]`, "")
	look("dialog")
	page.Keys(kb.Escape)
	for _, view := range []struct{ tab, control, text string }{
		{"Search", "main button", "Search"}, {"Inbox", ".item", long}, {"Site", "main button", "assets"}, {"Control", "summary", ""},
	} {
		page.Press("#tabs a", view.tab)
		page.Press(view.control, view.text)
		look(view.tab)
	}
	s.operator.must("POST /api/tools/submit_report", fmt.Sprintf(`{"summary_json": {"data_target": %q, "summary": %[1]q}}`, long))
	page.Press("#tabs a", "Debrief")
	page.See("#answers", long)
	look("debrief")
	page.Press("#tabs a", "History")
	look("history")
}
