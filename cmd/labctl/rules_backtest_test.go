package main

import (
	"crypto/ed25519"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func TestRulesMatchReadsExportsAndRespectsTheLogSource(t *testing.T) {
	t.Chdir(testenv.Shared(t, "faults"))
	scoring(t, "rules match rules/host-application.yml events/host-application.json", 0, "^event 1: matches Trial\n$")
	scoring(t, "rules match rules/service.yml events/service-winlogbeat.json", 0, "^event 1: matches Kiln")
	scoring(t, "rules match rules/service.yml events/service-wazuh.json", 0, "^event 1: matches Kiln")
	scoring(t, "rules match rules/raw-disk.yml events/image-load.json", 0, "^event 1: no match\nwarning: .*no event is of its log source, windows/raw_access_thread")
}

func TestBacktestOnFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	const start = `{"Channel":"Microsoft-Windows-Sysmon/Operational","EventID":1,"UtcTime":"2026-01-05 10:00:00.000","Image":"C:\\kiln.exe"}` + "\n"
	const rule = "\ntags: [attack.t1059]\ndetection: {s: {Image|endswith: kiln.exe}, condition: s}\nlogsource: {product: windows, category: "
	for name, text := range map[string]string{
		"start.yml": "title: \"Start\\e[2J\"\nid: 3f1c8f4e-7c53-4d0e-9d57-0b1f4a6f2a11" + rule + "process_creation}", "load.yml": "title: Load" + rule + "image_load}",
		"bad.yml":      "title: Bad\nlogsource: {product: linux}\ndetection: {s: {A|nope: 1}, condition: s}",
		"logs/a.jsonl": start + start, "logs/more/b.log": "[" + start + "]", "logs/empty.json": "[]", "logs/README.md": "Notes", "logs/.DS_Store": "\x00",
		"mixed/a.json": start, "mixed/b.csv": "EventID,Image\n", "other.json": `{"name":"a package"}`,
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		putFile(t, name, text)
	}
	scoring(t, "rules backtest --json --events logs start.yml load.yml", 0, `^{.*"first":\[{"file":"logs/a.jsonl","event":1,"time":"2026-01-05T10:00:00Z"}.*`+
		`"hits":3,"id":"3f1c8f4e-[^"]*",.*"path":"start.yml".*}\n{.*"hits":0,.*"path":"load.yml","reason":"line 4: no event is of its log source, windows/image_load".*}\n$`)
	scoring(t, "rules backtest --events logs --layer layer.json start.yml load.yml", 0,
		`3 +logs/a.jsonl, event 1 +Start \[2J\n\n.*\nload.yml: line 4: no event .*\n\nevents: 3; files: 3; rules: 2, with hits: 1, that could have none: 1\n$`)
	if layer := string(readFile(t, "layer.json")); !strings.Contains(layer, "T1059") || strings.Contains(layer, "Load") {
		t.Errorf("the layer is %s", layer)
	}
	scoring(t, "rules backtest --events logs start.yml bad.yml", statusFailed, `bad.yml: line 3: .*unknown modifier(?s:.*)1 of 2 rules are invalid`)
	scoring(t, "rules backtest --json --events mixed start.yml", statusUsage, `"hits":1,.*\nlabctl: mixed/b.csv:1: event 1: not a JSON object`)
	for events, want := range map[string]string{
		"mixed/b.csv": "not a JSON object", "other.json": "no export of events that labctl knows", "logs/empty.json": "holds no event",
		"nowhere": "no such file", "logs --missed": "--missed needs a run",
	} {
		if printed := scoring(t, "rules backtest --json --events "+events+" start.yml", statusUsage, want); printed != "" {
			t.Errorf("%s: it printed %s", events, printed)
		}
	}
	scoring(t, "rules backtest start.yml", statusUsage, "--events is missing")
}

const laterRules = `title: Logon over SSH
name: later_logon
logsource: {product: labctl, service: auth}
detection: {s: {event.outcome: success}, condition: s}
---
title: Web client
name: later_client
logsource: {product: linux, category: process_creation}
detection: {s: {Image|endswith: /curl}, condition: s}
---
title: Web client used twice
name: later_twice
correlation: {type: event_count, rules: [later_client], group-by: [Computer], timespan: 1h, condition: {gte: 2}}
`

type backtested struct {
	ID, Title                     string
	Silent                        bool
	Hits, Intruder, Honest, Other int
}

func TestAFreshEpochRaisesWhatABacktestPredicted(t *testing.T) {
	scoringMachine(t)
	const play = "run --quick --scenario standard --count 2 --seed 5 --defender passive --out "
	scoring(t, "init --template office", 0, "")
	scoring(t, play+"before", 0, "")
	scoring(t, "rules backtest --events before --layer layer.json", 0, `HITS +INTRUDER +HONEST(?s:.*)\nlogon +T1078.002 +(\d) of \d +0\n(?s:.*)epochs: 4;`)
	scoring(t, "rules backtest --events before --missed --json", 0, `"do":"logon",.*"techniques":\["T1078.002"\]`)
	if layer := strings.Join(strings.Fields(string(readFile(t, "layer.json"))), ""); !strings.Contains(layer, `"comment":"Norule","score":0,"techniqueID":"T1078.002"`) {
		t.Errorf("the layer does not show the missed logon: %s", layer)
	}

	putFile(t, "later.yml", laterRules)
	if missed := scoring(t, "rules backtest --events before --missed shipped later.yml", 0, ""); strings.Contains(missed, "logon") {
		t.Errorf("the new rule leaves\n%s", missed)
	}
	predicted := map[string]int{}
	for line := range strings.Lines(scoring(t, "rules backtest --json --events before shipped later.yml", 0, "")) {
		var r backtested
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		if r.Hits > 0 && !r.Silent {
			predicted[r.Title] = r.Hits
		}
		if r.Title == "Logon over SSH" && (r.Intruder == 0 || r.Honest <= r.Intruder || r.Intruder+r.Honest+r.Other != r.Hits) {
			t.Errorf("everybody logs on, but got %+v", r)
		}
	}
	putFile(t, "range.yaml", string(readFile(t, "range.yaml"))+"\nrules: [shipped, later.yml]\n")
	scoring(t, play+"after", 0, "")
	trusted, err := keyFlag("").load()
	if err != nil {
		t.Fatal(err)
	}
	if raised := alertsByTitle(t, "after", trusted); !maps.Equal(raised, predicted) || raised["Web client used twice"] == 0 {
		t.Errorf("predicted %v\nraised    %v", predicted, raised)
	}

	paths, _ := filepath.Glob(filepath.Join("before", "*", ledger.RecordingFile))
	scoring(t, "rules backtest --events "+filepath.Dir(paths[0]), 0, "epochs: 1;")
	putFile(t, paths[0], string(readFile(t, paths[1])))
	scoring(t, "rules backtest --events before", statusUsage, ledger.RecordingFile)
}

// alertsByTitle counts the alerts that rules raised in a run.
func alertsByTitle(t *testing.T, run string, trusted ed25519.PublicKey) map[string]int {
	recordings, err := recording.Find(run, trusted)
	raised := map[string]int{}
	for i := 0; err == nil && i < len(recordings); i++ {
		err = recordings[i].Read(func(e *recording.Entry) error {
			if e.Alert != nil && e.Alert.Source == "detector" {
				raised[e.Alert.Title]++
			}
			return nil
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return raised
}
