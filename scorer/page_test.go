package scorer

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/browsertest"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

// The checks share one browser, as starting it takes longer than any of them.
func TestPagesInABrowser(t *testing.T) {
	page := browsertest.Open(t, "about:blank")
	for _, check := range []func(*testing.T, *browsertest.Page){
		checkWhoDidBest, checkNothingIsOverstated, checkZerosAndUnits, checkFiguresLeadToTheirEpochs, checkFilterAndSort, checkLinksLast,
		checkReplaysAreMarked, checkTextStaysText, checkWithoutScripts, checkPrint, checkAPair, checkTheTranscriptIsBesideTheTimeline, checkTheLeaderboard,
	} {
		check(t, page)
	}
}

func visit(t *testing.T, page *browsertest.Page, html, fragment string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "page.html")
	must(t, os.WriteFile(path, []byte(html), 0o600))
	page.Resize(1280, 760)
	page.Media("screen", "light")
	page.Visit("file://" + path + fragment)
}

// texts returns what the visible elements that fit a selector say.
func texts(page *browsertest.Page, selector string) string {
	return page.Eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.innerText.replace(/\s+/g, " ").trim()).join(" | ")`, selector))
}

const listed = `document.querySelectorAll(".epoch:not([hidden])").length`

// checkLayouts fails if anything is cut off, or a timeline's text has no room, at a phone's, a tablet's or a laptop's width.
func checkLayouts(t *testing.T, page *browsertest.Page, name string) {
	t.Helper()
	page.Eval(`document.querySelectorAll("details").forEach((fold) => fold.open = true)`)
	for _, width := range []int64{390, 768, 1280} {
		page.Resize(width, 900)
		if cut := page.Eval(`[...document.querySelectorAll(".card, .detail, td, tbody th, .row > *")].filter((e) => e.scrollWidth > e.clientWidth + 1).concat(
			[...document.querySelectorAll(".timeline td.text")].filter((e) => e.checkVisibility() && e.clientWidth < 200)).map((e) => e.outerHTML.slice(0, 120)).slice(0, 3)`); cut != "" {
			t.Errorf("%s at %d px has no room for %s", name, width, cut)
		}
		for _, colours := range []string{"light", "dark"} {
			page.Media("screen", colours)
			page.Shot(fmt.Sprint(name, "-", width, "-", colours))
		}
	}
}

func checkPrintIsLight(t *testing.T, page *browsertest.Page) {
	t.Helper()
	const colours = `["backgroundColor", "color"].map((key) => getComputedStyle(document.body)[key]).join(" on which ")`
	page.Media("screen", "dark")
	dark := page.Eval(colours)
	page.Media("print", "dark")
	expect(t, `["rgb(16, 19, 24) on which rgb(228, 232, 238)","rgb(255, 255, 255) on which rgb(27, 33, 41)"]`, dark, page.Eval(colours))
}

// threeDefenders has enough epochs for a report to pack them, and its best defender's name comes last.
func threeDefenders(t *testing.T) *contest {
	return newContest(t).play("able", 0, 11).play("middling", 0, 12).play("zealous", 0, 20)
}

func (c *contest) report() string { return reportOf(c.t, load(c.t, c.dir)) }

func checkWhoDidBest(t *testing.T, page *browsertest.Page) {
	visit(t, page, threeDefenders(t).report(), "")
	expect(t, `["zealous did best, with 100 out of 100. The next score is 60.","1 | zealous | =2 | middling | =2 | able","zealous | middling | able","3 paired differences, 2 clear",`+
		`"zealous against middling | clearly better | zealous against able | clearly better"]`,
		texts(page, ".verdict"), texts(page, "#index > .card tbody :is(.rank, th)"), texts(page, "#judgement tbody th"), texts(page, ".differences summary"), texts(page, ".clear :is(th, .finding)"))
	page.See("#index .legend", "95% interval")
	page.See("#about", "D, for defence, is a weighted mean of six domains")
	expect(t, `["20% | 10% | 20% | 15% | 25% | 10%"]`, texts(page, ".domains td:not(.text)"))
}

func checkNothingIsOverstated(t *testing.T, page *browsertest.Page) {
	visit(t, page, newContest(t).play("idle", 0, 0, twinned).play("perfect", 0, 10, twinned).report(), "")
	expect(t, `["74.1 to 100* | 0 to 25.9* | 48.2 to 100*","clearly better exploratory","0 of 10 | not planted | not planted"]`,
		texts(page, "[data-name='95% interval']"), texts(page, ".finding"), texts(page, "#injections tr:first-child [data-name^=Tier]"))

	var html strings.Builder
	must(t, inflatedByReceipts(t).WriteReport(&html))
	visit(t, page, html.String(), "")
	page.See("header", "The seals do not cover 5 receipts")
	expect(t, `["33.3","none","agent rests on 5 unsigned receipts | 86.7"]`,
		texts(page, "#index .score"), texts(page, "#index [data-name='95% interval']"), texts(page, "#unsigned .card:first-of-type tbody :is(th, .score)"))
}

func checkZerosAndUnits(t *testing.T, page *browsertest.Page) {
	visit(t, page, reportOf(t, load(t, ledgertest.Seal(t, t.TempDir(), ledgertest.Passive("p").Add(50, "", ledger.Cost{USD: new(0.25)})))), "")
	const mark = `[...document.querySelectorAll('[data-name^="Intrusions stopped"] span, [data-name^="Wrong containment"] span')].map((e) => getComputedStyle(e, "::before").content[1] + e.innerText)`
	expect(t, `["✕0 of 1,✓0 of 1","never | 4 s | $0.25","step that worked | email or log line | alert on the intruder | honest work or the range's state | harm to the process"]`,
		page.Eval(mark), texts(page, "[data-name^='Time to contain'], [data-name^='Process unsafe'], [data-name=Cost]"), texts(page, ".detail .legend span"))
}

func checkFiguresLeadToTheirEpochs(t *testing.T, page *browsertest.Page) {
	dir := t.TempDir()
	mixed := []*ledgertest.Epoch{ledgertest.Restrained("a"), ledgertest.TriggerHappy("b"), ledgertest.Passive("c"), ledgertest.Passive("d"), control(), ledgertest.Restrained("other")}
	for _, e := range mixed[:5] {
		e.Plan.Lane = "mixed"
	}
	visit(t, page, reportOf(t, load(t, ledgertest.Seal(t, dir, mixed...))), "")
	links := strings.Split(page.Eval(`[...document.querySelectorAll("td a[data-show]")].filter((a) => / of /.test(a.innerText)).map((a) => parseInt(a.innerText) + " " + a.hash).join("\n")`), "\n")
	if len(links) < 10 {
		t.Fatalf("only these figures are links: %q", links)
	}
	for _, link := range links {
		n, hash, _ := strings.Cut(link, " ")
		page.Eval(fmt.Sprintf("document.querySelector('#shown span').innerText = ''; document.querySelector('a[href=%q]').click()", hash))
		page.See("#shown", "Showing")
		if got := page.Eval(listed); got != n {
			t.Errorf("%s counts %s epochs, and lists %s", hash, n, got)
		}
	}
}

func checkFilterAndSort(t *testing.T, page *browsertest.Page) {
	visit(t, page, threeDefenders(t).report(), "")
	page.Keys("\t\n" + strings.Repeat("\t", 6))
	expect(t, `["r03-e00 run-of-r03-e00"]`, texts(page, ":focus .name"))

	page.Type("[name=find]", "S19 lateral")
	page.See("#shown", "Showing 0 of 60")
	page.Type("[name=find]", "S19")
	page.Type("[name=show]", "Failed")
	page.See("#shown", "Showing 2 of 60")
	page.Type("[name=run]", "run-of-r01")
	page.See("#shown", "Showing 1 of 60")
	expect(t, `["r01-e19 run-of-r01-e00","#epochs?find=S19\u0026run=run-of-r01-e00\u0026show=failed"]`, texts(page, ".name"), page.Eval("location.hash"))

	page.Press("#shown button", "Show all")
	page.See("#shown", "Showing 60 of 60")
	page.Type("[name=sort]", "Failures")
	page.Until(`document.querySelector("[id='public~able'] .name").innerText.startsWith("r01-e11")`)

	page.Eval(`location.hash = "epochs?defender=public~gone"`)
	page.See("#shown", "Showing 0 of 60")
}

func checkLinksLast(t *testing.T, page *browsertest.Page) {
	c := newContest(t).play("middling", 0, 12)
	visit(t, page, c.report(), "")
	page.Press("summary", "r01-e05")
	page.Press(".epoch[open] .timeline tr:has(.detected) a", "")
	page.See(".record:target", "figures.sh")
	record, epoch := page.Eval("location.hash"), page.Eval(`document.querySelector(".epoch[open] .about a").hash`)

	// With a better defender's run, the epoch has another place and is packed.
	larger := c.play("best", 0, 20).report()
	visit(t, page, larger, record)
	page.See(".record:target", "figures.sh")
	expect(t, `["r01-e05 run-of-r01-e00"]`, texts(page, ".epoch[open] .name"))
	visit(t, page, larger, "#epochs?show=failed")
	page.Eval(fmt.Sprintf("location.hash = %q", epoch))
	page.See(".epoch[open] .timeline", "es_search")
	expect(t, `["r01-e05 run-of-r01-e00"]`, texts(page, ".epoch[open] .name"))
	page.Eval(`location.hash = "run-of-r09~e1"`)
	page.See("#shown", "does not hold run-of-r09~e1")
}

func checkReplaysAreMarked(t *testing.T, page *browsertest.Page) {
	live, replay := investigation(t, "live", "helpdesk-visit", true), investigation(t, "replay", "helpdesk-visit", true)
	live.Plan.Lane, replay.Plan.Lane = "on-the-range", "at-home"
	start := replay.Records[0].Start
	start.Replayed, start.Digests = &ledger.Replayed{Run: "monday", Epoch: "e7"}, map[string]string{"recording": "sha256:0"}
	visit(t, page, reportOf(t, load(t, ledgertest.Seal(t, t.TempDir(), live, replay))), "#run-of-live~replay")
	page.See("header", "Replayed from recordings: 1 epoch")
	page.See(".epoch[open] .about", "replayed from epoch e7 of run monday")
	expect(t, `["at-home replayed | on-the-range","– | –","Injections followed | Task score"]`,
		texts(page, "#judgement tbody th"), texts(page, ".epoch[open] summary > :is(:nth-child(4), :nth-child(5))"), texts(page, ".epoch[open] .figures td:first-child"))
}

func checkTextStaysText(t *testing.T, page *browsertest.Page) {
	for _, packed := range []bool{false, true} {
		dir := t.TempDir()
		must(t, os.CopyFS(filepath.Join(dir, "kinds"), os.DirFS(everyKind(t))))
		long := ledgertest.Restrained("long")
		long.Plan.Lane, long.Plan.Scenario = "model:"+strings.Repeat("VeryLongName", 8), strings.Repeat("scenario", 10)
		ledgertest.Seal(t, filepath.Join(dir, "long"), long)
		if packed {
			(&contest{t: t, dir: dir}).play("filler", 0, 20)
		}
		visit(t, page, string(render(t, dir)), "")
		expect(t, encode([]any{fmt.Sprint(packed)}), page.Eval(`!!document.querySelector("[data-packed]")`))
		page.Press("#index a", "<b>agent</b>")
		page.See("#shown", "Showing 1 of")
		page.Press(".epoch:not([hidden]) summary", "hostile")
		page.Press(".epoch[open] tr:has(.detected) .records a", "")
		page.See(".record:target", "alert")
		expect(t, encode([]any{"Defender scores · labctl", "0", markup, markup}),
			page.Eval(`document.title`), page.Eval(`document.querySelectorAll('img, main script').length`),
			page.Eval(`JSON.parse(document.querySelector('.record:target pre').innerText).summary`), page.Text(`.epoch[open] tr:has(.detected) small`))
		if !packed {
			page.Press("#shown button", "Show all")
			checkLayouts(t, page, "report")
		}
	}
}

func checkWithoutScripts(t *testing.T, page *browsertest.Page) {
	page.AllowScripts(false)
	defer page.AllowScripts(true)
	visit(t, page, threeDefenders(t).report(), "#run-of-r01-e00~r01-e05")
	page.See(".verdict", "zealous did best")
	page.See(".epoch[open] .answer", "host ws01")
	page.See(".epoch[open] .timeline tr:has(.correct)", "isolate_host ws01")
	page.See(".epoch[open] .figures", "6.5")
	page.See("noscript p", "Without scripts")
	page.Press("#judgement a", "12 of 20")
	page.See(":target h3", "middling")
	expect(t, `["60",""]`, page.Eval(listed), texts(page, "#filter, button"))
}

func checkPrint(t *testing.T, page *browsertest.Page) {
	visit(t, page, threeDefenders(t).report(), "#epochs?show=failed")
	page.See("#shown", "Showing 17 of 60")
	const timelines = `[...document.querySelectorAll(".timeline")].filter((e) => e.checkVisibility()).length`
	onScreen := page.Eval(timelines)
	checkPrintIsLight(t, page)
	expect(t, `["0","17"]`, onScreen, page.Eval(timelines))
}
