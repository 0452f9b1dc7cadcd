package inventory

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAStepsAccountAndValue(t *testing.T) {
	file, _ := Template("demo")
	demo, err := Parse("range.yaml", file)
	if err != nil {
		t.Fatal(err)
	}
	bind := func(step string) (ScenarioStep, error) {
		path := filepath.Join(t.TempDir(), "s.yaml")
		text := "{version: 1, name: s, kind: benign, cast: {operator: user}, noise: [{do: logon, host: eng01, user: engineer1}, " + step + "]}"
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		all, err := LoadScenarios(path)
		if err != nil {
			return ScenarioStep{}, err
		}
		bound, err := all[0].Bind(demo, 0)
		if err != nil {
			return ScenarioStep{}, err
		}
		return bound.Noise[1], nil
	}
	for text, want := range map[string]ScenarioStep{
		"{do: join_group, account: $operator}":     {Account: "operator1"},
		"{do: fail_logon, account: Clerk2}":        {Account: "clerk2"},
		"{do: set_plc, host: plc01}":               {},
		"{do: adjust_plc, host: plc01, value: 62}": {Value: 62},
	} {
		if got, err := bind(text); err != nil || got.Account != want.Account || got.Value != want.Value {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"{do: join_group}":                       "needs an account",
		"{do: join_group, account: nobody}":      "the range has no user",
		"{do: join_group, account: 'a;b'}":       "noise[1].account",
		"{do: work, account: clerk1}":            "takes no account",
		"{do: work, value: 5}":                   "takes no value",
		"{do: set_plc, host: plc01, value: 0}":   "want 1 to 100",
		"{do: set_plc, host: plc01, value: 101}": "want 1 to 100",
	} {
		if _, err := bind(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
