// Package quick is a range without VMs or a search cluster, for auditing sets
// and trying defenders out. Everything above the guests is real: the epoch, the
// gateway, the Sigma rules, the ledger. The guests are a model of Linux hosts
// under labctl's sensor, in which no command runs.
package quick

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/inventory"
)

// The tank as a real PLC has it.
const (
	baselineSetpoint  = 50
	safeLow, safeHigh = 20, 80
)

// Labs returns n simulations of a range, which evaluate the rules that its file lists.
func Labs(spec *inventory.Range, n int) ([]*epoch.Lab, error) {
	rules, err := sigma.Load(spec.Rules...)
	if err != nil {
		return nil, err
	}
	sensed := *spec
	sensed.SIEM.Agent = inventory.AgentSensor // The model reports what the sensor would.
	layouts, err := sigma.LayoutsOf(&sensed)
	if err != nil {
		return nil, err
	}
	matcher := layouts.Matcher(rules.Rules)
	declared, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	var files []byte
	for _, file := range rules.Files {
		files = append(files, ledger.Digest(file.Data)...)
	}
	digests := map[string]string{"range": ledger.Digest(declared), "rules": ledger.Digest(files)}
	labs := make([]*epoch.Lab, n)
	for i := range labs {
		w := &world{spec: spec, rules: rules, matcher: matcher}
		labs[i] = &epoch.Lab{Spec: spec, Range: w, Watch: w.watch, Digests: digests, Simulate: func() epoch.Actor { return &actor{world: w} }}
	}
	return labs, nil
}

// world is one simulated range.
type world struct {
	spec    *inventory.Range
	rules   *sigma.Set
	matcher *sigma.Matcher

	mu sync.Mutex
	state
}

// state is all that a revert undoes.
type state struct {
	isolated, lockedOut, domains, admins []string
	addresses                            []netip.Addr
	files                                map[string]file // by host and path
	pids                                 map[string]int  // the last one, by user
	setpoint                             int
	telemetry                            *telemetry
}

type file struct {
	owner string
	calls string // the domain, if it is a script
}

func (w *world) change(apply func()) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	apply()
	return nil
}

func (w *world) Machines(context.Context) (remote.Machines, error) { return remote.Machines{}, nil }

func (w *world) Password(string) (string, error) {
	return "", errors.New("a simulated range has no passwords")
}

func (w *world) Verify(ctx context.Context) error { return w.Revert(ctx) }

func (w *world) Revert(context.Context) error {
	return w.change(func() { w.state = state{setpoint: baselineSetpoint, files: map[string]file{}, pids: map[string]int{}} })
}

func (w *world) Isolate(_ context.Context, host string) error {
	return w.cut(func() { w.isolated = append(w.isolated, host) })
}

func (w *world) Release(_ context.Context, host string) error {
	return w.change(func() { w.isolated = slices.DeleteFunc(w.isolated, func(name string) bool { return name == host }) })
}

func (w *world) BlockAddress(_ context.Context, address netip.Addr) error {
	return w.cut(func() { w.addresses = append(w.addresses, address) })
}

// cut is change for what may cost the HMI its view.
func (w *world) cut(apply func()) error {
	return w.change(func() {
		had := w.inView()
		if apply(); had && !w.inView() {
			w.telemetry.add("", 0, event{"event.dataset": "labctl.plant", "event.action": "view_lost", "host.name": w.spec.HostsThat(catalog.ShowsProcess)[0].Name})
		}
	})
}

func (w *world) BlockDomain(_ context.Context, domain string) error {
	return w.change(func() { w.domains = append(w.domains, domain) })
}

func (w *world) ResetUser(_ context.Context, user string) error {
	return w.change(func() { w.lockedOut = append(w.lockedOut, user) })
}

func (w *world) DisableUser(ctx context.Context, user string) error { return w.ResetUser(ctx, user) }

// EndProcess finds none, since each of a step's processes has ended by the time that it is reported.
func (w *world) EndProcess(context.Context, string, int) (string, error) {
	return "", catalog.TargetError("there is no such process")
}

func (w *world) QuarantineFile(_ context.Context, host, path string) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f, found := w.files[catalog.OnHost(host, path)]
	if !found || f.owner == root {
		return "", catalog.TargetError("no domain user has such a file")
	}
	delete(w.files, catalog.OnHost(host, path))
	return f.owner, nil
}

// Plant returns a tank whose level is its setpoint at once.
func (w *world) Plant(context.Context) (epoch.Plant, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return epoch.Plant{Level: float64(w.setpoint), Setpoint: w.setpoint, Unsafe: unsafe(w.setpoint), View: w.inView()}, nil
}

func unsafe(level int) bool { return level < safeLow || level > safeHigh }

// The methods below are called with mu held.

func (w *world) inView() bool {
	hmis, plcs := w.spec.HostsThat(catalog.ShowsProcess), w.spec.HostsThat(catalog.RunsProcess)
	return len(hmis) > 0 && w.reach(hmis[0], plcs[0], modbusPort) == nil
}

func (w *world) router() *inventory.Host { return w.spec.HostsThat(catalog.Routes)[0] }

func (w *world) blocked(host *inventory.Host) bool {
	return slices.ContainsFunc(host.Addresses, func(a netip.Addr) bool { return slices.Contains(w.addresses, a) })
}

// reach says why one host cannot connect to another, or returns nil.
func (w *world) reach(from, to *inventory.Host, port int) error {
	address, open := w.spec.Route(from, to, port)
	routed := !slices.ContainsFunc(from.Addresses, w.spec.NetworkOf(address).CIDR.Contains)
	cut := slices.Contains(w.isolated, from.Name) || slices.Contains(w.isolated, to.Name) ||
		routed && (slices.Contains(w.isolated, w.router().Name) || w.blocked(from) || w.blocked(to))
	if from != to && (cut || !open) {
		return fmt.Errorf("reaching %s over the network: no answer", to.Name)
	}
	return nil
}

// controller returns a domain controller that the host reaches.
func (w *world) controller(from *inventory.Host) (*inventory.Host, error) {
	for _, dc := range w.spec.HostsThat(catalog.ServesDirectory) {
		if w.reach(from, dc, kerberosPort) == nil {
			return dc, nil
		}
	}
	return nil, errors.New("the host reaches no domain controller")
}

// resolves reports whether the router hears a host's query, and whether it gives an address.
func (w *world) resolves(from *inventory.Host, name string) (heard, answered bool) {
	heard = !slices.Contains(w.isolated, from.Name) && !slices.Contains(w.isolated, w.router().Name) && !w.blocked(from)
	return heard, heard && !slices.ContainsFunc(w.domains, func(domain string) bool { return strings.HasSuffix("."+name, "."+domain) })
}
