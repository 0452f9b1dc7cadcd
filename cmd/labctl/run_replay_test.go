package main

import (
	"bufio"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/scorer"
)

// recordedRun plays two defenders in the quick mode into the folder live, and returns a recording's path.
func recordedRun(t *testing.T) string {
	t.Helper()
	newcomer(t)
	expect(t, "run --quick --scenario plc-setpoint --pace lockstep --defender passive --defender restrained --out live", 0, "")
	found, _ := filepath.Glob(filepath.Join("live", "*", ledger.RecordingFile))
	if len(found) != 2 {
		t.Fatalf("got the recordings %v", found)
	}
	return found[0]
}

func TestReplaysAreScoredAndRankedApart(t *testing.T) {
	recordedRun(t)
	const replay = "run --replay live --defender passive --epochs 2 --parallel 4 --out replayed"
	expect(t, replay, 0, "plc-setpoint#2")
	expect(t, replay, 0, "0 of 4 epochs are left")
	expect(t, "run --replay live --task unsafe-setpoint --defender passive --out asked", 0, "its intruder was stopped")
	stdout, stderr, _ := labctl(t, "score", "--json", "replayed")
	replays := 0
	for lines := bufio.NewScanner(strings.NewReader(stdout)); lines.Scan(); {
		var e scorer.Epoch
		if json.Unmarshal(lines.Bytes(), &e) == nil && e.Replayed && e.Task != nil && e.Correct == nil {
			replays++
		}
	}
	if replays != 4 {
		t.Errorf("got %s%s", stdout, stderr)
	}

	expect(t, "run --quick --task unsafe-setpoint --pace lockstep --defender passive --out posed", 0, "")
	stdout, _, _ = labctl(t, "leaderboard", "--json", "posed", "asked")
	var ranked struct{ Boards []struct{ Replayed bool } }
	if err := json.Unmarshal([]byte(stdout), &ranked); err != nil || len(ranked.Boards) != 2 || ranked.Boards[0].Replayed || !ranked.Boards[1].Replayed {
		t.Errorf("got %s, %v", stdout, err)
	}
	expect(t, "report replayed", 0, "Wrote")
	expect(t, "export replayed --out shared", 0, "Wrote")
	expect(t, "score shared", 0, "replayed")
}

func TestAChangedRecordingIsRefusedEverywhere(t *testing.T) {
	path := recordedRun(t)
	expect(t, "ledger verify --json live", 0, `"recording_checked":true`)
	data := readFile(t, path)
	data[len(data)/2] ^= 1
	putFile(t, path, string(data))
	for _, line := range []string{"ledger verify live", "score live", "run --replay live --defender passive --out x", "serve --replay live --listen 127.0.0.1:0"} {
		expect(t, line, 1, path+": the recording does not match")
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	expect(t, "score live", 0, "restrained")
}

func TestAnExportHasNoRecording(t *testing.T) {
	recordedRun(t)
	expect(t, "export live --out bundle", 0, "Wrote")
	if found, _ := filepath.Glob(filepath.Join("bundle", "*", "*", "*")); len(found) != 4 {
		t.Errorf("got %v, want two ledgers and their ground truth", found)
	}
	expect(t, "run --replay bundle --defender passive --out x", 2, "holds no recording")
}

func TestReplayFlags(t *testing.T) {
	recordedRun(t)
	key, _, _ := labctl(t, "ledger", "key")
	putFile(t, "theirs.pub", key)
	t.Setenv("LABCTL_HOME", t.TempDir())
	expect(t, "run --replay sample --defender passive --out mine", 0, "sealed")
	expect(t, "run --replay live --defender passive --out other", 1, "ed25519:")
	expect(t, "run --replay live --key theirs.pub --defender passive --out other", 0, "sealed")
	for line, want := range map[string]string{
		"run --replay nowhere --defender passive --out x":                          "nowhere",
		"run --replay= --defender passive --out x":                                 "name a run",
		"run --replay sample --quick --defender passive --out x":                   "--quick needs a range",
		"run --replay sample --parallel 0 --defender passive --out x":              "want 1 to",
		"run --replay sample --task helpdesk-visit --defender passive --out x":     "is for the scenario quiet-day",
		"run --replay sample --task nothing --defender passive --out x":            "neither a file nor a shipped task",
		"run --replay sample --task joins --task joins --defender passive --out x": "twice",
		"run --replay live --key theirs.pub --defender passive --out mine":         "holds a different run",
		"run --quick --parallel 2 --defender passive --out x":                      "--parallel is for --replay",
		"run --quick --task incident --defender passive --out x":                   "is for --replay",
		"serve --replay sample --playbook mine.yaml":                               "--playbook needs a range",
		"serve --task joins": "--task is for --replay",
	} {
		expect(t, line, 2, want)
	}
}
