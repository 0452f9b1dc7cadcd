package images

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// plantRange ends in its list of hosts, so that tests can add more.
const plantRange = `version: 1
name: works
networks:
  - {name: it, cidr: 10.1.0.0/24}
  - {name: ot, cidr: 10.2.0.0/24}
flows:
  - {from: desk, to: tank, ports: [tcp/502, udp/100-200, icmp]}
  - {from: ot, to: it}
domain:
  name: works.test
  groups: [Plant Staff]
  users: [{name: ann, groups: [Plant Staff]}]
  shares: [{name: plans, host: desk, groups: [Plant Staff]}]
hosts:
  - {name: desk, roles: [member, hmi], address: 10.1.0.11}
  - {name: edge, roles: [router]}
  - {name: ad1, roles: [dc], address: 10.1.0.5}
  - {name: ad2, roles: [dc], address: 10.1.0.6}
  - {name: tank, roles: [plc], address: 10.2.0.10}
`

// call is a command or a file that a fake guest received.
type call struct {
	host  string
	args  []string
	input string
}

// runs reports whether the call is one of the role scripts.
func (c call) runs(script string) bool { return strings.Contains(c.input, linuxFile(script)) }

// fakeRange is a range whose guests only record what they are sent.
type fakeRange struct {
	*Guests
	all remote.Machines
	// answer, if set, decides how commands end.
	answer func(call) remote.Result
	// servers maps "host address" to where a Dial from that guest leads.
	servers  map[string]string
	probeErr error

	mu    sync.Mutex
	calls []call
}

// newFakeRange loads a range file, with other files beside it.
func newFakeRange(t *testing.T, text string, files map[string]string) *fakeRange {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		mustWrite(t, filepath.Join(dir, name), content)
	}
	mustWrite(t, filepath.Join(dir, "range.yaml"), text)
	spec, err := inventory.Load(filepath.Join(dir, "range.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	spec.Proxmox = &inventory.Proxmox{Management: inventory.Management{CIDR: netip.MustParsePrefix("10.254.0.0/22")}}
	r := &fakeRange{all: remote.Machines{}}
	r.Guests = NewGuests(Options{Range: spec, StateDir: filepath.Join(dir, "state"), CacheDir: filepath.Join(dir, "cache"), Telemetry: r})
	r.program = []byte("program")
	for i, host := range spec.Hosts {
		r.all[host.Name] = fakeGuest{r: r, host: &spec.Hosts[i]}
	}
	return r
}

func mustWrite(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func (r *fakeRange) Token(host string) (string, error)                { return "token-of-" + host, nil }
func (r *fakeRange) AwaitProbe(context.Context, string, string) error { return r.probeErr }

func (r *fakeRange) record(c call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, c)
}

// ran returns the place of a host's first run of a script among all calls, or -1.
func (r *fakeRange) ran(host, script string) int {
	for i, c := range r.calls {
		if c.host == host && c.runs(script) {
			return i
		}
	}
	return -1
}

type fakeGuest struct {
	remote.Machine
	r    *fakeRange
	host *inventory.Host
}

func (g fakeGuest) Host() *inventory.Host { return g.host }

func (g fakeGuest) Agent(ctx context.Context, cmd remote.Command) (remote.Result, error) {
	return g.Run(ctx, cmd)
}

func (g fakeGuest) Run(_ context.Context, cmd remote.Command) (remote.Result, error) {
	c := call{g.host.Name, cmd.Args, string(cmd.Stdin)}
	g.r.record(c)
	if g.r.answer != nil {
		return g.r.answer(c), nil
	}
	return remote.Result{Stdout: fmt.Appendln(nil, time.Now().UnixNano())}, nil
}

func (g fakeGuest) Put(_ context.Context, path string, mode fs.FileMode, content io.Reader) error {
	data, err := io.ReadAll(content)
	g.r.record(call{g.host.Name, []string{"put", path, mode.String()}, string(data)})
	return err
}

func (g fakeGuest) Dial(_ context.Context, address string) (net.Conn, error) {
	return net.Dial("tcp", g.r.servers[g.host.Name+" "+address])
}
