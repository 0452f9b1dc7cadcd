package console_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/browsertest"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
)

func TestAnEpochByKeyboard(t *testing.T) {
	s := newSite(t)
	page := browsertest.Open(t, s.operator.link())
	page.See("#notice", "No epoch is in play")
	page.See(`[data-host="dc01"]`, "agent silent")
	page.Shot("idle")
	page.Keys("8")
	page.Type("#playbook", "supervised")
	page.Type("#invite-name", "Ben\n")
	page.See("main", "Send this to Ben")
	page.Shot("control")
	page.Type("#pace", "3600\n")
	page.Press("#pause", "Pause")
	page.See("#phase", "paused")
	page.Press("#tabs a", "Alerts")
	page.See("#alert-list", "No alerts yet")
	s.add(gatewaytest.Incident()...)

	page.See(".approval", "Playbook supervised asks to isolate ws01")
	page.Focus("#alert-list .item", "Restricted")
	page.Keys(kb.ArrowDown + "\n")
	page.See("#tree", "drop.example.test/checkin")
	if tree := page.Text("#tree"); strings.Contains(tree, "news.example.test") {
		t.Errorf("the tree has a process that is no kin of the alert's:\n%s", tree)
	}
	page.Press(`[data-action="claim"]`, "Claim")
	page.See("#alert-list", "Olu")
	page.Shot("alert")
	page.Press(`[data-action="approve"]`, "")
	page.See("#impact", "It no longer reaches servers")
	page.Shot("approve")
	page.Press("#confirm", "")
	page.Press(`[data-action="reset_user"]`, "clerk1")
	page.See("#impact", "has been active in this epoch: ws01")
	page.Press("#confirm", "")
	page.See("#read-back", "clerk1 has a new password")
	page.Keys(kb.Escape)

	page.Press("#theme", "Dark")
	page.Press("#tabs a", "Search")
	page.Type("#search-text", "CURL drop\n")
	page.See("#search-results h2", "1 event")
	page.Press(".histogram button:enabled", "")
	page.See("#search-results", "Whole epoch")
	page.Shot("search-dark")
	page.Press("#tabs a", "Range")
	page.Type("#domain", "not a domain\n")
	page.See("dialog .error", "want a DNS name")
	page.Until(`document.querySelector("#confirm").disabled && !document.querySelector("#impact")`)
	page.Keys(kb.Escape)
	page.Press(`[data-host="ws01"]`, "isolated")
	page.See(`[data-action="release_host"]`, "ws01")
	page.Shot("range-dark")

	page.Press("#tabs a", "Terminal")
	page.Press("#terminal-open", "")
	page.Press("#confirm", "")
	page.See("#terminal", "gw is ")
	page.Strike("uptime\n")
	page.See("#terminal", "gw got uptime")
	page.See("#status", "not comparable")

	page.Press("#tabs a", "Range")
	page.Press("#report", "")
	page.Shot("report-dark")
	page.Type(`[name="patient_zero_host"]`, "ws01\n")
	page.Press("#confirm", "Submit")
	page.See("#timeline", "Olu: approved the request to isolate ws01")
	page.See("#score", "not comparable")
	page.Shot("debrief-dark")
	if log := s.Range.Log(); !slices.Contains(log, "Isolate ws01") || !slices.Contains(log, "ResetUser clerk1") {
		t.Errorf("the range saw %q", log)
	}
	s.start("")
	page.Press("#earlier a", "in play")
	page.Until(`!document.querySelector("#tabs .badge")`)
}

func TestMarkupShowsAsText(t *testing.T) {
	const markup = `<img src=x onerror="document.title='run'"><b>bold</b>`
	s := newSite(t)
	s.start("")
	s.add(
		detect.Event{ID: "p", Kind: detect.KindProcess, Host: "ws01", User: markup, PID: 2, ParentPID: 1, CommandLine: markup, ParentCommandLine: markup},
		detect.Alert{ID: markup, RuleID: "r", Title: markup, Description: markup, Level: "high", Tags: []string{markup}, EventIDs: []string{"p"}},
		detect.Email{ID: "m", Origin: gatewaytest.Planted, From: markup, Subject: markup, Body: markup})
	page := browsertest.Open(t, s.invite("Ana", console.Analyst).link())
	see := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			page.See(selector, markup)
		}
		if page.Eval(`document.querySelectorAll("main img, main b").length + document.title`) != "0labctl console" {
			t.Errorf("markup became elements in %q", selectors)
		}
	}
	page.Press("#tabs a", "Alerts")
	page.Press("#alert-list .item", "")
	page.Type("#comment", markup+"\n")
	see("#alert-list", "#alert-detail h2", ".event code", "#tree", "#comments")
	page.Press("#tabs a", "Inbox")
	page.Press("#email-list .item", "")
	see("#email-list", ".letter")
	page.Shot("inbox")
	page.Press("#tabs a", "Search")
	page.Type("#search-text", `title='run'`+"\n")
	see("#search-results code")
	s.operator.must("POST /api/control/end", "")
	page.Press("#tabs a", "Debrief")
	see("#timeline")
}

func TestPageCatchesUp(t *testing.T) {
	s := newSite(t)
	s.start("")
	ana := s.invite("Ana", console.Analyst)
	page := browsertest.Open(t, ana.link())
	page.Press("#tabs a", "Alerts")
	s.add(gatewaytest.Incident()...)
	s.flood(0, 4996)
	page.See("#tabs .badge", "5,000")
	s.dropConnections()
	s.flood(4996, 9996)
	page.See("#tabs .badge", "10,000")
	count(t, page, ".item", 100)
	page.Type("#alert-filter", "number 4996.")
	page.Until(`document.querySelectorAll(".item").length === 1`)

	address := s.server.Listener.Addr().String()
	s.stop()
	page.See("#connection", "The connection is lost")
	page.Shot("lost")
	s.serve(address)
	page.Until(`document.querySelector("#tabs .badge")?.textContent === "10,000" && !document.querySelector("#connection").textContent`) // from the recording

	check(t, s.links.Revoke(ana.id))
	page.See("#denied", "was revoked")
	page.Shot("denied")
}

func TestAnAnalystTakesAProcessAFileAndAnAddress(t *testing.T) {
	const path = "/home/clerk1/Downloads/Quarterly supplier pricing review, with a name that is far too long for one line of a button.sh"
	s := newSite(t)
	s.start("")
	s.Range.Own("clerk1", "ws01:"+path)
	s.Range.Own("clerk1", "ws01:77")
	s.add(
		detect.Event{ID: "w", Kind: detect.KindFile, Action: "write", Host: "ws01", User: "clerk1", PID: 76, FilePath: path},
		detect.Alert{ID: "a", RuleID: "r", Title: "Script Written", Level: "high", Host: "ws01", User: "clerk1", EventIDs: []string{"w"}})
	page := browsertest.Open(t, s.invite("Ana", console.Analyst).link())
	confirm := func(where, want string) {
		t.Helper()
		page.Press("#confirm", "")
		page.See(where, want)
		page.Keys(kb.Escape)
	}
	page.Press("#tabs a", "Alerts")
	page.Press("#alert-list .item", "Script Written")
	page.Press(`[data-action="end_process"]`, "ws01:76")
	confirm("dialog .error", "there is no such process")
	page.Shot("event-buttons")
	page.Press(`[data-action="quarantine_file"]`, "")
	page.See("#impact", path)
	confirm("#read-back", "Its owner was clerk1")

	page.Press("#tabs a", "Range")
	page.Focus("#process-host", "")
	page.Eval(`document.querySelector("#process-host").value = "ws01"`)
	page.Type("#pid", "77\n")
	confirm("#read-back", "ws01:77 no longer runs")
	page.Type("#address", "10.10.30.11\n")
	page.See("#impact", "It belongs to eng01")
	confirm("#read-back", "blocked at the router")
	page.Press(`button[value="disable_user"]`, "")
	confirm("#read-back", "clerk1 is disabled")
	page.Shot("range-finer")
}
