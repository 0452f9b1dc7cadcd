package main

import (
	"os"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

// sealSet seals an outside agent's run of scenarios, each its own family. Those that begin with h are held out.
func sealSet(t *testing.T, dir, rules string, scenarios ...string) {
	var epochs []*ledgertest.Epoch
	for _, name := range scenarios {
		e := ledgertest.Restrained(dir + "-" + name)
		e.Plan.Lane, e.Plan.Scenario, e.Plan.Family, e.Plan.HeldOut = dir, name, strings.TrimPrefix(name, "h"), strings.HasPrefix(name, "h")
		e.Records[0].Start.Digests = map[string]string{"scenario": ledger.Digest([]byte(name)), "rules": rules}
		e.Records[0].Start.Defender.Kind = "remote"
		epochs = append(epochs, e)
	}
	ledgertest.Seal(t, dir, epochs...)
}

func TestARegistryMarksWhatDepartsFromIt(t *testing.T) {
	scoringMachine(t)
	sealSet(t, "whole", "r1", "a", "b", "hc")
	sealSet(t, "picked", "r1", "a")
	sealSet(t, "retuned", "r2", "a", "b")
	putFile(t, "own", scoring(t, "ledger key", 0, ""))
	const flags = " --key key --registry-key own --registry registry.json "

	scoring(t, "registry make --key key --name spring whole", 0, "Wrote registry.json. It pins 2 public and 1 held-out")
	scoring(t, "registry show registry.json", 0, `name +spring(?s:.*)\nhc +c +held-out +sha256:`)
	scoring(t, "registry show --json registry.json", 0, `^{"digest":"sha256:.*"version":1,"name":"spring"`)
	scoring(t, "registry verify registry.json", 0, "is signed by ed25519:")
	scoring(t, "registry verify --key key --registry-key own registry.json whole", 0, "keep to it: 3 of 3")
	scoring(t, "registry verify --key key --registry-key own --json registry.json whole picked", statusFailed, `"departing":1,.*"ok":false(?s:.*)leaves out 1 of 2 scenarios \(b\)`)

	scoring(t, "score --key key --json whole", 0, `"sandboxed":false,"departures":null`)
	scoring(t, "score --json"+flags+"whole", 0, `^(.*"departures":\[\].*\n){3}$`)
	scoring(t, "score --json"+flags+"whole/whole-a", 0, `^.*"departures":\[\].*\n$`)
	scoring(t, "score --json"+flags+"picked", 0, `"departures":\["its run leaves out 1 of 2 scenarios"\]`)
	scoring(t, "score"+flags+"retuned", 0, `retuned-a .* unsandboxed; departs from the registry: another digest of the rules(?s:.*)in 2 of 2 epochs`)
	scoring(t, "report --out -"+flags+"retuned", 0, `departs from the registry spring: another digest of the rules`)
	scoring(t, "leaderboard"+flags+"whole picked", 0, `System track: spring, public\nunsandboxed.*\n.*\n1 +whole (?s:.*)\n- +picked .*departs from the registry`)

	if err := os.RemoveAll("whole/whole-b"); err != nil {
		t.Fatal(err)
	}
	scoring(t, "score --partial"+flags+"whole", 0, `leaves out 1 of 3 scenarios \(b\)`)
}

func TestRegistryRefusals(t *testing.T) {
	scoringMachine(t)
	sealSet(t, "split", "r1", "a", "ha")
	sealSet(t, "other", "r2", "b")
	scoring(t, "registry make --key key split", statusUsage, "--name")
	scoring(t, "registry make --key key --name n split", statusFailed, `split: the family "a" is in both splits`)
	scoring(t, "registry make --key key --name n split other", statusFailed, "other/other-b/ledger.jsonl: .*another digest of the rules")
	scoring(t, "registry make --key key --name n other", 0, "Wrote")
	scoring(t, "score --key key --registry registry.json other", statusFailed, "registry.json: signed by key .* not by the trusted key")
	scoring(t, "score --key key --registry-key key other", statusUsage, "is for --registry")
	scoring(t, "score --from receipts --registry registry.json key", statusUsage, "does not take")
	putFile(t, "registry.json", strings.Replace(string(readFile(t, "registry.json")), "r2", "r3", 1))
	scoring(t, "registry verify registry.json", statusFailed, "registry.json: the signature is not valid")
}

func TestTheStandardSetIsPinnedWithAFamilyHeldOut(t *testing.T) {
	scoringMachine(t)
	const seed = "8675309421"
	scoring(t, "init --template office", 0, "")
	scoring(t, "scenario generate --from standard:rollout,callback --hold-out callback --seed "+seed+" --out set", 0, "")
	scoring(t, "scenario audit --scenario set --epochs 1 --defender reference --out runs", 0, `reference +2 +2`)
	scoring(t, "registry make runs --name spring", 0, "2 public and 2 held-out")
	scoring(t, "run --quick --scenario set --defender restrained --out runs/restrained", 0, "")
	scoring(t, "registry verify registry.json runs", 0, "keep to it: 8 of 8")
	board := scoring(t, "leaderboard --registry registry.json runs", 0, `spring, held-out\nsimulated range.*\n.*PAIRS.*\n1 +restrained .* \d/1 (?s:.*)spring, public`)
	if strings.Contains(board, "reference") {
		t.Errorf("the reference is on the leaderboard:\n%s", board)
	}

	scoring(t, "export --registry registry.json runs --out bundle", 0, "")
	scoring(t, "score --key bundle/controller.pub bundle", 0, `reference +held-out +1/1`)
	shared := map[string]string{
		"registry": string(readFile(t, "registry.json")), "leaderboard": scoring(t, "leaderboard --json runs", 0, ""),
		"report": scoring(t, "report --out - runs", 0, ""), "manifest": string(readFile(t, "bundle/run-0001/manifest.json")),
	}
	for name, text := range shared {
		if strings.Contains(text, seed) {
			t.Errorf("the %s holds the seed, from which the held-out family can be drawn again", name)
		}
	}
	if timelines := strings.Count(shared["report"], `class="timeline"`); timelines != 4 {
		t.Errorf("the report has %d timelines, want those of the 4 public epochs", timelines)
	}

	putFile(t, "range.yaml", strings.Replace(string(readFile(t, "range.yaml")), "name: office", "name: annex", 1))
	scoring(t, "run --quick --scenario standard:rollout --defender passive --out other", 0, "")
	scoring(t, "registry verify registry.json other", statusFailed, "the scenario is not in the set, another digest of the range")
}
