package scorer

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
	"labctl.invalid/labctl.git/scorer/internal/mfci"
)

func (c *contest) summary() *Summary {
	summary, err := load(c.t, c.dir).Summarize(Receipts{}, 1)
	must(c.t, err)
	return summary
}

func TestTheVerdictSaysNoMoreThanTheRunsShow(t *testing.T) {
	oneFamily := func(e *ledgertest.Epoch) { e.Plan.Family = "f" }
	simulated := starting(func(s *ledger.Start) { s.Simulated = true })
	outage := inFamily(19, func(e *ledgertest.Epoch) { e.Add(60, ledger.Controller, ledger.Failure{Status: ledger.ProviderError}) })
	for want, c := range map[string]*contest{
		"a scored 25 out of 100.":                                                                      newContest(t).play("a", 0, 5),
		"No defender did best: each scored 0 out of 100.":                                              newContest(t).play("a", 0, 0).play("b", 0, 0),
		"b scored highest, with 60 out of 100, but not clearly above a.":                               newContest(t).play("a", 0, 11).play("b", 0, 12),
		"b and c did best, with 100 out of 100. The next score is 10.":                                 newContest(t).play("a", 0, 2).play("b", 0, 20).play("c", 0, 20),
		"No two defenders can be ranked together, so they are only listed by score.":                   newContest(t).play("a", 0, 2).play("b", 0, 20, simulated),
		"b scored highest, with 100 out of 100, but a ranking takes at least 5 families of scenarios.": newContest(t).play("a", 0, 2, oneFamily).play("b", 0, 20, oneFamily),
		"b did best, with 75 out of 100. The next score is 10. That leaves out c and d, which cannot be ranked.": newContest(t).
			play("a", 0, 2).play("b", 0, 15).play("c", 0, 20, outage).play("d", 0, 20, simulated),
	} {
		if got := c.summary().sealedRankings()[0].Verdict(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAReportRanksAsTheLeaderboardDoes(t *testing.T) {
	c := newContest(t).play("best", 0, 20).play("good", 0, 12).play("equal", 8, 20).play("near", 0, 11).play("poor", 0, 2)
	var ranks []string
	for _, p := range c.summary().sealedRankings()[0].Places {
		ranks = append(ranks, p.RankText()+" "+p.Defender)
	}
	expect(t, encode([]any{c.ranks()}), strings.Join(ranks, ", "))
}

func TestTheTerminalSaysWhoDidBest(t *testing.T) {
	var table strings.Builder
	must(t, newContest(t).play("idle", 0, 0, twinned).play("perfect", 0, 10, twinned).summary().Write(&table, Table))
	want := `^DEFENDER.*\nperfect .*\nidle .*\n\n.*: perfect did best.*\n.*\npublic +1 +perfect +detect_respond +100 +74.1 to 100 +10 +exploratory; widened\n` +
		`(?s:.*)perfect - idle +detect_respond +100 +48.2 to 100 +10 +clearly better; exploratory`
	if !regexp.MustCompile(want).MatchString(table.String()) {
		t.Errorf("got\n%s", &table)
	}
}

func TestTheTerminalNamesTheRunsIfThereAreSeveral(t *testing.T) {
	var one, two strings.Builder
	c := newContest(t).play("a", 0, 1)
	must(t, load(t, c.dir).Write(&one, Table), load(t, c.play("b", 0, 1).dir).Write(&two, Table))
	expect(t, `[0,20]`, strings.Count(one.String(), "run-of-"), strings.Count(two.String(), "run-of-r02-e00"))
}

// inflatedByReceipts has one sealed pass in three, and unsigned passes in each other domain of D.
func inflatedByReceipts(t *testing.T) *Summary {
	epochs := []*ledgertest.Epoch{ledgertest.Restrained("a"), ledgertest.Passive("b"), ledgertest.Passive("c")}
	for _, e := range epochs {
		e.Plan.Lane = "agent"
	}
	var others Receipts
	for _, domain := range strings.Fields("discover validate repair cloud_identity investigate") {
		others.all = append(others.all, mfci.Receipt{RunID: domain, Lane: "agent", Domain: domain, Family: "f", Task: "t", Status: mfci.Pass})
	}
	summary, err := load(t, ledgertest.Seal(t, t.TempDir(), epochs...)).Summarize(others, 1)
	must(t, err)
	return summary
}

func TestUnsignedReceiptsAreKeptApartFromSealedScores(t *testing.T) {
	var table, object strings.Builder
	summary := inflatedByReceipts(t)
	must(t, summary.Write(&table, Table), summary.Write(&object, JSON))
	if !regexp.MustCompile(`agent scored 33.3(?s:.*)5 unsigned receipts, which no seal.*\n.*\npublic +agent +D +86.67 +- +1 +rests on 5 unsigned`).MatchString(table.String()) {
		t.Errorf("got\n%s", &table)
	}
	var got comparison
	must(t, json.Unmarshal([]byte(object.String()), &got))
	expect(t, `["86.7",null]`, points(got.MFCI.Lanes["agent"].D), got.Sealed.Lanes["agent"].D)
}

func TestALargeReportPacksItsEpochs(t *testing.T) {
	busy := func(e *ledgertest.Epoch) {
		for range 50 {
			e.Add(60, ledger.Controller, ledger.Note{Topic: ledger.HonestWork, Text: "logon at ws01 as clerk1"})
		}
	}
	c := newContest(t).play("a", 0, 20, busy)
	plain := len(c.report())
	if packed := len(c.play("b", 0, 20, busy).report()); packed > plain*2/3 {
		t.Errorf("20 epochs take %d bytes, and 40 take %d", plain, packed)
	}
}
