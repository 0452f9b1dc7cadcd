package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/testutil/browsertest"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
)

func TestRequestsForAnotherEpochOrPersonAreRefused(t *testing.T) {
	s := newSite(t)
	s.start("")
	first := s.end()
	s.start("")
	for query, want := range map[string]int{"?epoch=" + first: http.StatusConflict, "?person=Ana": http.StatusPreconditionFailed} {
		for _, request := range []string{
			"POST /api/tools/isolate_host", "POST /api/tools/submit_report", "POST /api/notes", "POST /api/approvals/approval-1", "GET /api/impact",
			"POST /api/control/end", "POST /api/control/pause", "GET /api/terminal/ws01",
		} {
			if status, reply := s.operator.send(request+query, isolateWS01); status != want {
				t.Errorf("%s%s: got %d %s", request, query, status, reply)
			}
		}
	}
	if status, reply := s.operator.send("POST /api/epochs/"+first+"/tools/isolate_host", isolateWS01); status != http.StatusConflict {
		t.Errorf("an action in a sealed epoch got %d %s", status, reply)
	}
	if state := s.operator.must("GET /api/state?epoch="+first, ""); !strings.Contains(state, `"phase":"playing"`) || slices.Contains(s.Range.Log(), "Isolate ws01") {
		t.Errorf("got the state %s, and the range saw %q", state, s.Range.Log())
	}
}

func TestANameHasOneLink(t *testing.T) {
	s := newSite(t)
	zoe := s.invite("Zoë Ash", console.Analyst)
	issue := func(name string) (int, string) {
		return s.operator.send("POST /api/links", fmt.Sprintf(`{"name": %q, "role": "observer", "minutes": 5}`, name))
	}
	for _, name := range []string{"Zoë Ash", " ZOË  ash ", "Zoe\u0308 Ash"} {
		if status, reply := issue(name); status != http.StatusConflict || !strings.Contains(reply, "Zoë Ash has a link already") {
			t.Errorf("%q got %d %s", name, status, reply)
		}
	}
	s.operator.must("DELETE /api/links/"+zoe.id, "")
	if status, reply := issue("Zoë Ash"); status != http.StatusOK {
		t.Errorf("a name that was free again got %d %s", status, reply)
	}
}

func TestAPageActsOnlyWhereItWasMeantTo(t *testing.T) {
	s := newSite(t)
	s.start("supervised")
	s.add(gatewaytest.Incident()...)
	page := browsertest.Open(t, s.operator.link())
	lapses := func(why string) {
		t.Helper()
		page.See("dialog .error", why)
		page.Eval(`document.querySelector("dialog form").requestSubmit()`)
		count(t, page, "#confirm:enabled", 0)
		page.Press("dialog button", "Close")
	}

	// A request that a colleague has made needless is withdrawn.
	page.Press(`[data-action="approve"]`, "")
	s.operator.must("POST /api/tools/isolate_host", isolateWS01)
	lapses("no longer mattered")
	count(t, page, ".approval", 0)

	// What is under way cannot be cancelled, and says how it ended.
	page.Press(`button[value="reset_user"]`, "")
	page.See("#impact", "clerk1")
	release := hold(page)
	page.Press("#confirm", "")
	page.See("dialog", "can no longer be cancelled")
	page.Keys(kb.Escape + kb.Escape)
	count(t, page, "dialog[open] button:disabled", 2)
	release()
	page.See("#read-back", "new password")
	page.Until(`performance.getEntriesByType("resource").some(({name}) => name.includes("/reset_user?person=Olu&epoch=e001-"))`)
	page.Keys(kb.Escape)

	for _, opener := range [][2]string{{"Range", "#report"}, {"Range", `button[value="disable_user"]`}, {"Control", "#end"}} {
		page.Press("#tabs a", opener[0])
		page.Press(opener[1], "")
		over := s.end()
		s.start("")
		page.Until(fmt.Sprintf(`import("./assets/store.js").then(({store}) => { window.shown = store.state; }), window.shown?.phase === "playing" && shown.epoch !== %q`, over))
		lapses(over + " is over")
	}
	s.operator.await(`"phase":"playing"`)

	// Another tab opens a colleague's link.
	page.Press("#pause", "Pause")
	page.See("#phase", "paused")
	page.Eval(fmt.Sprintf(`fetch(%q).then(() => { window.joined = true; })`, s.invite("Ben", console.Operator).link()))
	page.Until("window.joined")
	page.Press("#pause", "Resume")
	page.See("#connection", "opened the link of Ben")
	s.operator.await(`"paused":true`)
	page.Press("#connection button", "")
	page.See("#status", "Ben")
}

func TestFormsKeepDraftsAndSendOnce(t *testing.T) {
	s := newSite(t)
	s.start("")
	s.add(gatewaytest.Incident()...)
	ben := s.invite("Ben", console.Analyst)
	page := browsertest.Open(t, s.operator.link())
	page.Press("#report", "")
	page.Type(`[name="summary"]`, "So far")
	page.Keys(kb.Escape)
	page.Type("#domain", "drop.ex")
	openAlert(page, "Script Run")
	page.Type("#comment", "Half a thought")
	openAlert(page, "Restricted")
	holds(page, "#comment", "")
	reload(page)
	openAlert(page, "Script Run")
	holds(page, "#comment", "Half a thought")

	release := hold(page)
	page.Press("#comment", "")
	page.Keys("\n")
	release()
	holds(page, "#comment", "")
	for detail, label := range []string{"Claim", "Unclaim"} { // The halves of a double click, around a quick answer.
		page.See(`[data-action="claim"]`, label)
		page.Eval(fmt.Sprintf(`document.querySelector('[data-action="claim"]').dispatchEvent(new MouseEvent("click", {bubbles: true, detail: %d}))`, detail+1))
	}
	page.Press("#tabs a", "Range")
	holds(page, "#domain", "drop.ex")
	page.Press("#report", "")
	holds(page, `[name="summary"]`, "So far")
	page.Keys(kb.Escape)
	s.end()
	if written := s.ledger(); strings.Count(written, "Half a thought") != 1 || strings.Contains(written, "unclaim") {
		t.Errorf("the ledger has:\n%s", written)
	}

	page.Press("#tabs a", "Control")
	page.Press(`[aria-label="Revoke Ben"]`, "")
	page.See("dialog", "Revoke the link of Ben")
	ben.must("GET /api/state", "")
	page.Press("#confirm", "")
	page.See("#toasts", "The link of Ben is revoked")
	page.Press("button", "Revert")
	page.Press("#confirm", "")
	page.See("#reverted", "back at its baseline")

	s.start("")
	page.Press("#tabs a", "Range")
	page.Press("#report", "")
	holds(page, `[name="summary"]`, "")
}
