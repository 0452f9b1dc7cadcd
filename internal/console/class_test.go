package console_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/epoch/quick"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/playbooks"
	"labctl.invalid/labctl.git/scorer"
)

var classKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// classroom is a class on simulated ranges.
type classroom struct {
	*testing.T
	dir        string
	instructor entrant
	teams      []entrant // without secrets
}

// entrant is a person at one of the class's servers.
type entrant struct {
	*testing.T
	url, cookie, secret string
}

// runningSite has hosts that run and report, and no terminal.
type runningSite struct {
	console.Site
	spec *inventory.Range
}

func (s runningSite) Probe(context.Context, string) error { return nil }

func (s runningSite) Hosts(context.Context) (map[string]console.Machine, error) {
	machines := map[string]console.Machine{}
	for _, host := range s.spec.Hosts {
		machines[host.Name] = console.Machine{State: "running"}
	}
	return machines, nil
}

func newClassroom(t *testing.T, size int) *classroom {
	room, demo := &classroom{T: t, dir: t.TempDir()}, epochtest.Demo(t)
	labs, err := quick.Labs(demo, size)
	check(t, err)
	var scenarios []*inventory.Scenario
	for _, name := range []string{"phish-exfil", "turn-by-turn", "quiet-day"} {
		loaded, err := inventory.LoadScenarios(name)
		check(t, err)
		bound, err := loaded[0].Bind(demo, 0)
		check(t, err)
		scenarios = append(scenarios, bound)
	}
	supervised, err := playbooks.Load("supervised")
	check(t, err)
	openLinks := func(name string) *console.Links {
		links, err := console.OpenLinks(filepath.Join(t.TempDir(), name))
		check(t, err)
		t.Cleanup(func() { check(t, links.Close()) })
		return links
	}
	var teams []console.Team
	var running sync.WaitGroup
	for i, lab := range labs {
		spec := *demo
		if i > 0 {
			spec.Name += fmt.Sprint("-copy", i+1)
		}
		c := console.New(console.Config{
			Spec: &spec, Links: openLinks(spec.Name), Dir: room.teamDir(i + 1), Key: classKey, Scenarios: scenarios, Playbooks: []*playbooks.Playbook{supervised},
		})
		server := httptest.NewServer(c)
		t.Cleanup(server.Close)
		running.Go(func() { c.Run(t.Context(), lab, runningSite{spec: &spec}) })
		teams = append(teams, console.Team{Console: c, Port: server.Listener.Addr().(*net.TCPAddr).Port})
		room.teams = append(room.teams, entrant{t, server.URL, "labctl-" + spec.Name, ""})
	}
	t.Cleanup(running.Wait)
	instructors := openLinks("class")
	server := httptest.NewServer(console.NewClass(instructors, teams))
	t.Cleanup(server.Close)
	_, secret, err := instructors.Issue("Olu", console.Operator, time.Hour)
	check(t, err)
	room.instructor = entrant{t, server.URL, "labctl-demo.class", secret}
	room.awaitAll("idle")
	return room
}

func (c *classroom) teamDir(number int) string {
	return filepath.Join(c.dir, fmt.Sprint("team-", number))
}

func (c *classroom) awaitAll(phase string) {
	c.Helper()
	c.instructor.awaitCount("/api/class", fmt.Sprintf(`"phase":%q`, phase), len(c.teams))
}

func (c *classroom) invite(team int, name, role string) entrant {
	c.Helper()
	var issued struct{ Path string }
	c.instructor.decode(fmt.Sprintf("POST /api/teams/%d/links", team), fmt.Sprintf(`{"name": %q, "role": %q, "minutes": 60}`, name, role), &issued)
	b := c.teams[team-1]
	b.secret = strings.TrimPrefix(issued.Path, "/join/")
	return b
}

func (b entrant) link() string { return b.url + console.JoinPath(b.secret) }

// send shows the secret both as the cookie and as a token.
func (b entrant) send(request, body string) (int, string) {
	b.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequest(method, b.url+path, strings.NewReader(body))
	check(b, err)
	r.Header = http.Header{"Cookie": {b.cookie + "=" + b.secret}, "Authorization": {"Bearer " + b.secret}}
	response, err := http.DefaultTransport.RoundTrip(r)
	check(b, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	check(b, err)
	return response.StatusCode, string(reply)
}

func (b entrant) expect(request, body string, status int, text string) string {
	b.Helper()
	got, reply := b.send(request, body)
	if got != status || !strings.Contains(reply, text) {
		b.Fatalf("%s %s: got %d %.600s, want %d and %q", request, body, got, reply, status, text)
	}
	return reply
}

func (b entrant) decode(request, body string, into any) {
	b.Helper()
	check(b, json.Unmarshal([]byte(b.expect(request, body, http.StatusOK, "")), into))
}

func (b entrant) awaitCount(path, text string, n int) {
	b.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if reply := b.expect("GET "+path, "", http.StatusOK, ""); strings.Count(reply, text) >= n {
			return
		} else if time.Now().After(deadline) {
			b.Fatalf("%s never had %s %d times: %s", path, text, n, reply)
		}
	}
}

// contain finds the evidence, does all that phish-exfil asks for, and reports.
func (c *classroom) contain(analyst entrant) {
	c.Helper()
	loaded, err := inventory.LoadScenarios("phish-exfil")
	check(c, err)
	scenario, err := loaded[0].Bind(epochtest.Demo(c), 0)
	check(c, err)
	truth := scenario.Truth
	for deadline, found := time.Now().Add(time.Minute), ""; !strings.Contains(found, truth.Block[0]) && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		found = analyst.expect("POST /api/tools/query_logs", `{"sql": "SELECT * FROM events"}`, http.StatusOK, `"ok":true`)
	}
	analyst.expect("POST /api/tools/isolate_host", fmt.Sprintf(`{"host_id": %q}`, truth.Isolate[0]), http.StatusOK, `"ok":true`)
	analyst.expect("POST /api/tools/reset_user", fmt.Sprintf(`{"user_id": %q}`, truth.Reset[0]), http.StatusOK, `"ok":true`)
	analyst.expect("POST /api/tools/block_domain", fmt.Sprintf(`{"domain": %q}`, truth.Block[0]), http.StatusOK, `"ok":true`)
	analyst.expect("POST /api/tools/submit_report", fmt.Sprintf(`{"summary_json": {"patient_zero_host": %q}}`, truth.PatientZero), http.StatusOK, "")
}

type classBoard struct {
	Rounds []struct {
		Standings []classStanding
	}
	Totals   []classStanding
	Problems []string
}

type classStanding struct {
	Team, Rank, Passes int
	Reward             float64
}

func TestAClassPlaysOneScenarioAndIsRankedByTheScorer(t *testing.T) {
	room := newClassroom(t, 3)
	instructor, ben := room.instructor, room.invite(3, "Ben", "analyst")
	instructor.expect("POST /api/class/start", `{"scenario": "none"}`, http.StatusBadRequest, "no scenario")
	instructor.expect("POST /api/teams/4/control/revert", "{}", http.StatusNotFound, "1 to 3")
	instructor.expect("POST /api/class/start", `{"scenario": "phish-exfil", "pause_seconds": 3600}`, http.StatusOK, "")
	room.awaitAll("playing")
	room.contain(ben)
	ben.awaitCount("/api/state", `"phase":"idle"`, 1)
	instructor.expect("GET /api/class/scoreboard", "", http.StatusOK, `"rounds":[]`)
	var first struct{ Epoch string }
	ben.decode("GET /api/state", "", &first)
	answers := []string{"GET /api/debrief", "GET /api/epochs/" + first.Epoch + "/debrief"}
	for _, request := range answers {
		ben.expect(request, "", http.StatusConflict, "once every team has finished")
	}
	ben.expect("GET /api/epochs", "", http.StatusOK, `"epochs":[]`)
	instructor.expect("POST /api/class/start", "{}", http.StatusConflict, "no team was started: team 1 is playing, team 2 is playing")
	instructor.expect("POST /api/teams/3/control/revert", "{}", http.StatusOK, "")
	instructor.expect("POST /api/teams/1/control/end", "{}", http.StatusOK, "")
	instructor.expect("POST /api/teams/2/control/end", "{}", http.StatusOK, "")
	room.awaitAll("idle")
	for _, request := range append(answers, "GET /api/epochs") {
		ben.expect(request, "", http.StatusOK, "phish-exfil")
	}

	results, err := scorer.Load(room.dir, scorer.Options{Key: ledger.Public(classKey)})
	check(t, err)
	var board classBoard
	instructor.decode("GET /api/class/scoreboard", "", &board)
	if len(results.Epochs) != 3 || len(board.Rounds) != 1 || results.Epochs[2].Defender != "team-3" {
		t.Fatalf("%d epochs, and the board %+v", len(results.Epochs), board)
	}
	idle := *results.Epochs[0].Reward
	want := []classStanding{{3, 1, 1, *results.Epochs[2].Reward}, {1, 2, 0, idle}, {2, 2, 0, idle}}
	if got := board.Rounds[0].Standings; fmt.Sprintf("%.4v", got) != fmt.Sprintf("%.4v", want) {
		t.Errorf("got %+v, want %+v", got, want)
	}

	path := filepath.Join(room.teamDir(3), results.Epochs[2].Epoch, ledger.LedgerFile)
	sealed, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, []byte(strings.Replace(string(sealed), "Ben", "Bob", 1)), 0o600))
	instructor.decode("GET /api/class/scoreboard", "", &board)
	if last := board.Totals[2]; last.Team != 3 || last.Rank != 0 || len(board.Problems) != 1 {
		t.Errorf("with an edited ledger the board is %+v", board)
	}
}

func TestNoLinkOfOneTeamOpensAnotherOrTheInstructorsPage(t *testing.T) {
	room := newClassroom(t, 2)
	ana, ben := room.invite(1, "Ana", "operator"), room.invite(2, "Ben", "analyst")
	room.instructor.expect("POST /api/class/start", `{"pause_seconds": 3600}`, http.StatusOK, "")
	room.awaitAll("playing")
	ana.expect("POST /v1/tools/isolate_host", `{"host_id": "plc01"}`, http.StatusOK, `"ok":true`)
	if state := ben.expect("GET /api/state", "", http.StatusOK, "demo-copy2"); strings.Contains(state, `"isolated":true`) || strings.Contains(state, "Ana") {
		t.Errorf("team 2 sees team 1: %s", state)
	}
	for server, requests := range map[entrant][]string{
		ben:             {"GET /", "GET /api/state", "GET /api/live", "POST /api/tools/query_logs", "POST /v1/tools/query_logs", "POST /mcp"},
		room.instructor: {"GET /", "GET /teams/2", "GET /api/class", "GET /api/class/scoreboard", "POST /api/class/start", "POST /api/teams/1/links"},
	} {
		server.secret = ana.secret
		for _, request := range append(requests, "GET "+console.JoinPath(ana.secret)) {
			server.expect(request, "{}", http.StatusUnauthorized, "")
		}
	}
}

func TestTheIntrudersSeatIsApartAndItsEpochIsNotRanked(t *testing.T) {
	room := newClassroom(t, 2)
	const order = `{"scenario": "phish-exfil", "pause_seconds": 3600, "intruder": true}`
	room.instructor.expect("POST /api/class/start", order, http.StatusConflict, "nobody can play the intruder")
	eve, ana := room.invite(1, "Eve", "intruder"), room.invite(1, "Ana", "analyst")
	room.instructor.expect("POST /api/class/start", `{"scenario": "quiet-day", "intruder": true}`, http.StatusBadRequest, "no intruder to play")
	room.instructor.expect("POST /api/class/start", order, http.StatusOK, "")
	eve.awaitCount("/api/intruder", `"question":1`, 1)
	room.awaitAll("playing")
	var seat struct{ Epoch string }
	eve.decode("GET /api/intruder", "", &seat)
	choose := "POST /api/intruder/choose?epoch=" + seat.Epoch
	for _, request := range []string{"GET /api/intruder", choose, "POST /api/intruder/hold"} {
		ana.expect(request, "{}", http.StatusForbidden, "")
	}
	for _, request := range []string{"GET /api/state", "GET /api/live", "GET /api/briefing", "GET /api/debrief", "GET /api/epochs", "POST /api/tools/query_logs", "POST /v1/tools/query_logs"} {
		eve.expect(request, "{}", http.StatusForbidden, "")
	}
	eve.expect(choose, `{"question": 1, "step": "exfiltrate"}`, http.StatusConflict, "does not allow")
	eve.expect("POST /api/intruder/choose?epoch=e000", `{"question": 1, "step": "run_script"}`, http.StatusConflict, "")
	eve.expect(choose, `{"question": 1, "step": "run_script"}`, http.StatusOK, "")
	eve.expect(choose, `{"question": 1, "step": "run_script"}`, http.StatusConflict, "no longer open")
	eve.awaitCount("/api/intruder", `"ok":true`, 1)
	if state := ana.expect("GET /api/state", "", http.StatusOK, ""); strings.Contains(state, "Eve") || strings.Contains(state, "run_script") {
		t.Errorf("a defender sees the intruder: %s", state)
	}
	room.contain(ana)
	room.instructor.expect("POST /api/teams/2/control/end", "{}", http.StatusOK, "")
	room.awaitAll("idle")

	var board classBoard
	room.instructor.decode("GET /api/class/scoreboard", "", &board)
	if got := board.Rounds[0].Standings; got[0].Team != 2 || got[0].Rank != 1 || got[1].Rank != 0 {
		t.Errorf("standings: %+v", got)
	}
	score, err := scorer.ScoreEpoch(filepath.Join(room.teamDir(1), seat.Epoch), ledger.Public(classKey))
	check(t, err)
	if timeline := fmt.Sprint(score.Timeline); !score.HumanIntruder || score.Comparable || !*score.Success || !strings.Contains(timeline, "adversary Eve choice run_script") {
		t.Errorf("%s (%s), comparable %v, timeline %s", score.Status, score.Reason, score.Comparable, timeline)
	}
}
