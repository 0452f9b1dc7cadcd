package images

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/guest/plantstate"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/testutil/simclock"
)

func TestConfigureFollowsDependenciesAndHidesSecrets(t *testing.T) {
	r := newFakeRange(t, plantRange, nil)
	if err := r.Configure(t.Context(), r.all, slices.Collect(maps.Keys(r.all))); err != nil {
		t.Fatal(err)
	}
	order := []int{
		max(r.ran("edge", "router.sh"), r.ran("ad1", "dc.sh")),
		r.ran("ad2", "dc.sh"), r.ran("desk", "member.sh"), r.ran("tank", "service.sh"),
	}
	if order[0] < 0 || !slices.IsSorted(order) {
		t.Errorf("forest, replica, member and sensor came at %v", order)
	}
	password, _ := r.Password("Administrator")
	if !strings.Contains(r.calls[order[2]].input, password) || !strings.Contains(r.calls[order[3]].input, "token-of-tank") {
		t.Error("a script lacks its secret")
	}
	for _, c := range r.calls {
		if line := strings.Join(c.args, " "); strings.Contains(line, password) || strings.Contains(line, "token-of") {
			t.Errorf("a secret is on a command line of %s", c.host)
		}
	}
}

func TestConfigureTouchesOnlyWhatAChangeConcerns(t *testing.T) {
	for changed, want := range map[string][]string{"tank": {"tank"}, "ad1": {"ad1", "ad2", "desk"}} {
		r := newFakeRange(t, plantRange, nil)
		if err := r.Configure(t.Context(), r.all, []string{changed}); err != nil {
			t.Fatal(err)
		}
		touched := map[string]bool{}
		for _, c := range r.calls {
			touched[c.host] = true
		}
		if got := slices.Sorted(maps.Keys(touched)); !slices.Equal(got, want) || r.ran("desk", "service.sh") >= 0 {
			t.Errorf("a change to %s touched %v, want %v and the others' joins only", changed, got, want)
		}
	}
}

func TestAFailedStepNamesHostAndStepAndStopsLaterStages(t *testing.T) {
	r := newFakeRange(t, plantRange, nil)
	r.answer = func(c call) remote.Result {
		if c.runs("member.sh") {
			return remote.Result{Status: 1, Stderr: []byte("the attempted logon is invalid")}
		}
		return remote.Result{}
	}
	wantError(t, r.Configure(t.Context(), r.all, []string{"desk"}), "desk: joining the domain: exit status 1: the attempted logon is invalid")
	if r.ran("desk", "service.sh") >= 0 {
		t.Error("the next stage ran")
	}
}

const ownHost = "  - {name: web, address: 10.1.0.20, files: [{from: page, to: /srv/page, mode: '0640'}], scripts: [a.sh, b.py]}\n"

func ownFiles() map[string]string {
	return map[string]string{"page": "one\r\n", "a.sh": "\ufeffecho a\r\n", "b.py": "#!/usr/bin/python3\n"}
}

func TestOwnFilesAreCopiedAsTheyAreAndScriptsRunInOrder(t *testing.T) {
	r := newFakeRange(t, plantRange+ownHost, ownFiles())
	if err := r.Configure(t.Context(), r.all, []string{"web"}); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range r.calls[r.ran("web", "service.sh")+1:] {
		got = append(got, strings.Join(c.args, " ")+"|"+c.input)
	}
	want := []string{
		"put /srv/page -rw-r-----|one\r\n",
		"put /var/lib/labctl/scripts/a.sh -rwx------|echo a\n", "bash /var/lib/labctl/scripts/a.sh|",
		"put /var/lib/labctl/scripts/b.py -rwx------|#!/usr/bin/python3\n", "/var/lib/labctl/scripts/b.py|",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFingerprintsChangeWithTheHostsConcerned(t *testing.T) {
	fingerprints := func(text string, files map[string]string) map[string]string {
		r, sums := newFakeRange(t, text, files), map[string]string{}
		for name, m := range r.all {
			var err error
			if sums[name], err = r.Fingerprint(m.Host()); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := os.Stat(r.stateDir); err == nil {
			t.Error("Fingerprint wrote state")
		}
		return sums
	}
	before := fingerprints(plantRange+ownHost, ownFiles())
	for _, c := range []struct{ from, to, want string }{
		{"", "", ""}, {"tcp/502", "tcp/503", "edge"}, {"name: ann", "name: bea", "ad1"}, {"echo a", "echo b", "web"}, {"one\r", "two", "web"},
	} {
		files := ownFiles()
		for name, content := range files {
			files[name] = strings.ReplaceAll(content, c.from, c.to)
		}
		after := fingerprints(strings.ReplaceAll(plantRange, c.from, c.to)+ownHost, files)
		maps.DeleteFunc(after, func(name, sum string) bool { return before[name] == sum })
		if got := strings.Join(slices.Sorted(maps.Keys(after)), " "); got != c.want {
			t.Errorf("%q to %q changed %q, want %q", c.from, c.to, got, c.want)
		}
	}
}

func TestCheckNamesWhatFailed(t *testing.T) {
	clock := func(off time.Duration) remote.Result {
		return remote.Result{Stdout: fmt.Appendln(nil, time.Now().Add(off).UnixNano())}
	}
	r := newFakeRange(t, plantRange, nil)
	if err := r.Check(t.Context(), r.all["ad1"], "ab"); err != nil || len(r.calls) != 1 {
		t.Errorf("a healthy guest: got %v after %d commands", err, len(r.calls))
	}
	r.probeErr = errors.New("nothing arrived")
	wantError(t, r.Check(t.Context(), r.all["ad1"], "ab"), "fresh event: nothing arrived")
	for want, result := range map[string]remote.Result{
		"behind the controller's": clock(-time.Hour), "ahead of the controller's": clock(time.Hour),
		"domain trust: no": {Status: 1, Stderr: []byte("domain trust: no\n")},
	} {
		r.answer = func(call) remote.Result { return result }
		wantError(t, r.Check(t.Context(), r.all["ad1"], "ab"), want)
	}
}

func TestCheckStaleSetsTheClockAgainOnlyIfItMust(t *testing.T) {
	for _, c := range []struct {
		off          time.Duration // the guest's clock, from the time that it was last given
		first, later time.Duration // how long the first command takes to start, and the others
		commands     int
		want         string
	}{
		{0, 0, 0, 1, ""},
		{0, 5 * time.Second, 0, 2, ""},
		{0, 5 * time.Second, 5 * time.Second, 6, "behind the controller's"},
		{-time.Hour, 0, 0, 1, "behind the controller's"},
		{time.Hour, 0, 0, 1, "ahead of the controller's"},
	} {
		simclock.Test(t, func(t *testing.T) {
			r, given := newFakeRange(t, plantRange, nil), time.Now()
			r.answer = func(sent call) remote.Result {
				if sent.runs("check.sh") {
					time.Sleep(c.first)
				} else if strings.HasPrefix(sent.args[1], "--set") {
					given = time.Now()
					time.Sleep(c.later)
				}
				return remote.Result{Stdout: fmt.Appendln(nil, given.Add(c.off).UnixNano())}
			}
			err := r.CheckStale(t.Context(), r.all["ad1"], "ab")
			if len(r.calls) != c.commands || (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("%+v: got %v after %d commands", c, err, len(r.calls))
			}
		})
	}
	r := newFakeRange(t, plantRange, nil)
	r.probeErr = errors.New("nothing arrived")
	wantError(t, r.CheckStale(t.Context(), r.all["ad1"], "ab"), "fresh event: nothing arrived")
}

// serveState answers with each body in turn, and then stays at the last.
func serveState(t *testing.T, bodies ...string) string {
	var asked atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Write([]byte(bodies[min(int(asked.Add(1)), len(bodies))-1]))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestCheckWaitsForTheHMIsView(t *testing.T) {
	r := newFakeRange(t, plantRange, nil)
	r.servers = map[string]string{"desk 127.0.0.1:8080": serveState(t, `{"live":false}`, `{"live":true}`)}
	if err := r.Check(t.Context(), r.all["desk"], ""); err != nil {
		t.Error(err)
	}
	r.servers["desk 127.0.0.1:8080"] = serveState(t, `{"live":false}`)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	wantError(t, r.Check(ctx, r.all["desk"], ""), "view: the HMI has no reading")
}

func TestContainmentRefusesBadTargetsBeforeAnyGuest(t *testing.T) {
	r := newFakeRange(t, plantRange, nil)
	for _, domain := range []string{"", "#", "a.test/10.0.0.1", "a.test\nno-hosts", "a..test", strings.Repeat("a.", 200) + "test"} {
		wantError(t, r.BlockDomain(t.Context(), r.all, domain), "not a domain name")
	}
	wantError(t, r.BlockDomain(t.Context(), r.all, "DESK.works.test"), "a host of the range")
	for _, user := range []string{"root", "administrator", "*"} {
		wantError(t, r.ResetUser(t.Context(), r.all, user), "no domain user")
	}
	if len(r.calls) > 0 {
		t.Errorf("%s was sent a command", r.calls[0].host)
	}
}

func TestResetChangesEveryControllerBeforeItEndsLogons(t *testing.T) {
	r := newFakeRange(t, plantRange, nil)
	before, _ := r.Password("ann")
	if err := r.ResetUser(t.Context(), r.all, "Ann"); err != nil {
		t.Fatal(err)
	}
	if first, second := r.ran("ad1", "set-password.sh"), r.ran("ad2", "set-password.sh"); min(first, second) < 0 || r.ran("desk", "end-logons.sh") < max(first, second) {
		t.Error("the logons did not end after both controllers had the new password")
	}
	if after, _ := r.Password("ann"); after != before {
		t.Error("the baseline's password changed")
	}
}

func TestPasswords(t *testing.T) {
	r := newFakeRange(t, plantRange, nil)
	path := filepath.Join(r.stateDir, "passwords.json")
	ann, _ := r.Password("ann")
	other, _ := newFakeRange(t, plantRange, nil).Password("ann")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || ann == other {
		t.Errorf("want a private file and other passwords for another range: %v", err)
	}
	sample, _ := os.ReadFile("testdata/passwords-v1.json")
	mustWrite(t, path, string(sample))
	if got, err := r.Password("ann"); got != "Z-9x0aad627df4232c5353ead49d" {
		t.Errorf("the sample gives %q, %v", got, err)
	}
	for content, want := range map[string]string{`{"version":2,"seed":[]}`: "newer labctl", `{"version":1`: "is damaged"} {
		mustWrite(t, path, content)
		_, err := r.Password("ann")
		wantError(t, err, want)
	}
}

func TestPlantJoinsTankAndView(t *testing.T) {
	r := newFakeRange(t, plantRange, nil)
	r.servers = map[string]string{
		"tank 127.0.0.1:8502": serveState(t, `{"level":90,"setpoint":95,"unsafe":true,"unsafe_seconds":5}`),
		"desk 127.0.0.1:8080": serveState(t, `{"live":false,"blind_seconds":7}`),
	}
	if got, err := plantstate.Read(t.Context(), r.spec, r.all); err != nil || got != (plantstate.Reading{Level: 90, Setpoint: 95, Unsafe: true, UnsafeSeconds: 5, BlindSeconds: 7}) {
		t.Errorf("got %+v, %v", got, err)
	}
	delete(r.all, "desk")
	_, err := plantstate.Read(t.Context(), r.spec, r.all)
	wantError(t, err, "the HMI on desk")
}
