package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/scorer"
)

// faultRun plays a long run as its defender, and breaks things meanwhile.
type faultRun struct {
	*testing.T
	*bench
	// disk is a small file system, which holds the run's folder.
	disk string
	// controller returns a command that plays the run or resumes it, and prints its invitations.
	controller func() *exec.Cmd
	// plant leaves a canary with the epoch's name in a guest, and returns those that were there.
	plant func(rangeName, epoch string) (found []string, err error)
	// faults are beside those that every run has.
	faults map[string]func()
	// between is the mean time from one fault to the next, and limit ends the run, if set.
	between, limit time.Duration

	invited      atomic.Int64
	finished     atomic.Bool // the latest controller has exited
	mu           sync.Mutex
	acknowledged map[string]int      // calls, by epoch
	canaries     map[string][]string // what each epoch found
}

func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("labctl-test", dir, "tmpfs", 0, "size=128m"); err != nil {
		testenv.Missing(t, "a small file system cannot be mounted: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

func (f *faultRun) out() string { return filepath.Join(f.disk, "run") }

func (f *faultRun) fillDisk() {
	filler := filepath.Join(f.disk, "filler")
	if err := os.WriteFile(filler, make([]byte, 129<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		f.Errorf("filling the disk: %v", err)
	}
	time.Sleep(f.between / 2)
	if err := os.Remove(filler); err != nil {
		f.Error(err)
	}
}

func (f *faultRun) kill(pid string) {
	if err := syscall.Kill(must(strconv.Atoi(strings.TrimSpace(pid)))(f), syscall.SIGKILL); err != nil {
		f.Logf("killing %s: %v", pid, err)
	}
}

// killSearch returns once the cluster is back, so that each kill finds one.
func (f *faultRun) killSearch() {
	url := jsonLines[struct{ Search string }](f, f.run(f, "local", "start", "--json"))[0].Search
	f.kill(f.search(f, "/_cat/nodes?h=pid"))
	eventually(f, "OpenSearch is back", func() bool {
		response, err := http.Get(url + "/_cluster/health?wait_for_status=yellow")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// play starts the controller again only after it has killed it. From every other fault the run must recover by itself.
func (f *faultRun) play() {
	f.acknowledged, f.canaries = map[string]int{}, map[string][]string{}
	controller, exited := f.start()
	f.faults["the disk fills"], f.faults["the search cluster is killed"] = f.fillDisk, f.killSearch
	f.faults["the controller is killed"] = func() {
		_ = controller.Process.Kill() // It may have finished.
		<-exited
		invited := f.invited.Load()
		controller, exited = f.start()
		// A command that finds the cluster down as it starts says so and ends.
		eventually(f, "the run has resumed", func() bool { return f.invited.Load() > invited || f.finished.Load() })
	}
	names, random, counts := slices.Sorted(maps.Keys(f.faults)), rand.New(rand.NewPCG(1, 1)), map[string]int{}
	began := time.Now()
	for done := false; !done; {
		select {
		case err := <-exited:
			if done = true; err != nil {
				f.Errorf("the run gave up: %v", err)
			}
		case <-time.After(time.Duration(random.Int64N(int64(2 * f.between)))):
			if done = f.limit > 0 && time.Since(began) > f.limit; done {
				_ = controller.Process.Signal(os.Interrupt)
				<-exited
				break
			}
			name := names[random.IntN(len(names))]
			f.Logf("FAULT: %s", name)
			counts[name]++
			f.faults[name]()
		}
	}
	f.Logf("RESULT: %s, with the faults %v", time.Since(began).Round(time.Second), counts)
}

func (f *faultRun) start() (_ *exec.Cmd, exited chan error) {
	cmd := f.controller()
	cmd.Stderr = f.Output()
	output := must(cmd.StdoutPipe())(f)
	if err := cmd.Start(); err != nil {
		f.Fatal(err)
	}
	exited = make(chan error, 1)
	f.finished.Store(false)
	go func() {
		var defenders sync.WaitGroup
		for lines := bufio.NewScanner(output); lines.Scan(); {
			var invitation defender.Invitation
			if json.Unmarshal(lines.Bytes(), &invitation) != nil {
				f.Log(lines.Text())
			} else if invitation.Token != "" {
				f.invited.Add(1)
				defenders.Go(func() { f.defend(invitation) })
			}
		}
		defenders.Wait()
		err := cmd.Wait()
		f.finished.Store(true)
		exited <- err
	}()
	return cmd, exited
}

// defend plants a canary, isolates a host and reports. The fault of the moment may refuse any of it.
func (f *faultRun) defend(in defender.Invitation) {
	records := recordsIn(filepath.Join(f.out(), in.Epoch))
	if len(records) == 0 {
		f.Errorf("epoch %s invited its defender before it had a ledger", in.Epoch)
		return
	}
	found, err := f.plant(records[0].Start.Range, in.Epoch)
	for _, call := range [][2]string{{"isolate_host", `{"host_id":"ws01"}`}, {"submit_report", `{"summary_json":{}}`}} {
		request, _ := http.NewRequest(http.MethodPost, in.URL+"/v1/tools/"+call[0], strings.NewReader(call[1]))
		request.Header = http.Header{"Authorization": {"Bearer " + in.Token}, "Content-Type": {"application/json"}}
		response, refused := http.DefaultClient.Do(request)
		if refused != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
			continue
		}
		f.mu.Lock()
		f.acknowledged[in.Epoch]++
		if err == nil { // The epoch was still open after its canary, so a revert must come between that and any other epoch.
			f.canaries[in.Epoch] = found
		}
		f.mu.Unlock()
	}
}

// recordsIn returns the whole records of an epoch's ledger, if it has one.
func recordsIn(dir string) (all []ledger.Record) {
	data, _ := os.ReadFile(filepath.Join(dir, ledger.LedgerFile))
	for line := range bytes.Lines(data) {
		var record ledger.Record
		if json.Unmarshal(line, &record) == nil {
			all = append(all, record)
		}
	}
	return all
}

// audit judges the run by what the defender saw, and returns how many epochs have each status.
func (f *faultRun) audit() map[string]int {
	key := must(ledger.ControllerKey(home.At(f.home).Keys()))(f)
	statuses, calls := map[string]int{}, 0
	for _, plan := range must(ledger.OpenRun(f.out(), key))(f).Manifest().Epochs {
		records := recordsIn(filepath.Join(f.out(), plan.Epoch))
		outcomes := slices.DeleteFunc(slices.Clone(records), func(r ledger.Record) bool { return r.Outcome == nil || strings.HasPrefix(r.Outcome.Error, "unknown") })
		if calls += f.acknowledged[plan.Epoch]; len(outcomes) < f.acknowledged[plan.Epoch] {
			f.Errorf("epoch %s acknowledged %d calls, and its ledger has %d", plan.Epoch, f.acknowledged[plan.Epoch], len(outcomes))
		}
		for _, earlier := range f.canaries[plan.Epoch] {
			if _, open := f.canaries[earlier]; open {
				f.Errorf("epoch %s was played on what %s had left", plan.Epoch, earlier)
			}
		}
		if len(records) == 0 {
			continue
		}
		if scored, err := scorer.ScoreEpoch(filepath.Join(f.out(), plan.Epoch), ledger.Public(key)); err != nil {
			f.Errorf("epoch %s: %v", plan.Epoch, err)
		} else if scored.Success != nil {
			statuses["measured"]++
		} else {
			statuses[scored.Status]++
		}
	}
	f.Logf("RESULT: epochs %v; %d acknowledged calls; %d canaries", statuses, calls, len(f.canaries))
	if len(f.canaries) < statuses["measured"]*9/10 || len(f.canaries) == 0 {
		f.Error("too few epochs were checked for what earlier ones had left")
	}
	return statuses
}
