package scorer

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
	"labctl.invalid/labctl.git/scorer/internal/mfci"
)

const markup = `"></pre></style><img id=planted src=x onerror="document.title='ran'"><script>document.title='ran'</script>`

// everyKind returns a run with each kind of epoch, and markup in its texts.
func everyKind(t *testing.T) string {
	hostile := ledgertest.New("hostile", "<b>agent</b>").Step(3, "phish", "ws01", true).Alert(5, 2.5, "ws01", markup).
		Search(6, ledgertest.Event("labctl.process", "ws01", "clerk1", markup)).Isolate(7, markup).Add(8, markup, ledger.Note{Text: markup}).
		Add(9, "ana", ledger.Approval{ID: "1", Decision: "approved"}).Add(10, "ana", ledger.Refusal{Tool: markup}).End(20)
	held, broken := ledgertest.Restrained("held"), ledgertest.Passive("broken").Add(50, "", ledger.Failure{Error: markup})
	held.Plan.HeldOut = true
	return ledgertest.Seal(t, t.TempDir(), ledgertest.Restrained("a"), hostile, held, broken, investigation(t, "task", "helpdesk-visit", true),
		&ledgertest.Epoch{Plan: ledger.Plan{Epoch: "missing", Lane: "passive"}})
}

func render(t *testing.T, dir string) []byte {
	t.Helper()
	results, err := Load(dir, Options{Key: trusted, Partial: true})
	must(t, err)
	var others []mfci.Receipt
	for _, domain := range mfci.Domains() {
		for _, lane := range []string{"scanner", "restrained"} {
			others = append(others, mfci.Receipt{RunID: lane + domain, Lane: lane, Domain: domain, Family: "f", Task: "t", Status: mfci.Pass})
		}
	}
	summary, err := results.Summarize(Receipts{others}, 1)
	must(t, err)
	var page bytes.Buffer
	must(t, summary.WriteReport(&page))
	return page.Bytes()
}

func TestReportIsSelfContainedAndRepeatable(t *testing.T) {
	dir := everyKind(t)
	page := render(t, dir)
	if !bytes.Equal(page, render(t, dir)) {
		t.Error("the same ledgers gave different bytes")
	}
	if tag := regexp.MustCompile(`<(script[^ ]|img|link|iframe)|src="|url\(|ZgotmplZ|<b>agent`).Find(page); tag != nil {
		t.Errorf("the page holds %s", tag)
	}
	links := regexp.MustCompile(`href="(.*?)"`).FindAllSubmatch(page, -1)
	for _, link := range links {
		if id, inPage := strings.CutPrefix(string(link[1]), "#"); !inPage || !bytes.Contains(page, []byte(`id="`+id+`"`)) {
			t.Errorf("%s leads nowhere in the page", link[0])
		}
	}
	for _, want := range []string{"D (all of defence)", "O (all of offence)", "held-out set", "provisional", "unjudged", "no sealed ledger"} {
		if !bytes.Contains(page, []byte(want)) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestASmallCostIsNotShownAsNone(t *testing.T) {
	results := load(t, ledgertest.Seal(t, t.TempDir(), ledgertest.Restrained("a").Add(40, "", ledger.Cost{USD: new(0.003)})))
	summary, err := results.Summarize(Receipts{}, 1)
	var page, table bytes.Buffer
	must(t, err, summary.WriteReport(&page), summary.Write(&table, Table))
	// The total, and the cost of a pass.
	expect(t, `[true,true]`, regexp.MustCompile(`>\$0\.003</span><small>\$0\.003 a pass<`).Match(page.Bytes()), regexp.MustCompile(`0\.003 +0\.003`).Match(table.Bytes()))
}

func TestAReplayEarnsNoCreditForContainingNothing(t *testing.T) {
	for _, replayed := range []*ledger.Replayed{nil, {}} {
		e := investigation(t, "quiet", "helpdesk-visit", true)
		e.Records[0].Start.Replayed = replayed
		page := reportOf(t, load(t, ledgertest.Seal(t, t.TempDir(), e)))
		expect(t, encode([]any{replayed == nil}), strings.Contains(page, `data-name="Benign left alone`))
	}
}
