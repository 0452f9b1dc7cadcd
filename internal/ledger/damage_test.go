package ledger_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

func TestAFileThatWasSavedAgainIsNamedWithTheCause(t *testing.T) {
	for cause, save := range map[string]func([]byte) []byte{
		"CRLF":            func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")) },
		"CR line ends":    func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\n"), []byte("\r")) },
		"byte-order mark": func(data []byte) []byte { return slices.Concat([]byte("\ufeff"), data) },
		"is empty":        func([]byte) []byte { return nil },
		"UTF-16": func(data []byte) []byte {
			data, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(data)
			return data
		},
	} {
		for _, file := range []string{"manifest.json", "a/ledger.jsonl", "a/truth.json"} {
			dir := ledgertest.Seal(t, t.TempDir(), ledgertest.New("a", "lane"))
			must(t, os.WriteFile(filepath.Join(dir, file), save(read(t, dir, file)), 0o600))
			if err := verify(dir); err == nil || !strings.Contains(err.Error(), file) || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s, %s: got %v", file, cause, err)
			}
		}
	}
}

func TestASealWithoutItsNewlineIsNamedAndMendedOnResuming(t *testing.T) {
	dir := ledgertest.Seal(t, t.TempDir(), ledgertest.New("a", "lane"))
	must(t, os.WriteFile(filepath.Join(dir, "a/ledger.jsonl"), bytes.TrimSpace(read(t, dir, "a/ledger.jsonl")), 0o600))
	if err := verify(dir); err == nil || !strings.Contains(err.Error(), "final newline") {
		t.Errorf("got %v", err)
	}
	run, err := ledger.OpenRun(dir, ledgertest.Key)
	must(t, err)
	lost, err := run.SealLost("a")
	if must(t, err, verify(dir)); lost != nil {
		t.Errorf("the epoch is lost: %+v", lost)
	}
}

func TestAnotherProgramsManifestIsPassedOver(t *testing.T) {
	for _, content := range []string{`{"manifest_version": 3, "name": "extension"}`, `{"manifest": {}, "key": "k", "signature": "s"}`, "[]", "", "// not JSON"} {
		t.Chdir(t.TempDir())
		ledgertest.Seal(t, "run", ledgertest.New("a", "lane"))
		for _, dir := range []string{".", "site", "run/a", "run/notes"} {
			must(t, os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, ledger.ManifestFile), []byte(content), 0o600))
		}
		for _, path := range []string{".", "run", "run/a"} {
			if entries, err := ledger.Find(path, trusted); len(entries) != 1 || err != nil {
				t.Errorf("%s beside %q: got %d ledgers, %v", path, content, len(entries), err)
			}
		}
	}
	must(t, os.CopyFS("alone", os.DirFS("run/a")), os.WriteFile(ledger.ManifestFile, []byte(`{"name": "app"}`), 0o600), verify("alone"))
}

func TestADamagedManifestIsNoStray(t *testing.T) {
	for name, c := range map[string]struct {
		damage     func([]byte) []byte
		epochsGone bool
	}{
		"emptied":             {func([]byte) []byte { return nil }, false},
		"replaced":            {func([]byte) []byte { return []byte(`{"name": "app"}`) }, false},
		"without its end":     {func(data []byte) []byte { return data[:len(data)/2] }, true},
		"without its start":   {func(data []byte) []byte { return data[len(data)/3:] }, true},
		"without white space": {func(data []byte) []byte { return bytes.Join(bytes.Fields(data), nil) }, true},
	} {
		t.Chdir(t.TempDir())
		ledgertest.Seal(t, "good", ledgertest.New("a", "lane"))
		ledgertest.Seal(t, "bad", ledgertest.New("b", "lane"))
		must(t, os.WriteFile("bad/manifest.json", c.damage(read(t, "bad/manifest.json")), 0o600))
		if c.epochsGone {
			must(t, os.RemoveAll("bad/b"))
		}
		if err := verify("."); err == nil || !strings.Contains(err.Error(), "bad/manifest.json") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
