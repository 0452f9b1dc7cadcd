package playbooks_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/internal/testutil/yamltest"
	"labctl.invalid/labctl.git/playbooks"
)

func TestEverySpellingOfANameProtects(t *testing.T) {
	const steps = isolate + ", {action: reset_user, target: e.user_id}"
	wantActions(t, play(t, custom(t, "", "min_level: high", steps), gatewaytest.Incident()...), "isolate ws01", "reset clerk1")
	for _, c := range [][2]string{
		{"WS01", "Clerk1"}, {"10.10.20.11", `CORP\clerk1`}, {"ws01.corp.range.test.", "clerk1@corp.range.test"},
		{"10.10.20.0/24", `CORP\clerk*`}, {"10.10.20.*", "clerk?"}, {"ws*.corp.range.test", "*"},
	} {
		p := custom(t, fmt.Sprintf("protected: {hosts: ['%s'], users: ['%s']},", c[0], c[1]), "min_level: high", steps)
		if actions := play(t, p, gatewaytest.Incident()...).Range.Actions(); len(actions) > 0 {
			t.Errorf("%v: %q", c, actions)
		}
	}
}

func TestNamesThatMatchNothing(t *testing.T) {
	demo := gatewaytest.Demo(t)
	for _, c := range [][3]string{
		{"protected: {hosts: [ws1]},", "", `[] test.yaml:1: protected.hosts[0]: the range has no host "ws1"; did you mean "ws01"?`},
		{"protected: {hosts: [10.10.20.12]},", "", `[] test.yaml:1: protected.hosts[0]: the range has no host`},
		{"protected: {hosts: [ot]},", "", "write 10.10.40.0/24 to protect its hosts"},
		{"protected: {users: [clerk3]},", "", `[] test.yaml:1: protected.users[0]: the range has no user "clerk3"`},
		{"protected: {users: [Administrator]},", "", "[] <nil>"},
		{"protected: {users: ['svc-*']},", "", `the range has no user "svc-*"] <nil>`},
		{"", "rules: ['*', No such rule]", `[] test.yaml:1: responses[0].trigger.rules[1]: the range has no rule "No such rule"`},
		{"", "rules: [reported_incident]", "[] <nil>"},
		{"", "tags: [atack.t1059*]", `[] test.yaml:1: responses[0].trigger.tags[0]: the range has no rule with the tag`},
		{"", "tags: [attack.t1*, attack.t9999]", `"attack.t9999"] <nil>`},
	} {
		if got := fmt.Sprintln(custom(t, c[0], c[1], isolate).Check(demo)); !strings.Contains(got, c[2]) {
			t.Errorf("%s%s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
	for _, name := range playbooks.Shipped() {
		if warnings, err := load(t, name).Check(demo); err != nil || warnings != nil {
			t.Errorf("%s: %v, %v", name, warnings, err)
		}
	}
	e := gatewaytest.New(t)
	e.LastCall()
	if err := custom(t, "protected: {hosts: [ws1]},", "", isolate).Run(t.Context(), e.Admit(gateway.Grant{Principal: "p"})); err == nil {
		t.Error("a playbook that was not checked ran with a misspelt host")
	}
}

func TestSlipsInAPlaybook(t *testing.T) {
	sample, err := os.ReadFile("testdata/v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	read := func(text []byte) (any, error) {
		p, err := playbooks.Parse("p.yaml", text)
		if err != nil {
			return nil, err
		}
		exported, err := p.CACAO(time.Time{})
		if err == nil {
			p, err = playbooks.ParseCACAO("p.json", exported) // which writes it in one form
		}
		if err != nil {
			t.Fatal(err)
		}
		return string(p.YAML()), nil
	}
	yamltest.CheckBlanks(t, sample, read, yamltest.Blanks{Refused: []string{
		".max_containments", ".dry_run", ".trigger", ".min_level", ".rules", ".tags", ".threshold", ".within", ".per", ".when", ".at_most", ".approval", ".release_after",
	}})
	yamltest.CheckRunTogether(t, sample, read, ".rules") // titles have spaces, so Check finds these
}

func TestStopOnFailureEndsTheResponse(t *testing.T) {
	const denied = "{action: isolate_host, target: e.host_id, approval: {timeout: 1ms, default: deny}, %s}, {action: reset_user, target: e.user_id}"
	for keys, want := range map[string][]string{
		"stop_on_failure: false": {"reset clerk1"}, "stop_on_failure: true": nil, "stop_on_failure: true, when: {evidence: e}": nil,
	} {
		exported, _ := custom(t, "", "min_level: high", fmt.Sprintf(denied, keys)).CACAO(time.Time{})
		p, err := playbooks.ParseCACAO("p.json", exported)
		if err != nil {
			t.Fatal(err)
		}
		wantActions(t, play(t, p, gatewaytest.Incident()...), want...)
	}
}

// overtaken is a session whose every request for approval a colleague makes needless.
type overtaken struct{ *gateway.Session }

func (overtaken) Approve(context.Context, string, string, string, []string, time.Duration, bool) (bool, error) {
	return false, gateway.ErrNeedless
}

func TestAnApprovalThatBecameNeedlessIsNoFailure(t *testing.T) {
	p := custom(t, "", "min_level: high",
		"{action: isolate_host, target: e.host_id, approval: {timeout: 1h, default: deny}, stop_on_failure: true}, {action: reset_user, target: e.user_id}")
	e := gatewaytest.New(t)
	e.Add(t, gatewaytest.Incident()...)
	e.LastCall()
	if err := p.Run(t.Context(), overtaken{e.Admit(gateway.Grant{Principal: p.Name()})}); err != nil {
		t.Fatal(err)
	}
	wantActions(t, e, "reset clerk1")
}

func TestImportTakesAFailureOrAnExceptionThatEnds(t *testing.T) {
	for name, stops := range map[string]bool{"on-success-only.json": true, "exception-ends.json": false} {
		data, err := os.ReadFile(testenv.Shared(t, filepath.Join("faults", "cacao", name)))
		if err != nil {
			t.Fatal(err)
		}
		if p, err := playbooks.ParseCACAO(name, data); err != nil || bytes.Contains(p.YAML(), []byte("stop_on_failure: true")) != stops {
			t.Errorf("%s: %v", name, err)
		}
	}
}
