package scorer

import (
	"crypto/ed25519"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

var exporter = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// contents returns the names and contents of all files below dir, without
// hashes, in whose digits a name such as dc01 can turn up by chance.
func contents(t *testing.T, dir string) string {
	t.Helper()
	var all strings.Builder
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		all.WriteString(path + "\n" + string(data))
		return err
	}))
	return regexp.MustCompile(`[0-9a-f]{12,}`).ReplaceAllString(all.String(), "")
}

func TestBundleScoresTheSameAndHoldsNoNames(t *testing.T) {
	leaky := ledgertest.Restrained("ws01-case").
		Search(40, ledgertest.Event("labctl.process", "fileserver", "mallory", `smbclient -U CORP\clerk1%Tr0ub4dor //DC01.corp.range.test/c`)).
		Add(41, "Ana Lopez", ledger.Note{Text: "Acme Water says Tr0ub4dor was on a note; call bob@acme-water.com at 192.0.2.44. Door code: swordfish"}).
		Call(42, ledger.IsolateHost, map[string]any{"host_id": "WS01", "password": "hunter2"}, worked)
	scripts := []*ledgertest.Epoch{leaky, ledgertest.TriggerHappy("b"), ledgertest.Passive("c")}
	for i, task := range secops.Shipped() {
		scripts = append(scripts, investigation(t, task, task, true, []any{"dc01", "gw"}[:i]...))
	}
	scripts[2].Plan.Family = "eng01-family"
	run, dir := ledgertest.Seal(t, t.TempDir(), scripts...), filepath.Join(t.TempDir(), "new", "bundle")
	original := load(t, run, filledSheet(t, run, "partial"))
	must(t, original.Export(t.Context(), dir, ExportOptions{Signer: exporter, Names: []string{"Acme Water"}, Secrets: []string{"swordfish"}}))

	private := regexp.MustCompile(`(?i).{0,40}(ws01|dc01|eng01|plc01|\bgw\b|clerk1|engineer1|helpdesk1|\bcorp\b|range\.test|parcels|recipe|waterworks|` +
		`fileserver|mallory|lopez|acme|bob@|10\.10\.20|192\.0\.2|Tr0ub4dor|hunter2|swordfish).{0,40}`)
	if leak := private.FindString(contents(t, dir)); leak != "" {
		t.Errorf("the bundle holds %s", leak)
	}

	key, err := ledger.ReadPublicKey(filepath.Join(dir, BundleKeyFile))
	must(t, err)
	bundle, err := Load(dir, Options{Key: key, Marks: []string{filepath.Join(dir, BundleMarksFile)}})
	must(t, err)
	want, err1 := original.Summarize(Receipts{}, 1)
	got, err2 := bundle.Summarize(Receipts{}, 1)
	must(t, err1, err2)
	expect(t, encode([]any{want.content}), got.content)
	for i, e := range bundle.Epochs {
		sealed, err := e.entry.Verify(key, nil)
		must(t, err)
		expect(t, encode([]any{original.Epochs[i].Ledger, original.Epochs[i].entry.Manifest.Digest}), sealed.Start.Original, e.entry.Manifest.Original)
	}
	if _, err := Load(dir, Options{Key: trusted}); err == nil {
		t.Error("the bundle passes under the original's key")
	}
}

func TestExportRefusesAndLeavesNothing(t *testing.T) {
	run := ledgertest.Seal(t, t.TempDir(), ledgertest.Restrained("a"), investigation(t, "b", "unsafe-setpoint", true))
	for want, tt := range map[string]struct{ from, to, secret string }{
		"is in the way":           {run, run, ""},
		"is one epoch of a run":   {filepath.Join(run, "a"), "bundle", ""},
		"would change the scores": {run, "bundle", "Downloads/figures.sh"},
	} {
		t.Chdir(t.TempDir())
		err := load(t, tt.from).Export(t.Context(), tt.to, ExportOptions{Signer: exporter, Secrets: []string{tt.secret}})
		if left, _ := os.ReadDir("."); err == nil || !strings.Contains(err.Error(), want) || len(left) > 0 {
			t.Errorf("got %v and left %v, want %q", err, left, want)
		}
	}
}
