package e2e

import (
	"bufio"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// contractScore is the part of a score line that the command contract fixes.
type contractScore struct {
	Epoch, Status        string
	Success              bool
	Correct              int
	FalsePositives       int      `json:"false_positives"`
	SecondsToContainment *float64 `json:"seconds_to_containment"`
}

// stopped ends the local site for one test, and returns a bench in a folder with no range file.
func (b *bench) stopped(t *testing.T) *bench {
	b.run(t, "local", "stop")
	b.revertAfter(t)
	return &bench{b.program, b.home, t.TempDir()}
}

func TestDemoScoresFromAnyFolderAndStopsWhatItStarted(t *testing.T) {
	b := demoRange(t).stopped(t)
	scores := jsonLines[contractScore](t, b.run(t, "demo", "--epochs", "2", "--out", "run", "--json"))
	if len(scores) != 2 {
		t.Fatalf("scores: %+v", scores)
	}
	for _, s := range scores {
		if !s.Success || s.Correct == 0 || s.FalsePositives != 0 || s.SecondsToContainment == nil {
			t.Errorf("score: %+v", s)
		}
	}
	if left := b.processes(); len(left) > 0 {
		t.Errorf("still running: %v", left)
	}

	path := filepath.Join(b.dir, "run", scores[0].Epoch, "ledger.jsonl")
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, bytes.Replace(data, []byte("ws01"), []byte("ws02"), 1), 0o600); err != nil {
		t.Fatal(err)
	}
	if r := b.try("score", "run"); r.status != 1 || !strings.Contains(r.stderr, "ledger.jsonl") {
		t.Errorf("score with one byte changed: %+v", r)
	}
}

func TestUpResumesTheGuestsThatLocalStopSaved(t *testing.T) {
	b := demoRange(t)
	b.run(t, "exec", "ws01", "--", "touch", "/run/in-ram")
	b.stopped(t)
	b.run(t, "up")
	b.run(t, "exec", "ws01", "--", "test", "-e", "/run/in-ram")
	b.logOn(t, "eng01", "IPC$")
}

// A node that was killed has saved no memory, and its guests' disks are as after a power cut.
func TestUpBootsTheBaselineDisksWithoutSavedMemory(t *testing.T) {
	b := demoRange(t)
	b.run(t, "revert")
	b.run(t, "exec", "ws01", "--", "touch", "/run/in-ram")
	b.stopped(t)
	saved, _ := filepath.Glob(filepath.Join(b.home, "state", "local", "node", "vms", "*", "hibernated"))
	for _, path := range saved {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
	b.run(t, "up")
	b.run(t, "exec", "ws01", "--", "test", "!", "-e", "/run/in-ram")
	b.run(t, "verify")
	b.logOn(t, "eng01", "IPC$")
}

func TestInterruptedDemoLeavesNoProcess(t *testing.T) {
	b := demoRange(t).stopped(t)
	cmd := b.command(t.Context(), "demo", "--out", "run")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stderr, err := cmd.StderrPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("starting the demo: ", err)
	}
	interrupted := false
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if !interrupted && strings.Contains(lines.Text(), "rules are loaded") {
			interrupted = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) == nil // as a terminal does
		}
	}
	if err := cmd.Wait(); err == nil || !interrupted {
		t.Errorf("interrupted: %v, and it ended with %v", interrupted, err)
	}
	if left := b.processes(); len(left) > 0 {
		t.Errorf("still running: %v", left)
	}
}
