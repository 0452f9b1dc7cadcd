package playbooks_test

import (
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/playbooks"
)

func TestProblemsNameTheirLines(t *testing.T) {
	_, err := playbooks.Parse("bad.yaml", []byte(`version: 1
name: Bad Name
max_containments: -1
protected: {hosts: ["dc["]}
responses:
  - name: r
    trigger: {min_lvl: high}
    steps:
      - {action: isolate_host, target: ws01}
      - {evidence: a, query: SELECT nope FROM events}
      - {evidence: b, query: DELETE FROM events}
      - {evidence: c, query: "SELECT host_id FROM events WHERE host_id = :hots"}
      - {evidence: d, query: SELECT host_id FROM events, target: d.host_id}
      - {action: isolate_host, target: d.host}
      - {action: isolate_host, target: d.host_id}
      - {action: reset_user, target: z.user_id, release_after: 1m}
      - {action: wipe_host, target: a.host_id, approval: {timeout: 1m}}
      - {when: {evidence: d, at_least: 3, at_most: 2}}
report: SELECT :host
`))
	for _, want := range []string{
		"bad.yaml:2: name", "bad.yaml:3: max_containments", `:4: protected.hosts[0]: "dc[" is not a valid pattern`, `:7: responses[0].trigger: unknown key "min_lvl"`,
		`:9: responses[0].steps[0].target: got "ws01", want EVIDENCE.COLUMN`, "no such column: nope", ":11: responses[0].steps[2].query: only SELECT",
		`"hots"`, ":13: responses[0].steps[4].target: only an action", `d has no column "host"`, ":15: responses[0].steps[6].target: the query of d must also select",
		`no earlier step has the evidence "z"`, ":16: responses[0].steps[7].release_after", `"wipe_host"`, `the key "default" is missing`,
		"want 0 <= at_least <= at_most", ":18: responses[0].steps[9]: want either", "bad.yaml:19: report",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %q", want)
		}
	}
	if t.Failed() {
		t.Log(err)
	}
}

func TestNewerVersionIsRefusedAsSuch(t *testing.T) {
	_, err := playbooks.Parse("new.yaml", []byte("version: 2\nname: x\nnovelty: true\n"))
	if err == nil || !strings.Contains(err.Error(), "upgrade labctl") || strings.Contains(err.Error(), "novelty") {
		t.Errorf("got %v", err)
	}
}

func TestWindowsEncodingGivesTheSamePlaybook(t *testing.T) {
	p := load(t, "testdata/v1.yaml")
	saved, err := playbooks.Parse("saved.yaml", []byte("\ufeff"+strings.ReplaceAll(string(p.YAML()), "\n", "\r\n")))
	if err != nil || saved.Digest() != p.Digest() {
		t.Errorf("got %v, or another digest", err)
	}
}

func TestExampleInTheDocs(t *testing.T) {
	p, err := playbooks.Parse("playbooks.md", []byte(gatewaytest.Example(t, "playbooks.md", "yaml")))
	if err != nil {
		t.Fatal(err)
	}
	e := gatewaytest.New(t)
	e.Add(t, gatewaytest.Incident()...)
	finish := start(t, e, p, 0)
	asked := e.Await(t, func(item gateway.Item) bool { return item.Approval != nil }).Approval
	if _, err := e.Admit(gateway.Grant{Principal: "ana", Approver: true}).Decide(asked.ID, true, ""); err != nil {
		t.Fatal(err)
	}
	finish()
	wantActions(t, e, "isolate ws01")
}
