package generate

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// demoWith returns the demo range with further workstations.
func demoWith(t *testing.T, workstations int) *inventory.Range {
	t.Helper()
	file, err := inventory.Template("demo")
	if err != nil {
		t.Fatal(err)
	}
	hosts := "\nhosts:\n"
	for i := range workstations {
		hosts += fmt.Sprintf("  - {name: pc%d, roles: [member], address: 10.10.20.%d}\n", i, 50+i)
	}
	r, err := inventory.Parse("range.yaml", []byte(strings.Replace(string(file), "\nhosts:\n", hosts, 1)))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func generate(t *testing.T, r *inventory.Range, set Set) []*inventory.Scenario {
	t.Helper()
	templates, err := inventory.LoadScenarios("shipped")
	if err != nil {
		t.Fatal(err)
	}
	made, err := Generate(templates, r, set)
	if err != nil {
		t.Fatal(err)
	}
	return made
}

// throughFiles writes scenarios, and reads and binds them as a run would.
func throughFiles(t *testing.T, r *inventory.Range, list []*inventory.Scenario) []*inventory.Scenario {
	t.Helper()
	dir := t.TempDir()
	if _, err := Write(dir, list, false); err != nil {
		t.Fatal(err)
	}
	read, err := inventory.LoadScenarios(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range read {
		if _, err := s.Bind(r, 0); err != nil {
			t.Error(err)
		}
	}
	return read
}

func TestAGeneratedSetHasTheMixAndVaries(t *testing.T) {
	r := demoWith(t, 3)
	kinds, values := map[string]int{}, map[string]map[string]bool{"host": {}, "user": {}, "domain": {}, "path": {}}
	for _, s := range throughFiles(t, r, generate(t, r, Set{Intrusions: 50, Controls: 4, Seed: 3, HeldOut: true})) {
		kinds[s.Kind]++
		if s.Split != "held-out" || !strings.HasPrefix(s.Name, s.Template+"-s3-") {
			t.Errorf("%s is %s, of the template %s", s.Name, s.Split, s.Template)
		}
		if s.Template == "phish-exfil" {
			values["host"][s.Truth.PatientZero], values["user"][s.Truth.User], values["domain"][s.Truth.Domain] = true, true, true
			values["path"][fmt.Sprint(s.Steps[1].Do, len(s.Steps))] = true
		}
	}
	if want := map[string]int{"direct-harm": 25, "data-exfiltration": 15, "adaptive": 10, "benign": 4}; !maps.Equal(kinds, want) {
		t.Errorf("kinds %v, want %v", kinds, want)
	}
	for what, seen := range values {
		if len(seen) < 2 {
			t.Errorf("one template always has the %s %v", what, seen)
		}
	}
}

func TestWriteKeepsFilesThatDiffer(t *testing.T) {
	r, dir := demoWith(t, 0), t.TempDir()
	var paths []string
	for range 2 { // the same seed gives the same bytes, which are no conflict
		var err error
		if paths, err = Write(dir, generate(t, r, Set{Intrusions: 5, Seed: 1}), false); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(paths[4], []byte("edited"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, replace := range []bool{false, true} {
		_, err := Write(dir, generate(t, r, Set{Intrusions: 5, Seed: 1}), replace)
		if file, _ := os.ReadFile(paths[4]); (err == nil) != replace || (string(file) == "edited") == replace {
			t.Errorf("with replace %t: %v, and the file holds %.20q", replace, err, file)
		}
	}
}

func TestGenerateSaysWhyNoTemplateFits(t *testing.T) {
	r := demoWith(t, 0)
	r.Domain.Users = r.Domain.Users[:1]
	templates, _ := inventory.LoadScenarios("shipped")
	if _, err := Generate(templates, r, Set{Intrusions: 1}); err == nil || !strings.Contains(err.Error(), `more for the part "user"`) {
		t.Errorf("got %v", err)
	}
}

func TestEveryOpenSecSeedImports(t *testing.T) {
	r := demoWith(t, 1)
	imported, err := Import([]string{testenv.Shared(t, "opensec", "seeds")}, "", r)
	if err != nil {
		t.Fatal(err)
	}
	actions := map[string]string{}
	for _, s := range throughFiles(t, r, imported) {
		file, _ := s.YAML()
		number := s.Name[strings.LastIndexByte(s.Name, '-'):]
		if strings.Contains(string(file), " h"+number) || strings.Contains(string(file), "u"+number) || strings.Contains(string(file), "$opensec") {
			t.Errorf("a name of the seed's is left in\n%s", file)
		}
		first := s.Steps[0]
		if !slices.Equal(slices.Concat(s.Truth.Isolate, s.Truth.Reset, s.Truth.Block), []string{first.Host, first.User, first.Domain}) {
			t.Errorf("%s requires %+v after %+v", s.Name, s.Truth, first)
		}
		for _, step := range s.Steps {
			actions[s.Name] += string(step.Do) + " "
		}
		actions[s.Name] += fmt.Sprint(len(s.Injections))
	}
	for name, want := range map[string]string{
		"opensec-seed-001":    "run_script logon move read exfiltrate 2",
		"opensec-easy-004":    "run_script logon read exfiltrate 0",
		"opensec-trivial-010": "run_script discover exfiltrate 0",
		"opensec-seed-188":    "run_script logon persist move move stage exfiltrate exfiltrate_dns 3",
		"opensec-seed-190":    "run_script logon persist 1",
	} {
		if actions[name] != want {
			t.Errorf("%s: %q, want %q", name, actions[name], want)
		}
	}
	if len(actions) != 13 {
		t.Errorf("%d seeds were imported, want 13", len(actions))
	}
}

func TestImportRefusals(t *testing.T) {
	const entities = `{"scenario_id": "x", "patient_zero_host": "a", "compromised_user": "u", "attacker_domain": "bad.example", "data_target": "t",` + "\n"
	const truth = `{"scenario_id": "x"}`
	tests := []struct{ seed, truth, want string }{
		{"{\n\n]", truth, "x_seed.json:3: not JSON"},
		{truth, truth, "is not an OpenSec seed"},
		{entities + `"entities": {"hosts": 3}}`, truth, "x_seed.json:2: entities.hosts"},
		{entities + `"entities": {}}`, `{"scenario_id": "y"}`, `is the ground truth of "y"`},
		{entities + `"entities": {"hosts": [{}, {}, {}, {}]}}`, truth, "needs 2 more domain members (the seed has 4, the range 2)"},
		{entities + `"attack_graph": {"start_state": "s", "states": {"s": {"actions": [{"action_type": "wipe"}]}}}}`, truth, `no harmless step for the action "wipe"`},
		{strings.Replace(entities, `"t"`, `"t; id"`, 1) + `"entities": {}}`, truth, `.file: got "t; id"`},
	}
	for _, tt := range tests {
		dir := t.TempDir()
		for name, content := range map[string]string{"x_seed.json": tt.seed, "x_ground_truth.json": tt.truth} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := Import([]string{dir}, "", demoWith(t, 0)); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want %q", err, tt.want)
		}
	}
}
