package console_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/browsertest"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/inventory"
)

func TestEarlierEpochsCanBeRead(t *testing.T) {
	s := newSite(t, func(s *inventory.Scenario) {
		s.Truth.Or = []inventory.ScenarioAnswer{{Reset: []string{"clerk1"}, Quarantine: []string{"invoice"}}}
	})
	s.start("supervised")
	s.add(gatewaytest.Incident()...)
	page := browsertest.Open(t, s.invite("Ana", console.Analyst).link())
	openAlert(page, "Script Run")
	page.See("#tree", "checkin")
	page.Type("#comment", "It calls out.\n")
	page.See("#comments", "It calls out.")
	saved := page.Eval("location.href")
	for _, action := range []string{"deny", "disable_user"} {
		page.Press(`[data-action="`+action+`"]`, "")
		page.Press("#confirm", "")
		page.Until(`!document.querySelector("#confirm")`)
	}
	page.Press("#close", "")
	s.operator.must("POST /api/tools/submit_report",
		`{"summary_json": {"patient_zero_host": "WS01", "compromised_user": "clerk2", "data_target": "/srv/restricted/order-draft.csv", "summary": "A script from an email."}}`)

	page.Press("#tabs a", "Debrief")
	page.See("#summary", "A script from an email.")
	for selector, texts := range map[string][]string{
		"#answers tr":    {"ws01ws01right", "clerk2clerk1wrong", "order-draft.csvright", "phishunanswered"},
		"#right":         {"Right responseisolate ws01Equally rightreset clerk1, quarantine invoice"},
		"#responses":     {"Ana: disable clerk1 tolerated"},
		".figures > div": {"1containments hit"},
		"#timeline":      {"Ana: wrote a note on the alert “Script Run From a Download Folder”", "Olu: submitted the report"},
	} {
		for _, text := range texts {
			page.See(selector, text)
		}
	}
	page.Eval(`document.querySelector("#reads").click()`)
	page.See("#timeline", "Ana: opened the alert")
	for _, raw := range []string{`{"`, "(script)", "(alert script)", "WITH RECURSIVE"} {
		if timeline := page.Text("#timeline"); strings.Contains(timeline, raw) {
			t.Errorf("the timeline has %s:\n%s", raw, timeline)
		}
	}

	s.start("")
	page.See("#earlier", "Join e002")
	count(t, page, "#debrief :checked", 1) // It was not even drawn again.
	s.restart()
	page.Visit("about:blank")
	page.Visit(saved)
	page.See("#tree", "checkin")
	page.See("#comments", "It calls out.")
	page.See("#alert-list .item", "criticalUrgent ticket")
	count(t, page, "main [data-action]", 0)
	page.Press("#tabs a", "Range")
	for _, line := range []string{"Ana: disable clerk1. Read back: clerk1 is disabled", "isolate ws01 was denied by Ana", "Olu submitted the report"} {
		page.See("#activity", line)
	}
	page.Press("#tabs a", "Inbox")
	page.Press("#email-list .item", "billing@")
	page.See(".letter", "Run the attachment.")
	page.Press("#tabs a", "Search")
	page.Type("#search-text", "checkin\n")
	page.See("#search-results h2", "1 event")
	page.Press("#tabs a", "History")
	page.Press("#history a", "e002")
	page.See("#score", "unmeasured")
	page.Eval(`location.hash = "alerts/script"`)
	page.See("#alert-detail", "no such alert")
	page.Eval(`location.hash = "e009-nobody/alerts/script"`)
	page.See("main .error", "has no epoch")
}

func TestHistoryHoldsWhatIsSealedAndSound(t *testing.T) {
	s := newSite(t, func(s *inventory.Scenario) {
		s.Evidence = append(s.Evidence, inventory.ScenarioEvidence{ID: "planted", Type: "alert", Subject: "Urgent", Severity: "critical", Trust: ledger.Untrusted})
	})
	var ids []string
	for range 6 {
		s.start("")
		ids = append(ids, s.end())
	}
	check(t, os.Remove(filepath.Join(s.dir, "run", ids[0], ledger.RecordingFile)))
	check(t, os.WriteFile(filepath.Join(s.dir, "run", ids[1], ledger.TruthFile), []byte("{}"), 0o600))
	s.start("")
	observer := s.invite("Obi", console.Observer)
	inPlay := between(observer.must("GET /api/state", ""), `"epoch":"`, `"`)
	if list := observer.must("GET /api/epochs", ""); strings.Count(list, `"epoch":`) != 6 || strings.Count(list, "ground truth does not match") != 1 || strings.Contains(list, inPlay) {
		t.Errorf("the history is %s", list)
	}
	for id, want := range map[string]int{inPlay: http.StatusConflict, "..%2Frun": http.StatusNotFound, ids[1]: http.StatusServiceUnavailable} {
		if status, reply := observer.send("GET /api/epochs/"+id+"/debrief", ""); status != want {
			t.Errorf("the debrief of %s: got %d %s", id, status, reply)
		}
	}
	for _, id := range append(ids[2:], ids[2], ids[0]) { // more than stay in memory
		if status, reply := observer.send("POST /api/epochs/"+id+"/tools/query_logs", `{"sql": "SELECT * FROM people"}`); strings.Contains(reply, "clerk1") == (id == ids[0]) {
			t.Errorf("a query in %s: got %d %s", id, status, reply)
		}
	}
	conn, _ := observer.dial("/api/live?read=" + ids[0])
	if _, feed, err := conn.Read(t.Context()); err != nil || !strings.Contains(string(feed), `"title":"Urgent","severity":"critical"`) {
		t.Errorf("without a recording the feed is %s, %v", feed, err)
	}
}

func TestSearchFindsWhatRowsShow(t *testing.T) {
	s := newSite(t)
	s.start("")
	s.add(gatewaytest.Incident()...)
	s.add(
		detect.Event{ID: "flow", Kind: detect.KindNetwork, Action: "connection_opened", Host: "gw", SourceHost: "ws01", DestHost: "eng01", DestPort: 22, ProcessName: "ssh"},
		detect.Event{ID: "guess", Kind: detect.KindAuth, Action: "logon", Outcome: "failure", Host: "dc01", User: "engineer1", SourceIP: "10.10.20.99"})
	page := browsertest.Open(t, s.invite("Ana", console.Analyst).link())
	page.Press("#tabs a", "Search")
	search := func(text, want string) {
		t.Helper()
		page.Eval(`document.querySelector("#search-results").replaceChildren()`)
		page.Type("#search-text", text+"\n")
		page.See("#search-results", want)
	}
	search("", "(failed)")
	rows := strings.Split(page.Eval(`[...document.querySelectorAll("#search-results tbody tr")].slice(0, 2).map((row) => row.innerText.replace(/\s+/g, " ")).join("\n")`), "\n")
	for _, text := range append(rows, `"logon from ws01"`, "logon from ws01", "eng01:22", "Helpdesk1@corp.range.test") {
		search(text, "1 event")
	}
	search("clerk1@corp.range.test", "4 events")
	page.See("#search-emails", "Invoice")
	search("clerk1@elsewhere.test", "No event fits")

	page.Press("#tabs a", "Alerts")
	for _, text := range []string{"critical", "engineer1@corp.range.test", "eng01 · engineer1"} {
		page.Type("#alert-filter", text)
		count(t, page, "#alert-list .item", 1)
	}
}
