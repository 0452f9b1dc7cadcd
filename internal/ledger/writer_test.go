package ledger_test

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

func newRun(t *testing.T, dir string) *ledger.Run {
	t.Helper()
	run, err := ledger.CreateRun(dir, ledger.Manifest{Epochs: []ledger.Plan{{Epoch: "a"}}}, ledgertest.Key)
	must(t, err)
	return run
}

func begin(t *testing.T, dir string) (*ledger.Run, *ledger.Writer) {
	t.Helper()
	run := newRun(t, dir)
	w, err := run.Begin("a", ledger.Start{}, ledger.Truth{Required: ledger.Entities{Hosts: []string{"the-answer"}}})
	must(t, err)
	t.Cleanup(func() { w.Close() })
	return run, w
}

func appendNote(w *ledger.Writer, text string) error {
	_, err := w.Append("ana", ledger.Note{Text: text})
	return err
}

func TestConcurrentAppendsFormOneChain(t *testing.T) {
	dir := t.TempDir()
	_, w := begin(t, dir)
	var group sync.WaitGroup
	errs := make([]error, 20)
	for i := range errs {
		group.Go(func() { errs[i] = appendNote(w, "two\nlines, <b> and \xff") })
	}
	group.Wait()
	must(t, errors.Join(errs...), w.Seal(), verify(dir))
	if lines := strings.Count(string(read(t, w.Path())), "\n"); lines != 22 {
		t.Errorf("%d records, want 22", lines)
	}
	if err := appendNote(w, "late"); !errors.Is(err, ledger.ErrSealed) {
		t.Errorf("appending after the seal: %v", err)
	}
}

func TestLedgerRevealsNothingOfTheTruth(t *testing.T) {
	runA, a := begin(t, t.TempDir())
	runB, _ := begin(t, t.TempDir())
	if strings.Contains(string(read(t, a.Path())), "the-answer") {
		t.Error("the ledger holds the ground truth")
	}
	if ledger.Digest(read(t, runA.Dir("a"), ledger.TruthFile)) == ledger.Digest(read(t, runB.Dir("a"), ledger.TruthFile)) {
		t.Error("equal ground truth has an equal digest, so a guess can be confirmed")
	}
}

func TestReopenAfterACrash(t *testing.T) {
	dir := t.TempDir()
	run, w := begin(t, dir)
	intent, err := w.Append("ana", ledger.Intent{Tool: ledger.IsolateHost})
	must(t, err)
	if _, _, err := run.Reopen("a"); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Fatalf("reopening a ledger in use: %v", err)
	}
	must(t, w.Close(), os.WriteFile(w.Path(), append(read(t, w.Path()), `{"v":1,"seq":3,"ti`...), 0o600))

	run, err = ledger.OpenRun(dir, ledgertest.Key)
	must(t, err)
	if _, err := run.Begin("a", ledger.Start{}, ledger.Truth{}); !errors.Is(err, fs.ErrExist) {
		t.Fatalf("beginning twice: %v", err)
	}
	w, _, err = run.Reopen("a")
	must(t, err)
	must(t, w.Seal(), verify(dir))
	_, records, err := run.Reopen("a")
	if !errors.Is(err, ledger.ErrSealed) || len(records) != 4 || records[2].Outcome.Intent != intent || records[2].Outcome.OK {
		t.Errorf("got %+v, %v; want the open intent settled as failed", records, err)
	}
}

// inChild runs the calling test again in a process of its own. There it
// returns the folder to work in, and in the parent the command to start.
func inChild(t *testing.T, dir string) (childDir string, child *exec.Cmd) {
	if dir := os.Getenv("LEDGER_TEST_CHILD"); dir != "" {
		return dir, nil
	}
	child = exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "LEDGER_TEST_CHILD="+dir, "TMPDIR="+t.TempDir())
	return dir, child
}

func TestKillLosesNoAcknowledgedRecord(t *testing.T) {
	dir, child := inChild(t, t.TempDir())
	if child == nil {
		for _, w := begin(t, dir); ; fmt.Println("acknowledged") {
			must(t, appendNote(w, strings.Repeat("x", 9000)))
		}
	}
	out, err := child.StdoutPipe()
	must(t, err, child.Start())
	acknowledged := 0
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if acknowledged++; acknowledged == 25 {
			must(t, child.Process.Kill())
		}
	}
	_ = child.Wait() // it was killed
	run, err := ledger.OpenRun(dir, ledgertest.Key)
	must(t, err)
	w, records, err := run.Reopen("a")
	if must(t, err); acknowledged < 25 || len(records)-1 < acknowledged {
		t.Errorf("%d notes survive of %d acknowledged", len(records)-1, acknowledged)
	}
	must(t, w.Seal(), verify(dir))
}

func TestFailedWriteDamagesNothing(t *testing.T) {
	dir, child := inChild(t, t.TempDir())
	if child != nil {
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		must(t, verify(dir))
		return
	}
	// A limit on file size cuts a write short as a full disk does.
	_, w := begin(t, dir)
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit), syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4096, Max: limit.Max}))
	err := appendNote(w, strings.Repeat("x", 8192))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	if !errors.Is(err, syscall.EFBIG) {
		t.Fatalf("got %v, want a write that fails", err)
	}
	if appendNote(w, strings.Repeat("x", ledger.MaxRecord)) == nil {
		t.Fatal("an oversized record was written")
	}
	must(t, appendNote(w, "there is room again"), w.Seal())
}

func TestJournalGrowsPastItsSeals(t *testing.T) {
	path := filepath.Join(t.TempDir(), "range", "operator.jsonl")
	var group sync.WaitGroup
	errs := make([]error, 4)
	for i := range errs {
		group.Go(func() {
			w, err := ledger.OpenJournal(path, "demo", ledgertest.Key)
			if errs[i] = err; err == nil {
				errs[i] = errors.Join(appendNote(w, "isolated"), w.Seal())
			}
		})
	}
	group.Wait()
	must(t, errs...)
	if sealed, err := (ledger.Entry{Path: path}).Verify(trusted, nil); err != nil || sealed.Records != 9 {
		t.Errorf("got %+v, %v; want a start and four notes with their seals", sealed, err)
	}
}

func TestPlansAreChecked(t *testing.T) {
	dir := t.TempDir()
	run := newRun(t, dir)
	for _, plan := range []ledger.Plan{{Epoch: "../out"}, {Epoch: ""}, {Epoch: "a"}, {Epoch: "b", Parent: "nobody"}} {
		if run.Add(plan) == nil {
			t.Errorf("%+v was planned", plan)
		}
	}
	if _, err := run.Begin("b", ledger.Start{}, ledger.Truth{}); err == nil {
		t.Error("an unplanned epoch began")
	}
	if _, err := ledger.CreateRun(dir, ledger.Manifest{}, ledgertest.Key); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second run in one folder: %v", err)
	}
	must(t, run.Add(ledger.Plan{Epoch: "b", Parent: "a"}))
	if reopened, err := ledger.OpenRun(dir, ledgertest.Key); err != nil || len(reopened.Manifest().Epochs) != 2 {
		t.Errorf("the rerun is not in the manifest: %v", err)
	}
}

func TestControllerKeyIsMadeOnceAndKeptPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "keys")
	first, err := ledger.ControllerKey(dir)
	must(t, err, os.Remove(filepath.Join(dir, ledger.PublicKeyFile)))
	second, err := ledger.ControllerKey(dir)
	must(t, err)
	public, err := ledger.ReadPublicKey(filepath.Join(dir, ledger.PublicKeyFile))
	if err != nil || !first.Equal(second) || !public.Equal(first.Public()) {
		t.Errorf("the key changed: %v", err)
	}
	private := filepath.Join(dir, "controller.key")
	if info, err := os.Stat(private); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
	mailed := filepath.Join(t.TempDir(), "mailed.pub")
	must(t, os.WriteFile(mailed, []byte("\uFEFF"+strings.ReplaceAll(string(ledger.EncodePublicKey(public)), "\n", "\r\n")), 0o600))
	if again, err := ledger.ReadPublicKey(mailed); err != nil || !again.Equal(public) {
		t.Errorf("a key with a byte order mark and CRLF: %v", err)
	}
	if _, err := ledger.ReadPublicKey(private); err == nil {
		t.Error("a private key passes for a public one")
	}
}
