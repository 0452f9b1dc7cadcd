package scorer

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/browsertest"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

// contest scripts runs of one defender each, over a set of 20 families.
type contest struct {
	t        *testing.T
	dir      string
	runs     int
	pool     bool
	registry string
}

func newContest(t *testing.T) *contest { return &contest{t: t, dir: t.TempDir()} }

// play seals a run in which the defender passes the families from first up to last.
func (c *contest) play(name string, first, last int, changes ...func(*ledgertest.Epoch)) *contest {
	c.runs++
	var epochs []*ledgertest.Epoch
	for i := range 20 {
		e := pick(i >= first && i < last, ledgertest.Restrained, ledgertest.Passive)(fmt.Sprintf("r%02d-e%02d", c.runs, i))
		e.Plan.Lane, e.Plan.Scenario, e.Plan.Set = name, fmt.Sprint("s", i), "standard"
		start := e.Records[0].Start
		start.Pace, start.Digests = "lockstep", map[string]string{"scenario": e.Plan.Scenario, "rules": "r", "images": "i"}
		start.Defender = ledger.Defender{Kind: "model", Track: ledger.ModelTrack, Model: name + "-1", Budget: "standard", MaxSteps: 60}
		for _, change := range changes {
			change(e)
		}
		epochs = append(epochs, e)
	}
	ledgertest.Seal(c.t, filepath.Join(c.dir, fmt.Sprint(c.runs)), epochs...)
	return c
}

func (c *contest) board() *Leaderboard {
	c.t.Helper()
	results, err := Load(c.dir, Options{Key: trusted, Partial: true, Registry: c.registry})
	must(c.t, err)
	board, err := NewLeaderboard(LeaderboardOptions{Seed: 1, Pool: c.pool}, results)
	must(c.t, err)
	return board
}

// ranks returns the boards as "1 a, =2 b, =2 c | – d".
func (c *contest) ranks() string {
	var boards []string
	for _, b := range c.board().content.Boards {
		var rows []string
		for _, row := range b.Rows {
			rows = append(rows, rankText(row)+" "+row.Defender)
		}
		boards = append(boards, strings.Join(rows, ", "))
	}
	return strings.Join(boards, " | ")
}

func starting(change func(*ledger.Start)) func(*ledgertest.Epoch) {
	return func(e *ledgertest.Epoch) { change(e.Records[0].Start) }
}

func as(defender ledger.Defender) func(*ledgertest.Epoch) {
	return starting(func(s *ledger.Start) { s.Defender = defender })
}

func inFamily(n int, change func(*ledgertest.Epoch)) func(*ledgertest.Epoch) {
	return func(e *ledgertest.Epoch) {
		if e.Plan.Scenario == fmt.Sprint("s", n) {
			change(e)
		}
	}
}

func TestDefendersThatTheRunsCannotTellApartShareARank(t *testing.T) {
	c := newContest(t).play("best", 0, 20).play("good", 0, 12).play("equal", 8, 20).play("near", 0, 11).play("poor", 0, 2)
	expect(t, `["1 best, =2 equal, =2 good, =2 near, 5 poor"]`, c.ranks())
}

func TestOnlyLikeIsRankedWithLike(t *testing.T) {
	for name, change := range map[string]func(*ledgertest.Epoch){
		"track":      starting(func(s *ledger.Start) { s.Defender.Track = ledger.SystemTrack }),
		"pace":       starting(func(s *ledger.Start) { s.Pace = "clock" }),
		"budget":     starting(func(s *ledger.Start) { s.Defender.Budget = "short" }),
		"steps":      inFamily(3, starting(func(s *ledger.Start) { s.Defender.MaxSteps = 600 })),
		"sandbox":    starting(func(s *ledger.Start) { s.Defender.Sandboxed = true }),
		"simulation": starting(func(s *ledger.Start) { s.Simulated = true }),
		"scoring":    starting(func(s *ledger.Start) { s.Scoring = 2 }),
		"rules":      starting(func(s *ledger.Start) { s.Digests["rules"] = "other" }),
		"content":    inFamily(3, starting(func(s *ledger.Start) { s.Digests["scenario"] = "other" })),
		"scenarios":  inFamily(19, func(e *ledgertest.Epoch) { e.Plan.Scenario = "s0" }),
		"split":      func(e *ledgertest.Epoch) { e.Plan.HeldOut = true },
	} {
		if got := newContest(t).play("a", 0, 20).play("b", 0, 5, change).ranks(); strings.Count(got, " | ") != 1 || strings.Contains(got, ",") {
			t.Errorf("with another %s: %s", name, got)
		}
	}
}

func TestRunsOfOneConfigurationArePooled(t *testing.T) {
	rows := newContest(t).play("a", 0, 20).play("a", 0, 10).play("a", 0, 0, starting(func(s *ledger.Start) { s.Defender.Model = "a-2" })).board().content.Boards[0].Rows
	expect(t, `[2,75,40,2,0,[{"model":"a-2"}]]`, len(rows), rows[0].Score, rows[0].Measured, len(rows[0].Runs), rows[1].Score, rows[1].Players)
}

func TestASetPlayedInPartsIsRankedWhenPooled(t *testing.T) {
	half := func(first int) func(*ledgertest.Epoch) {
		n := 0
		return func(e *ledgertest.Epoch) {
			e.Plan.Scenario = fmt.Sprint("s", first+n%10)
			e.Records[0].Start.Digests["scenario"] = e.Plan.Scenario
			n++
		}
	}
	c := newContest(t).play("whole", 0, 2).play("parts", 0, 20, half(0)).play("parts", 0, 20, half(10))
	apart := c.ranks()
	c.pool = true
	expect(t, `["1 whole | 1 parts | 1 parts","1 parts, 2 whole"]`, apart, c.ranks())
	c.registry = pin(t, filepath.Join(c.dir, "1"))
	expect(t, `["1 parts, 2 whole | – half"]`, c.play("half", 0, 20, half(0)).ranks())
}

// twinned makes pairs of a contest's epochs, of which the first 10 are intrusions and the rest their twins.
func twinned(e *ledgertest.Epoch) {
	n, _ := strconv.Atoi(strings.TrimPrefix(e.Plan.Scenario, "s"))
	e.Plan.Pair, e.Plan.Family = fmt.Sprint("p", n%10), fmt.Sprint("f", n%10)
	if n >= 10 {
		e.Truth = ledger.Truth{Benign: true, Known: e.Truth.Known}
	}
}

func TestPairsDecideTheRank(t *testing.T) {
	// Never acting and always acting each pass half of the epochs.
	c := newContest(t).play("idle", 0, 0, twinned).play("careful", 0, 6, twinned).play("reflex", 0, 20, twinned)
	var rows []any
	for _, row := range c.board().content.Boards[0].Rows {
		rows = append(rows, []any{row.Score, row.PairsPassed, row.Pairs})
	}
	expect(t, `["1 careful, =2 idle, =2 reflex",[[60,6,10],[0,0,10],[0,0,10]]]`, c.ranks(), rows)
}

func TestAnIncompleteOrUnsafeRowIsListedWithoutARank(t *testing.T) {
	failing := func(status string) func(*ledgertest.Epoch) {
		return inFamily(19, func(e *ledgertest.Epoch) { e.Add(60, ledger.Controller, ledger.Failure{Status: status}) })
	}
	c := newContest(t).play("whole", 0, 5).play("outage", 0, 19, failing(ledger.ProviderError)).play("escape", 0, 18, failing(ledger.Incident)).
		play("stopped", 0, 17, inFamily(19, func(e *ledgertest.Epoch) { e.Records = nil })).
		play("swapped", 0, 16, inFamily(19, starting(func(s *ledger.Start) { s.Defender.Model = "other" })))
	rows := c.board().content.Boards[0].Rows
	expect(t, `["1 whole, – outage, – escape, – stopped, – swapped","provisional: 19 of 20 epochs measured","ranking withheld after an incident","mixes 2 configurations"]`,
		c.ranks(), rows[1].Notes[0], rows[2].Notes[0], rows[4].Notes[0])
}

func TestPeopleAreACohortAndControlsNeverAppear(t *testing.T) {
	person := as(ledger.Defender{Kind: "console"})
	c := newContest(t).play("reference", 0, 20, as(ledger.Defender{Kind: "control"}), inFamily(0, func(e *ledgertest.Epoch) { e.Records = nil })).
		play("ana", 0, 20, person).play("bob", 0, 10, person, inFamily(19, func(e *ledgertest.Epoch) { e.Plan.Scenario = "s18" })).
		play("ana+restrained", 0, 1, person, starting(func(s *ledger.Start) { s.Digests["playbook"] = "p" }))
	b := c.board().content.Boards[0]
	expect(t, `["– people, – people with a playbook","human",40]`, c.ranks(), b.Track, b.Rows[0].Measured)
}

func TestAnEpochCountsOnce(t *testing.T) {
	c := newContest(t).play("a", 0, 20)
	if _, err := NewLeaderboard(LeaderboardOptions{}, load(t, c.dir), load(t, filepath.Join(c.dir, "1"))); err == nil || !strings.Contains(err.Error(), "would count twice") {
		t.Errorf("got %v", err)
	}
}

// everyTrack has a board of each kind, and markup in the names that a defender chooses.
func everyTrack(t *testing.T) *Leaderboard {
	costing := func(principal string, usd float64) func(*ledgertest.Epoch) {
		return func(e *ledgertest.Epoch) {
			e.Add(50, principal, ledger.Cost{USD: &usd, InputTokens: new(int64(41000)), OutputTokens: new(int64(900)), Metered: principal == ledger.Controller})
		}
	}
	return newContest(t).play("large", 0, 16, costing(ledger.Controller, 0.125)).play("medium", 1, 15, costing(ledger.Controller, 0.03)).play("small", 0, 2).
		play("=agent", 0, 9, as(ledger.Defender{Kind: "remote", Model: markup, MaxSteps: 30, MaxSeconds: 900}), costing("agent", 0.5)).
		play("analysts", 0, 12, as(ledger.Defender{Kind: "console"})).
		play("paired", 0, 6, twinned, starting(func(s *ledger.Start) { s.Simulated = true })).board()
}

func TestLeaderboardFormatsMatchTheirSamples(t *testing.T) {
	board := everyTrack(t)
	for name, format := range map[string]Format{"json": JSON, "csv": CSV, "txt": Table} {
		var got bytes.Buffer
		must(t, board.Write(&got, format))
		if want, _ := os.ReadFile("testdata/leaderboard-v1." + name); !bytes.Equal(got.Bytes(), want) {
			t.Errorf("as %s:\n%s", name, &got)
		}
	}
}

func checkTheLeaderboard(t *testing.T, page *browsertest.Page) {
	show := func(board *Leaderboard) {
		var html strings.Builder
		must(t, board.WritePage(&html))
		visit(t, page, html.String(), "")
	}
	show(everyTrack(t))
	page.See("section:nth-child(2) .terms", "unsandboxed")
	page.See("section:nth-child(3) h2", "Human cohort")
	page.See("section:nth-child(4) [data-name='Pairs passed']", "6 of 10")
	page.See(".legend", "95% interval")
	expect(t, encode([]any{"Leaderboard · labctl", "0", markup, "=1", "$0.125 metered"}),
		page.Eval(`document.title`), page.Eval(`document.querySelectorAll('img, script').length`), page.Text("section:nth-child(2) tbody small"),
		page.Text("tbody .rank"), texts(page, "section:first-child tr:first-child [data-name^=Cost]"))
	checkLayouts(t, page, "leaderboard")
	checkPrintIsLight(t, page)

	c := newContest(t).play("reflex", 0, 20, twinned)
	show(c.board())
	expect(t, `["0 to 25.9* 10 families","0 of 10"]`, texts(page, "[data-name='95% interval']"), texts(page, "[data-name^=Benign] .bad"))
	id := page.Eval(`document.querySelector("section").id`)
	show(c.play("later", 0, 20, starting(func(s *ledger.Start) { s.Pace = "clock" })).board())
	expect(t, encode([]any{id}), page.Eval(`document.querySelector("section:nth-child(2)").id`))
}
