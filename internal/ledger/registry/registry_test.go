package registry_test

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/ledger/registry"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

const stored = "testdata/v1.json"

var trusted = ledger.Public(ledgertest.Key)

func start(name, family string, heldOut bool) *ledger.Start {
	digests := map[string]string{"scenario": ledger.Digest([]byte(name))}
	for _, part := range []string{"range", "rules", "images", "labctl", "playbook"} {
		digests[part] = ledger.Digest([]byte(part))
	}
	return &ledger.Start{Plan: ledger.Plan{Scenario: name, Family: family, Pair: family + "-1", HeldOut: heldOut}, Digests: digests}
}

func sign(starts ...*ledger.Start) ([]byte, error) {
	set, _ := registry.New("sample")
	for _, s := range starts {
		if err := set.Add(s); err != nil {
			return nil, err
		}
	}
	return set.Sign(ledgertest.Key)
}

func read(t *testing.T, data []byte) (*registry.Registry, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "registry.json")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return registry.Read(path, trusted)
}

func sample(t *testing.T) (*registry.Registry, []byte) {
	t.Helper()
	data, _ := os.ReadFile(stored)
	set, err := read(t, data)
	if err != nil {
		t.Fatal(err)
	}
	return set, data
}

func TestTheStoredRegistryIsMadeAgainInAnyOrder(t *testing.T) {
	got, err := sign(start("c", "insider", true), start("b", "backup", false), start("a", "backup", false), start("b", "backup", false))
	if _, want := sample(t); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestOtherLineEndsKeepTheSignature(t *testing.T) {
	want, data := sample(t)
	if got, err := read(t, append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))...)); err != nil || got.Digest != want.Digest {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestEveryChangeOfALetterOrDigitIsRefused(t *testing.T) {
	_, data := sample(t)
	for i, c := range data {
		if c >= '0' && c <= '9' || c >= 'a' && c <= 'z' {
			changed := bytes.Clone(data)
			changed[i] ^= 1
			if _, err := read(t, changed); err == nil {
				t.Errorf("byte %d was changed unseen", i)
			}
		}
	}
}

func TestReadSaysWhatIsWrong(t *testing.T) {
	signed := func(key ed25519.PrivateKey, content string) string {
		return fmt.Sprintf(`{"registry":%s,"key":%q,"signature":%q}`, content, ledger.Fingerprint(ledger.Public(key)), ledger.SignRegistry(key, []byte(content)))
	}
	const member = `{"name":%q,"family":"f","split":%q,"digests":{"scenario":"x"}}`
	set := func(a, b, split string) string {
		return signed(ledgertest.Key, fmt.Sprintf(`{"version":1,"name":"n","scenarios":[`+member+","+member+"]}", a, "public", b, split))
	}
	for want, content := range map[string]string{
		"line 1: not a registry":        "",
		"line 2: not a registry":        "{\n]",
		"'labctl registry make' writes": `{"manifest":{}}`,
		"not by the trusted key":        signed(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), `{}`),
		"format version 2 is newer":     signed(ledgertest.Key, `{"version":2,"scenarios":7}`),
		`family "f" is in both splits`:  set("a", "b", "held-out"),
		`scenarios[1].split: got "own"`: set("a", "b", "own"),
		`"a" is listed twice`:           set("a", "a", "public"),
	} {
		if _, err := read(t, []byte(content)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "registry.json: ") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEpochsThatContradictEachOtherMakeNoRegistry(t *testing.T) {
	otherRules := start("b", "g", false)
	otherRules.Digests["rules"] = "other"
	for want, second := range map[string]*ledger.Start{
		`the family "f" is in both splits: "a" is public and "b" is held-out`: start("b", "f", true),
		"played as held-out, pinned as public":                                start("a", "f", true),
		"another digest of the rules":                                         otherRules,
		"no digest of its scenario":                                           {},
	} {
		if _, err := sign(start("a", "f", false), second); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDepartures(t *testing.T) {
	set, _ := sample(t)
	for want, change := range map[string]func(*ledger.Start){
		"":                                     func(s *ledger.Start) { s.Digests["playbook"], s.Digests["labctl"], s.Lane = "x", "y", "z" },
		"another digest of the scenario":       func(s *ledger.Start) { s.Digests["scenario"] = "x" },
		"another digest of the step own":       func(s *ledger.Start) { s.Digests["step own"] = "x" },
		"another digest of the rules":          func(s *ledger.Start) { s.Digests["rules"] = "x" },
		"another digest of the images":         func(s *ledger.Start) { delete(s.Digests, "images") },
		"another digest of the range":          func(s *ledger.Start) { s.Digests["range"] = "x" },
		"the scenario is not in the set":       func(s *ledger.Start) { s.Task = "question" },
		"played as held-out, pinned as public": func(s *ledger.Start) { s.HeldOut = true },
		"another family or pair":               func(s *ledger.Start) { s.Pair = "" },
		"played on a simulated range":          func(s *ledger.Start) { s.Simulated = true },
	} {
		epoch := start("a", "backup", false)
		change(epoch)
		if got := strings.Join(set.Departures(epoch), "; "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestASplitMayBePlayedAloneButNotInPart(t *testing.T) {
	set, _ := sample(t)
	a, b, c := ledger.Plan{Scenario: "a"}, ledger.Plan{Scenario: "b"}, ledger.Plan{Scenario: "c", HeldOut: true}
	for want, plans := range map[string][]ledger.Plan{"[] 2": {a, b}, "[] 1": {c}, "[b] 2": {a, a}, "[a] 3": {b, c}} {
		if missing, of := set.LeftOut(plans); fmt.Sprint(missing, of) != want {
			t.Errorf("got %v of %d, want %s", missing, of, want)
		}
	}
}
