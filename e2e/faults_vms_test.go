package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/provision"
)

var faultTime = flag.Duration("faults-for", 0, "play for this long in TestFaultsOnVMs")

func TestFaultsOnVMs(t *testing.T) {
	if *faultTime == 0 {
		t.Skip("it takes long; run make faults")
	}
	b := demoRange(t)
	b.revertAfter(t)
	guests := must(b.open(t).Machines(t.Context()))(t)
	f := &faultRun{T: t, bench: b, disk: smallDisk(t), between: time.Minute, limit: *faultTime}
	f.controller = func() *exec.Cmd {
		return b.command(t.Context(), "run", "--json", "--defender", "remote", "--scenario", must(filepath.Abs("testdata/soak.yaml"))(t),
			"--epochs", "1000", "--reruns", "10", "--out", f.out())
	}
	f.plant = func(_, epoch string) ([]string, error) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		const script = `cd /var/lib/labctl && for name in canary-*; do echo "${name#canary-}"; done && : >"canary-$0"`
		result, err := guests["ws01"].Agent(ctx, provision.Command{Args: []string{"sh", "-c", script, epoch}})
		return strings.Fields(string(result.Stdout)), errors.Join(err, result.Err())
	}
	killed := 0
	f.faults = map[string]func(){"QEMU is killed": func() {
		var machines []string
		for pid, line := range b.processes() {
			if strings.Contains(line, "qemu-system") {
				machines = append(machines, fmt.Sprint(line, "\n", pid))
			}
		}
		if slices.Sort(machines); len(machines) > 0 {
			_, pid, _ := strings.Cut(machines[killed%len(machines)], "\n")
			f.kill(pid)
			killed++
		}
	}}
	f.play()
	f.audit()
}
