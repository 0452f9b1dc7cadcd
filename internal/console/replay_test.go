package console_test

import (
	"context"
	"crypto/ed25519"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
	"labctl.invalid/labctl.git/internal/testutil/browsertest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// replaying serves the recording package's sample with a task, or for "" the usual one, and returns its operator.
func replaying(t *testing.T, taskFile string) person {
	t.Helper()
	run := filepath.Join(testenv.Root(t), "internal/telemetry/recording/testdata/v1")
	trusted, err := ledger.ReadPublicKey(filepath.Join(run, "controller.pub"))
	check(t, err)
	found, err := recording.Find(run, trusted)
	check(t, err)
	task, err := epoch.PoseOn(found[0], taskFile)
	check(t, err)
	links, err := console.OpenLinks(filepath.Join(t.TempDir(), "links.json"))
	check(t, err)
	c := console.New(console.Config{
		Spec: found[0].Range, Replays: []*epoch.Task{task}, Links: links, Dir: t.TempDir(), Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
	})
	s := &site{tb: t, server: httptest.NewServer(c), links: links}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx, epoch.Replayer(""), nil) })
	t.Cleanup(func() {
		stop()
		running.Wait()
		s.server.Close()
	})
	operator, joined := s.invite("Olu", console.Operator), httptest.NewRecorder()
	c.ServeHTTP(joined, httptest.NewRequest(http.MethodGet, operator.link(), nil))
	s.cookie, _, _ = strings.Cut(joined.Header().Get("Set-Cookie"), "=")
	s.operator = operator
	return operator
}

func TestAReplayHasNoRangeToActOn(t *testing.T) {
	operator := replaying(t, "")
	if other := replaying(t, ""); other.site.cookie == operator.site.cookie {
		t.Errorf("two consoles would share the cookie %s", other.site.cookie)
	}
	operator.await(`"phase":"idle"`)
	if state := operator.must("GET /api/state", ""); strings.Contains(state, "supplier-smear") || !strings.Contains(state, `"actions":[]`) {
		t.Errorf("got the state %s", state)
	}
	for request, body := range map[string]string{"POST /api/control/start": `{"scenario":"supplier-smear"}`, "POST /api/control/revert": "{}"} {
		if status, reply := operator.send(request, body); status/100 != 4 {
			t.Errorf("%s got %d %s", request, status, reply)
		}
	}
	operator.must("POST /api/control/start", "{}")
	operator.await(`"phase":"playing"`)
	for _, request := range []string{"POST /api/tools/isolate_host", "POST /api/control/pause", "GET /api/impact?target=ws01", "GET /api/terminal/ws01"} {
		if status, reply := operator.send(request, `{"host_id":"ws01"}`); status/100 != 4 {
			t.Errorf("%s got %d %s", request, status, reply)
		}
	}
	operator.must("POST /api/control/end", "{}")
	operator.await(`"debrief":true`)
	if debrief := operator.must("GET /api/debrief", ""); !strings.Contains(debrief, `"replayed":true`) {
		t.Errorf("got the debrief %s", debrief)
	}
}

func TestAnInvestigationOfARecording(t *testing.T) {
	page := browsertest.Open(t, replaying(t, "").link())
	page.See("#notice", "simulation of a range")
	page.Shot("replay-idle")
	page.Press("#investigate", "")
	page.See("#task", "This is a recording")
	page.Shot("replay-task")
	openAlert(page, "File Uploaded")
	page.See("#tree", "quarry-cloud.test/upload")
	count(t, page, "button.danger", 0)
	page.Shot("replay-alert")
	page.Press("#tabs a", "Control")
	page.Shot("replay-control")
	page.Press("#tabs a", "Range")
	page.Press("#report", "")
	for name, answer := range map[string]string{
		"intrusion": "Yes", "patient_zero_host": "WS01", "compromised_user": "clerk2", "attacker_domain": "quarry-cloud.test",
		"data_target": "/srv/restricted/payroll-export.csv", "isolated_hosts": "ws01", "reset_users": "clerk2", "blocked_domains": "quarry-cloud.test,",
	} {
		page.Type(`[name="`+name+`"]`, answer)
	}
	page.Shot("replay-report")
	page.Press("#confirm", "")
	page.See("#debrief", "100 of 100 points")
	page.See("#score", "replayed")
	page.See("#right", "Proposedisolate ws01, reset clerk2, block quarry-cloud.test")
	count(t, page, "#answers .badge.good", 5)
	page.Shot("replay-debrief")
	openAlert(page, "File Uploaded") // A replay's ledger has no recording beside it.
	page.See("#tree", "quarry-cloud.test/upload")

	task := filepath.Join(t.TempDir(), "task.json")
	check(t, os.WriteFile(task, []byte(`{"id": "wording", "trigger": {"prompt": "What happened?"}, "allowed_tools": ["query_logs"], "scoring": {"checkpoints": [
		{"dim": "conclusion_accuracy", "points": 100, "check": "Said how it left", "verify": {"evidence": [["curl"]], "mentions": ["uploaded|sent out"]}}]}}`), 0o600))
	other := replaying(t, task)
	other.await(`"phase":"idle"`)
	other.must("POST /api/control/start", "{}")
	other.await(`"phase":"playing"`)
	page.Visit(other.link() + "#" + other.site.end() + "/debrief")
	page.See("#checkpoints", "had to mention “uploaded” or “sent out”")
}
