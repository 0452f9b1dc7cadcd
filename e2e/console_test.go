package e2e

import (
	"bufio"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/browsertest"
)

// serve starts the console and returns the operator's link. Ctrl-C must stop it cleanly when the test ends.
func (b *bench) serve(t *testing.T, out string, flags ...string) string {
	ctx, interrupt := context.WithCancel(context.Background())
	cmd := b.command(ctx, append([]string{"serve", "--listen", "127.0.0.1:0", "--name", "instructor", "--out", out}, flags...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	t.Cleanup(func() {
		interrupt()
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 0 || t.Failed() {
			t.Errorf("serve ended with %v:\n%s", err, &stderr)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	link, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(link)
}

func TestTwoAnalystsWorkAnEpochInTheConsole(t *testing.T) {
	b, out := demoRange(t), t.TempDir()
	dc := b.hosts(t)["dc01"].Address
	operator := browsertest.Open(t, b.serve(t, out))
	operator.Press("#tabs a", "Control")
	invite := func(name string) *browsertest.Page {
		operator.Type("#invite-name", name+"\n")
		operator.See("main p", "Send this to "+name)
		return browsertest.Open(t, operator.Eval(`document.querySelector("#invite-url").value`))
	}
	first, second := invite("analyst1"), invite("analyst2")
	operator.Type("#scenario", "phish-exfil")
	operator.Type("#playbook", "supervised")
	operator.Type("#pace", "40")
	operator.Press("#start", "")

	second.See(".approval", "asks to isolate ws01")
	second.See(`[data-host="ws01"]`, "agent reporting")
	if !b.reaches("ws01", dc) {
		t.Fatal("ws01 is cut off before anyone has approved it")
	}
	first.Press(".approval a", "")
	first.See("#tree", "Downloads")
	first.Press(`[data-action="claim"]`, "")
	first.Type("#comment", "The script came by mail, and calls out. I am approving the isolation.\n")
	first.See("#comments", "calls out")
	first.Shot("real-alert")
	first.Press(`[data-action="approve"]`, "")
	first.See("#impact", "no longer reaches servers")
	first.Press("#confirm", "Approve")

	second.See("#activity", "isolate ws01 was approved by analyst1")
	second.See(`[data-host="ws01"]`, "isolated")
	second.Shot("real-range")
	if b.reaches("ws01", dc) {
		t.Error("ws01 still reaches dc01")
	}

	operator.Press("#tabs a", "Terminal")
	operator.Type("#terminal-host", "ws01")
	operator.Press("#terminal-open", "")
	operator.Press("#confirm", "")
	operator.See("#terminal", "root@ws01")
	operator.Strike("echo $((6 * 7))-$(hostname)\n")
	operator.See("#terminal", "42-ws01")
	operator.Shot("real-terminal")
	first.Press("#tabs a", "Search")
	first.Type("#search-text", "\n")
	first.See("#search-results", "Downloads")
	first.Shot("real-search")

	second.Press("#report", "")
	second.Type(`[name="patient_zero_host"]`, "ws01")
	second.Press("#confirm", "Submit")
	second.See("#timeline", "analyst1: approved the request to isolate ws01")
	second.See("#score", "not comparable")
	second.Shot("real-debrief")

	ledgers, _ := filepath.Glob(filepath.Join(out, "*", "ledger.jsonl"))
	b.run(t, "ledger", "verify", ledgers[0])
	written, _ := os.ReadFile(ledgers[0])
	for _, want := range []string{`"principal":"analyst1".*"decision":"approved"`, `"principal":"analyst2".*"submit_report"`, `"kind":"terminal","principal":"instructor"`} {
		if !regexp.MustCompile(want).Match(written) {
			t.Errorf("the ledger has no record like %s", want)
		}
	}
	if !b.reaches("ws01", dc) {
		t.Error("the revert left ws01 cut off")
	}
}
