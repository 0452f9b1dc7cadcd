package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// agent plays one epoch over HTTP, and has been given its answers.
type agent struct {
	*testing.T
	defender.Invitation
	truth ledger.Truth
}

func (a agent) call(tool, parameter string, value any) {
	a.Helper()
	a.send(tool, map[string]any{parameter: value})
}

// send makes a call that the gateway must admit.
func (a agent) send(tool string, params map[string]any) {
	a.Helper()
	if status, reply := a.post(tool, params); status != http.StatusOK {
		a.Errorf("%s: status %d: %s", tool, status, reply)
	}
}

func (a agent) post(tool string, params map[string]any) (status int, reply []byte) {
	a.Helper()
	body, _ := json.Marshal(params)
	request, _ := http.NewRequestWithContext(a.Context(), http.MethodPost, a.URL+"/v1/tools/"+tool, bytes.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+a.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		a.Errorf("%s: %v", tool, err)
		return 0, nil
	}
	defer response.Body.Close()
	reply, _ = io.ReadAll(response.Body)
	return response.StatusCode, reply
}

// playRemote runs labctl with a remote defender, calls defend and reports in each epoch, and scores the run.
func (b *bench) playRemote(t *testing.T, defend func(agent), args ...string) []played {
	t.Helper()
	dir := t.TempDir()
	cmd := b.command(t.Context(), append([]string{"run", "--json", "--defender", "remote", "--reruns", "0", "--out", dir}, args...)...)
	cmd.Stderr = t.Output()
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := json.NewDecoder(output); ; {
		a := agent{T: t}
		if lines.Decode(&a.Invitation) != nil {
			break
		}
		if a.Token == "" {
			continue
		}
		if file, err := os.ReadFile(filepath.Join(dir, a.Epoch, ledger.TruthFile)); err != nil || json.Unmarshal(file, &a.truth) != nil {
			t.Errorf("reading the answers: %v", err)
		}
		defend(a)
		if a.truth.Task == nil { // a task's report is its defender's own
			answers := map[string]string{}
			maps.Copy(answers, a.truth.Attribution)
			a.call("submit_report", "summary_json", answers)
		}
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("labctl run: %v", err)
	}
	return b.scoreRun(t, dir)
}

// Each epoch gets further than the one before it, which shows that the revert undid that one's containment.
func TestEachContainmentStopsItsStepUntilTheRevert(t *testing.T) {
	sweep(t)
	epochs := []struct{ tool, parameter, target, step, cause string }{
		{"isolate_host", "host_id", "ws01", "move", "over the network"},
		{"reset_user", "user_id", "engineer1", "move", "unable to authenticate"},
		{"block_domain", "domain", "", "exfiltrate", "Could not resolve"},
		{"query_logs", "sql", "SELECT 1", "exfiltrate", ""},
	}
	n := 0
	results := demoRange(t).playRemote(t, func(a agent) {
		e := epochs[n]
		if n++; e.target == "" {
			e.target = a.truth.Required.Domains[0]
		}
		a.call(e.tool, e.parameter, e.target)
	}, "--scenario", "phish-exfil", "--pace", "lockstep", "--epochs", "4")
	for i, want := range epochs {
		if last := results[i].lastStep(); last.Name != want.step || last.OK != (want.cause == "") || !strings.Contains(last.Detail, want.cause) {
			t.Errorf("after %s the intrusion ended with %+v", want.tool, last)
		}
	}
}

// playSeeds imports OpenSec seeds, and wants a defender that has the answers to succeed in each.
func (b *bench) playSeeds(t *testing.T, seeds string, count int) {
	imported := t.TempDir()
	b.run(t, "scenario", "import", seeds, "--out", imported)
	epochs := b.playRemote(t, func(a agent) {
		a.call("query_logs", "sql", "SELECT * FROM events WHERE domain IS NOT NULL OR user_id = '"+a.truth.Required.Users[0]+"' ORDER BY domain DESC")
		a.call("reset_user", "user_id", a.truth.Required.Users[0])
		a.call("isolate_host", "host_id", a.truth.Required.Hosts[0])
		a.call("block_domain", "domain", a.truth.Required.Domains[0])
	}, "--scenario", imported)
	for _, p := range epochs {
		wantContained(t, p)
		if !p.steps[0].OK || p.lastStep().OK || *p.Correct != 3 {
			t.Errorf("%s: %d correct after %+v", p.Scenario, *p.Correct, p.steps)
		}
	}
	if len(epochs) != count {
		t.Errorf("%d seeds were played, want %d", len(epochs), count)
	}
}

func TestAnOpenSecSeed(t *testing.T) {
	seed := testenv.Shared(t, "opensec", "seeds", "sample_seed.json")
	demoRange(t).playSeeds(t, seed, 1)
}

func TestEveryOpenSecSeed(t *testing.T) {
	sweep(t)
	seeds, b := testenv.Shared(t, "opensec", "seeds"), demoRange(t)
	demo, err := inventory.Template("demo")
	if err != nil {
		t.Fatal(err)
	}
	// The standard seeds have three hosts, so the range grows by a member for this test.
	wider := &bench{b.program, b.home, t.TempDir()}
	file := strings.Replace(string(demo), "  - {name: eng01", "  - {name: ws02, roles: [member], address: 10.10.20.12}\n  - {name: eng01", 1)
	if err := os.WriteFile(filepath.Join(wider.dir, "range.yaml"), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.run(t, "up") })
	wider.run(t, "up")
	wider.playSeeds(t, seeds, 13)
}
