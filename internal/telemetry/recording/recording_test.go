package recording_test

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// sample copies a run of format version 1, in which passive met supplier-smear in the quick mode.
func sample(t *testing.T) (dir string, key ed25519.PublicKey, r *recording.Recording) {
	t.Helper()
	dir = t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	key = must[ed25519.PublicKey](t)(ledger.ReadPublicKey(filepath.Join(dir, "controller.pub")))
	return dir, key, must[[]*recording.Recording](t)(recording.Find(dir, key))[0]
}

func put(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestVersion1StaysReadable(t *testing.T) {
	_, _, r := sample(t)
	var events, alerts, emails int
	var uploads []string
	err := r.Read(func(e *recording.Entry) error {
		switch {
		case e.Alert != nil:
			alerts++
		case e.Email != nil:
			emails++
		default:
			events++
			d, err := source.Parse(e.Document)
			if act, sure := r.Cause(e); strings.Contains(d.Text("process.command_line"), "--upload-file") && sure && act.Hostile {
				uploads = append(uploads, act.Step+" "+act.Users[0]+" "+recording.Layout(r.IndexOf(e)))
			}
			return err
		}
		return nil
	})
	if err != nil || events != 28 || alerts != 9 || emails != 1 || !slices.Equal(slices.Compact(uploads), []string{"exfiltrate clerk2 audit"}) {
		t.Errorf("got %d events, %d alerts, %d emails, the uploads %q and %v", events, alerts, emails, uploads, err)
	}
	if layouts := must[sigma.Layouts](t)(sigma.LayoutsOf(r.Range)); layouts[0].Name() != "audit" || !r.Simulated || r.Scenario.Truth.User != "clerk2" || r.Ledger.Truth.Benign {
		t.Errorf("got the header %+v", r.Header)
	}
}

func TestEveryChangedByteIsCaught(t *testing.T) {
	dir, key, r := sample(t)
	whole := must[[]byte](t)(os.ReadFile(r.Path))
	damaged := [][]byte{nil, whole[:len(whole)-1], append(slices.Clone(whole), 0)}
	for i := 4; i < len(whole); i += 211 { // gzip's own check leaves out byte 4, its time
		flipped := slices.Clone(whole)
		flipped[i] ^= 1
		damaged = append(damaged, flipped)
	}
	for i, data := range damaged {
		put(t, r.Path, data)
		_, atFind := recording.Find(dir, key)
		atRead := r.Read(func(*recording.Entry) error { return nil })
		if !errors.Is(atFind, ledger.ErrRecordingChanged) || !errors.Is(atRead, ledger.ErrRecordingChanged) || !strings.Contains(atFind.Error(), r.Path) {
			t.Errorf("damage %d: Find gave %v, and Read %v", i, atFind, atRead)
		}
	}
}

func TestALedgerOutlivesItsRecording(t *testing.T) {
	dir, key, r := sample(t)
	if err := os.Remove(r.Path); err != nil {
		t.Fatal(err)
	}
	if _, err := recording.Find(dir, key); !errors.Is(err, recording.ErrNone) {
		t.Errorf("got %v", err)
	}
}

func TestOpenSaysWhatAFileIsNot(t *testing.T) {
	packed := func(text string) []byte {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		if _, err := w.Write([]byte(text)); errors.Join(err, w.Close()) != nil {
			t.Fatal(err)
		}
		return out.Bytes()
	}
	for want, data := range map[string][]byte{
		"not a recording: gzip":    []byte(`{"version":1}` + "\n"),
		"it has no header":         packed(""),
		"line 1 is not its header": packed(`{"EventID":1}`),
		"upgrade labctl":           packed(`{"version":2,"range":"elsewhere"}`),
	} {
		path := filepath.Join(t.TempDir(), "events.gz")
		put(t, path, data)
		if _, err := recording.Open(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	dir, failure := t.TempDir(), errors.New("the cluster is gone")
	_, err := recording.Write(dir, recording.Header{}, func(add func(recording.Entry) error) error {
		return errors.Join(add(recording.Entry{Email: &detect.Email{}}), failure)
	})
	if left, _ := os.ReadDir(dir); !errors.Is(err, failure) || len(left) > 0 {
		t.Errorf("got %v, and the files %v", err, left)
	}
}

func TestCausesAreInferredOnVMs(t *testing.T) {
	_, _, r := sample(t)
	at := func(seconds int) time.Time { return time.Unix(int64(seconds), 0) }
	r.Simulated, r.Acts = false, []recording.Act{
		{Step: "habit", Started: at(10), Ended: at(12), Hosts: []string{"ws01"}, Users: []string{"clerk1"}},
		{Step: "script", Hostile: true, Started: at(10), Ended: at(14), Hosts: []string{"ws01"}, Users: []string{"clerk2"}, Terms: []string{"bad.test"}},
		{Step: "later", Started: at(16), Ended: at(17), Hosts: []string{"ws01"}, Users: []string{"clerk2"}},
	}
	for _, tt := range []struct {
		event detect.Event
		want  string
		sure  bool
	}{
		{detect.Event{Time: at(11), Host: "ws01", User: "clerk1"}, "habit", true},
		{detect.Event{Time: at(14), Host: "ws01", User: "clerk2"}, "script", true},
		{detect.Event{Time: at(18), Host: "ws01", User: "clerk2"}, "later", true},
		{detect.Event{Time: at(11), Kind: detect.KindDNS, Host: "gw", SourceHost: "ws01", Domain: "a.bad.test"}, "script", true},
		{detect.Event{Time: at(11), Host: "ws01", User: "root"}, "habit", false},
		{detect.Event{Time: at(11), Host: "eng01", User: "clerk2"}, "", true},
		{detect.Event{Time: at(30), Host: "ws01", User: "clerk2"}, "", true},
	} {
		tt.event.Source = "telemetry"
		act, sure := r.Cause(&recording.Entry{Event: &tt.event})
		if act == nil {
			act = &recording.Act{}
		}
		if act.Step != tt.want || sure != tt.sure {
			t.Errorf("%+v: got %q, sure: %t", tt.event, act.Step, sure)
		}
	}
}

func TestAnIndexHasTheLayoutOfItsStream(t *testing.T) {
	for stream, want := range map[string]string{
		"": "", "labctl-audit-demo": "audit", "wazuh-archives-4.x-2026.01.02": "wazuh", "logs-system.auth-demo-2026.01.02-000001": "defend",
		"logs-endpoint.events.process-demo": "defend", "logs-system.security-demo": "winlog", "logs-windows.sysmon_operational-demo": "winlog",
	} {
		if got := recording.Layout(&recording.Index{Stream: stream}); got != want {
			t.Errorf("%q: got %q, want %q", stream, got, want)
		}
	}
}
