package images

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/guest/remote"
)

func TestEachDomainIsSetUpApart(t *testing.T) {
	text := plantRange + `  - {name: far1, roles: [dc], domain: Far.Test, address: 10.1.0.7}
  - {name: far2, roles: [member], domain: far.test, address: 10.1.0.8}
other_domains: [{name: far.test, users: [{name: bo}]}]
`
	r := newFakeRange(t, text, nil)
	must(t, r.Configure(t.Context(), r.all, slices.Collect(maps.Keys(r.all))))
	near, _ := r.Password("administrator@works.test")
	far, _ := r.Password("Administrator@far.test")
	for _, c := range [][3]string{
		{"far1", "dc.sh", "first_dc=''"}, {"far1", "dc.sh", "realm='FAR.TEST'"}, {"far2", "member.sh", "first_dc='far1.far.test'"},
		{"far2", "member.sh", far}, {"desk", "member.sh", near}, {"far2", "base.sh", "far2.far.test"}, {"edge", "router.sh", "server=/far.test/10.1.0.7"},
	} {
		if i := r.ran(c[0], c[1]); i < 0 || !strings.Contains(r.calls[i].input, c[2]) || near == far {
			t.Errorf("%s on %s lacks %q", c[1], c[0], c[2])
		}
	}

	r.calls = nil
	must(t, r.ResetUser(t.Context(), r.all, "ann"))
	must(t, r.Configure(t.Context(), r.all, []string{"ad1"}))
	if slices.ContainsFunc(r.calls, func(c call) bool { return strings.HasPrefix(c.host, "far") }) {
		t.Error("work on the first domain touched the other")
	}
}

func TestAHostWithNoAgentGetsNoneAndOwesNoEvent(t *testing.T) {
	r := newFakeRange(t, plantRange+"  - {name: quiet, address: 10.1.0.9, agent: none}\n", nil)
	r.probeErr = errors.New("no event")
	must(t, r.Configure(t.Context(), r.all, []string{"quiet"}))
	must(t, r.Check(t.Context(), r.all["quiet"], "ab"))
	if slices.ContainsFunc(r.calls, func(c call) bool { return strings.Contains(strings.Join(c.args, " "), programName) }) {
		t.Errorf("calls: %v", r.calls)
	}
	wantError(t, r.Check(t.Context(), r.all["tank"], "ab"), "no event")
}

type tunnelled struct{ remote.Machine }

func (tunnelled) Listen(context.Context) (net.Listener, error) {
	return net.Listen("tcp", "127.0.0.1:0")
}

func TestTheInternetIsOpenForScriptsAloneAndClosesAfterAFailure(t *testing.T) {
	r := newFakeRange(t, plantRange+"  - {name: web, address: 10.1.0.9, scripts: own.sh}\nsetup_internet: mirror.test\n", map[string]string{"own.sh": "false"})
	r.all["edge"] = tunnelled{r.all["edge"]}
	r.answer = func(c call) remote.Result {
		if line := strings.Join(c.args, " "); strings.Contains(line, "own.sh") || strings.Contains(line, "labctl_setup") {
			return remote.Result{Status: 1}
		}
		return remote.Result{}
	}
	wantError(t, r.Configure(t.Context(), r.all, []string{"web"}), "running own.sh")
	last := r.calls[len(r.calls)-1]
	if r.ran("edge", "internet.sh") < r.ran("web", "service.sh") || !last.runs("internet.sh") || !strings.Contains(last.input, "port=''") {
		t.Errorf("it opened at call %d, and the last call is %v", r.ran("edge", "internet.sh"), last)
	}
	wantError(t, r.checkInternet(t.Context(), r.all["edge"]), "exit status 1")
}
