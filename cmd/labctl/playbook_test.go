package main

import (
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
)

// commandCase is a command line with its exit status and a piece of its output.
type commandCase struct {
	args   []string
	status int
	says   string
}

func runPlaybookCommands(t *testing.T, cases []commandCase) {
	t.Helper()
	for _, c := range cases {
		stdout, stderr, status := labctl(t, append([]string{"playbook"}, c.args...)...)
		if status != c.status || !strings.Contains(stdout+stderr, c.says) {
			t.Errorf("%q: got status %d and %s%s, want %d and %q", c.args, status, stdout, stderr, c.status, c.says)
		}
	}
}

func TestPlaybookFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("bad.yaml", []byte("version: 1\nname: bad\ndryrun: true\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	runPlaybookCommands(t, []commandCase{
		{[]string{"list"}, 0, "trigger-happy"},
		{[]string{"show", "passive", "--json"}, 0, `"yaml":"version: 1`},
		{[]string{"show", "restraint"}, 2, "neither a file nor a shipped playbook"},
		{[]string{"export", "restrained", "--out", "r.json"}, 0, "Wrote r.json"},
		{[]string{"export", "passive", "--out", "r.json"}, 2, "pass --force"},
		{[]string{"import", "r.json", "--out", "r.yaml"}, 0, "Wrote r.yaml"},
		{[]string{"import", "bad.yaml"}, 2, "bad.yaml: line 1 is not JSON"},
		{[]string{"validate", "r.yaml"}, 0, "r.yaml is valid"},
		{[]string{"validate", "--json", "r.yaml", "bad.yaml"}, 2, `{"errors":["bad.yaml:3: unknown key`},
	})
}

func TestApprovalFromTheCommandLine(t *testing.T) {
	e, server := gatewaytest.New(t), gateway.NewServer()
	server.Attach(e.Gateway)
	listener := httptest.NewServer(server)
	defer listener.Close()
	answer := make(chan bool)
	go func() {
		approved, _ := e.Admit(gateway.Grant{Principal: "careful"}).Approve(t.Context(), "isolate_host", "ws01", "why", nil, time.Hour, false)
		answer <- approved
	}()
	e.Await(t, func(item gateway.Item) bool { return item.Approval != nil })
	t.Setenv("LABCTL_GATEWAY_URL", listener.URL)
	t.Setenv("LABCTL_GATEWAY_TOKEN", e.Admit(gateway.Grant{Principal: "ana", Approver: true}).Token())
	runPlaybookCommands(t, []commandCase{
		{[]string{"approvals"}, 0, `approval-1  isolate_host "ws01"  denied by default in`},
		{[]string{"approve", "approval-2"}, 1, "no approval"},
		{[]string{"approve", "approval-1", "--token-file", filepath.Join(t.TempDir(), "none")}, 2, "no such file"},
		{[]string{"approve", "approval-1"}, 0, "approved by ana"},
		{[]string{"deny", "approval-1"}, 1, "already approved by ana"},
		{[]string{"approvals"}, 0, "No request is waiting"},
	})
	if !<-answer {
		t.Error("the playbook was told no")
	}
}

func TestTheManualsPlaybookAndScenarioFitTheirSchemas(t *testing.T) {
	for _, kind := range []string{"playbook", "scenario"} {
		text, _, _ := labctl(t, "schema", kind)
		path := filepath.Join(t.TempDir(), "schema.json")
		var value any
		err := errors.Join(os.WriteFile(path, []byte(text), 0o600), yaml.Unmarshal([]byte(gatewaytest.Example(t, kind+"s.md", "yaml")), &value))
		if err == nil {
			err = jsonschema.NewCompiler().MustCompile(path).Validate(value)
		}
		if err != nil {
			t.Errorf("%s: %v", kind, err)
		}
	}
}

func TestValidateHoldsTriggersAgainstTheRules(t *testing.T) {
	newcomer(t)
	const steps = `steps: [{evidence: e, query: "SELECT event_id FROM events"}]`
	putFile(t, "own.yaml", "version: 1\nname: own\nresponses:\n- {name: r, trigger: {rules: [Our own rule]}, "+steps+"}\n")
	putFile(t, "rule.yml", "title: Our own rule\nlogsource: {product: linux, category: process_creation}\ndetection: {a: {Image: /bin/x}, condition: a}\nlevel: high\n")
	runPlaybookCommands(t, []commandCase{
		{[]string{"validate", "own.yaml"}, 2, `own.yaml:4: responses[0].trigger.rules[0]: the range has no rule "Our own rule"`},
		{[]string{"validate", "own.yaml", "-f", "missing.yaml"}, 2, "there is no range file missing.yaml"},
	})
	expect(t, "init", 0, "")
	runPlaybookCommands(t, []commandCase{
		{[]string{"validate", "own.yaml"}, 2, "the range has no rule"},
		{[]string{"validate", "restrained", "trigger-happy", "passive"}, 0, "passive is valid"},
	})
	putFile(t, "range.yaml", strings.Replace(string(readFile(t, "range.yaml")), "\nrules:", "\n#", 1)+"\nrules: [rule.yml]\n")
	runPlaybookCommands(t, []commandCase{{[]string{"validate", "own.yaml"}, 0, "own.yaml is valid"}})
}
