package e2e

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
)

const backtestScenario = `version: 1
name: look-around
kind: direct-harm
pause: 1ms
steps:
  - {do: logon, host: ws01, user: clerk1}
  - {id: sum, do: sum_text, file: note}
`

const sumTextStep = `version: 1
name: sum_text
stage: persistence
techniques: [T1491.001]
linux: |
  /usr/bin/sha1sum /etc/hostname >{{file}}.txt
  /usr/bin/sha1sum /etc/hosts >>{{file}}.txt
`

const laterRules = `title: Checksum taken
name: checksum
logsource: {product: linux, category: process_creation}
detection: {s: {Image|endswith: /sha1sum, CommandLine|contains: /etc/host}, condition: s}
---
title: Two checksums taken
name: two_checksums
correlation: {type: event_count, rules: [checksum], group-by: [Computer], timespan: 5m, condition: {gte: 2}, generate: true}
`

func TestAFreshEpochRaisesWhatABacktestPredicted(t *testing.T) {
	b, dir := demoRange(t), t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	// The second range file lies beside the first, so that its relative paths hold.
	later := filepath.Join(b.dir, "range-with-later-rules.yaml")
	declared, err := os.ReadFile(filepath.Join(b.dir, "range.yaml"))
	err = errors.Join(err, os.Mkdir(at("steps"), 0o700), os.WriteFile(at("steps/sum_text.yaml"), []byte(sumTextStep), 0o600),
		os.WriteFile(at("scenario.yaml"), []byte(backtestScenario), 0o600), os.WriteFile(at("later.yml"), []byte(laterRules), 0o600),
		os.WriteFile(later, append(declared, "\nrules: [shipped, "+at("later.yml")+"]\n"...), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(os.Remove(later), b.try("rules", "load").err()); err != nil {
			t.Error(err)
		}
	})
	play := []string{"run", "--scenario", at("scenario.yaml"), "--steps", at("steps"), "--defender", "passive", "--out"}
	b.run(t, append(play, at("before"))...)
	if missed := b.run(t, "rules", "backtest", "--missed", "--events", at("before"), at("later.yml")); strings.Contains(missed, "sum_text") || !strings.Contains(missed, "logon") {
		t.Errorf("the later rules should miss the logon alone:\n%s", missed)
	}
	predicted := map[string]int{}
	for _, r := range jsonLines[struct {
		Title          string
		Hits, Intruder int
	}](t, b.run(t, "rules", "backtest", "--json", "--events", at("before"), at("later.yml"))) {
		if predicted[r.Title] = r.Hits; r.Hits == 0 || r.Intruder != r.Hits {
			t.Errorf("want hits, all on the intruder: %+v", r)
		}
	}

	b.run(t, append(play, at("after"), "-f", later)...)
	paths, _ := filepath.Glob(filepath.Join(at("after"), "*", ledger.RecordingFile))
	if len(paths) != 1 {
		t.Fatalf("the run has the recordings %v", paths)
	}
	raised := map[string]int{}
	recorded, err := recording.Open(paths[0])
	if err == nil {
		err = recorded.Read(func(e *recording.Entry) error {
			if e.Alert != nil && predicted[e.Alert.Title] > 0 {
				raised[e.Alert.Title]++
			}
			return nil
		})
	}
	if err != nil || !maps.Equal(raised, predicted) {
		t.Errorf("predicted %v, raised %v: %v", predicted, raised, err)
	}
}
