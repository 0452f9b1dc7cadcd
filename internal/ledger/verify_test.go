package ledger_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

var (
	trusted  = ledger.Public(ledgertest.Key)
	otherKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
)

func must(tb testing.TB, errs ...error) {
	tb.Helper()
	if err := errors.Join(errs...); err != nil {
		tb.Fatal(err)
	}
}

func read(tb testing.TB, elem ...string) []byte {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join(elem...))
	must(tb, err)
	return data
}

func verify(path string) error {
	entries, err := ledger.Find(path, trusted)
	for _, entry := range entries {
		_, failure := entry.Verify(trusted, nil)
		err = errors.Join(err, failure)
	}
	return err
}

// badRecord returns the record that verification blames when path holds data.
func badRecord(t *testing.T, path string, data []byte) int {
	t.Helper()
	must(t, os.WriteFile(path, data, 0o600))
	_, err := ledger.Entry{Path: path}.Verify(trusted, nil)
	if bad, ok := errors.AsType[*ledger.RecordError](err); ok {
		return bad.Seq
	}
	must(t, err)
	return 0
}

func smallLedger(t *testing.T) (path string, data []byte) {
	dir := ledgertest.Seal(t, t.TempDir(), ledgertest.New("a", "lane").Isolate(1, "ws01"))
	path = filepath.Join(dir, "a", ledger.LedgerFile)
	if bad := badRecord(t, path, read(t, path)); bad != 0 {
		t.Fatalf("record %d of an untouched ledger is refused", bad)
	}
	return path, read(t, path)
}

func TestEveryFlippedByteIsBlamedOnItsRecord(t *testing.T) {
	path, data := smallLedger(t)
	for i := range data {
		// 0x20 changes a letter's case, which JSON keys and hex would forgive.
		for _, mask := range []byte{0x01, 0x20, 0x80} {
			edited := slices.Clone(data)
			edited[i] ^= mask
			if got, want := badRecord(t, path, edited), 1+bytes.Count(data[:i], []byte("\n")); got != want {
				t.Fatalf("byte %d ^ %#x: blamed record %d, want %d", i, mask, got, want)
			}
		}
	}
}

func TestEveryCutIsDetected(t *testing.T) {
	path, data := smallLedger(t)
	for i := range data {
		if got, want := badRecord(t, path, data[:i]), 1+bytes.Count(data[:i], []byte("\n")); got != want {
			t.Fatalf("cut at byte %d: blamed record %d, want %d", i, got, want)
		}
	}
}

func TestMovedLinesAreDetected(t *testing.T) {
	path, data := smallLedger(t)
	_, foreign := smallLedger(t)
	l, f := slices.Collect(bytes.Lines(data)), slices.Collect(bytes.Lines(foreign))
	for name, tt := range map[string]struct {
		lines [][]byte
		want  int
	}{
		"reordered":           {[][]byte{l[0], l[2], l[1], l[3]}, 2},
		"removed":             {[][]byte{l[0], l[1], l[3]}, 3},
		"repeated":            {[][]byte{l[0], l[1], l[1], l[2], l[3]}, 3},
		"from another ledger": {[][]byte{l[0], f[1], l[2], l[3]}, 2},
		"after the seal":      {[][]byte{data, l[1]}, 5},
		"blank line at end":   {[][]byte{data, []byte("\n")}, 5},
		"line too long":       {[][]byte{l[0], make([]byte, ledger.MaxRecord+2)}, 2},
	} {
		if got := badRecord(t, path, bytes.Join(tt.lines, nil)); got != tt.want {
			t.Errorf("%s: blamed record %d, want %d", name, got, tt.want)
		}
	}
}

func TestEveryFlippedByteOfManifestAndTruthIsDetected(t *testing.T) {
	dir := ledgertest.Seal(t, t.TempDir(), ledgertest.New("a", "lane"))
	for _, path := range []string{filepath.Join(dir, ledger.ManifestFile), filepath.Join(dir, "a", ledger.TruthFile)} {
		data := read(t, path)
		for i := range data {
			edited := slices.Clone(data)
			edited[i] ^= 0x20
			if must(t, os.WriteFile(path, edited, 0o600)); verify(dir) == nil {
				t.Fatalf("%s passes with byte %d changed", path, i)
			}
		}
		must(t, os.WriteFile(path, data, 0o600), verify(dir))
	}
}

func TestTamperedRuns(t *testing.T) {
	rewrite := func(t *testing.T, path, old, replacement string) error {
		return os.WriteFile(path, bytes.ReplaceAll(read(t, path), []byte(old), []byte(replacement)), 0o600)
	}
	for want, tamper := range map[string]func(*testing.T) error{
		"its ledger is missing":  func(*testing.T) error { return os.RemoveAll("run/b") },
		"plans this epoch":       func(*testing.T) error { return os.Remove("run/manifest.json") },
		"c/ledger.jsonl: no man": func(*testing.T) error { return os.CopyFS("run/c", os.DirFS("run/a")) },
		"would count twice":      func(*testing.T) error { return os.CopyFS("copy", os.DirFS("run")) },
		"reading ground truth":   func(*testing.T) error { return os.Remove("run/a/truth.json") },
		"not match the digest":   func(*testing.T) error { return os.Rename("run/a/truth.json", "run/b/truth.json") },
		"CRLF line ends":         func(t *testing.T) error { return rewrite(t, "run/a/ledger.jsonl", "\n", "\r\n") },
		"version 2 is newer":     func(t *testing.T) error { return rewrite(t, "run/a/ledger.jsonl", `"v":1`, `"v":2`) },
		`record 1: swapped: this is epoch "b"`: func(*testing.T) error {
			return errors.Join(os.Rename("run/a", "x"), os.Rename("run/b", "run/a"), os.Rename("x", "run/b"))
		},
		"not by the trusted key": func(t *testing.T) error {
			e := ledgertest.New("a", "lane")
			forged, err := ledger.CreateRun(t.TempDir(), ledger.Manifest{Run: "run-of-a", Epochs: []ledger.Plan{e.Plan}}, otherKey)
			must(t, err, forged.Compose("a", e.Records, e.Truth), os.RemoveAll("run/a"))
			return os.CopyFS("run/a", os.DirFS(forged.Dir("a")))
		},
		"manifest is an older one": func(t *testing.T) error {
			older := ledgertest.Seal(t, t.TempDir(), ledgertest.New("a", "lane"))
			return errors.Join(os.RemoveAll("run/b"), os.WriteFile("run/manifest.json", read(t, older, ledger.ManifestFile), 0o600))
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Chdir(t.TempDir())
			ledgertest.Seal(t, "run", ledgertest.New("a", "lane"), ledgertest.New("b", "lane"))
			must(t, verify("."), tamper(t))
			if err := verify("."); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestEveryWayToNameALedger(t *testing.T) {
	t.Chdir(t.TempDir())
	ledgertest.Seal(t, "runs/one", ledgertest.New("a", "lane"), ledgertest.New("b", "lane"))
	must(t, os.Symlink("runs", "link"), os.WriteFile("alone.jsonl", read(t, "runs/one/a/ledger.jsonl"), 0o600))
	for path, want := range map[string]int{
		"runs": 2, "link": 2, "./runs/one/": 2, "runs/one/manifest.json": 2, "runs/one/a": 1, "runs/one/b/ledger.jsonl": 1, "alone.jsonl": 1,
	} {
		entries, err := ledger.Find(path, trusted)
		if err := errors.Join(err, verify(path)); err != nil || len(entries) != want {
			t.Errorf("%s: %d ledgers, want %d: %v", path, len(entries), want, err)
		}
	}
	if err := verify(t.TempDir()); err == nil {
		t.Error("an empty folder verifies")
	}
}

func TestVersion1SampleStillVerifies(t *testing.T) {
	key, err := ledger.ReadPublicKey("testdata/v1/controller.pub")
	must(t, err)
	entries, err := ledger.Find("testdata/v1", key)
	if err != nil || len(entries) != 3 {
		t.Fatalf("%d epochs: %v", len(entries), err)
	}
	for _, entry := range entries {
		sealed, err := entry.Verify(key, nil)
		if err != nil || sealed.Truth.Required.Hosts[0] != "ws01" {
			t.Errorf("%s: %+v, %v", entry.Path, sealed, err)
		}
	}
}

func TestVersion1JournalStillTakesRecords(t *testing.T) {
	path := filepath.Join(t.TempDir(), "operator.jsonl")
	must(t, os.WriteFile(path, read(t, "testdata/operator-v1.jsonl"), 0o600))
	w, err := ledger.OpenJournal(path, "demo", ledgertest.Key)
	must(t, err)
	must(t, appendNote(w, "released"), w.Seal())
	if sealed, err := (ledger.Entry{Path: path}).Verify(trusted, nil); err != nil || sealed.Records != 6 {
		t.Errorf("got %+v, %v; want the sample's four records, a note and a seal", sealed, err)
	}
}
