// Package epochtest simulates a range, so that epochs can be tested without
// VMs or a search cluster. Logons are real SSH; commands are noted, not run.
package epochtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/inventory"
)

const baselineSetpoint = 50

// Range is a simulated range. It implements [epoch.Range].
type Range struct {
	Spec     *inventory.Range
	machines remote.Machines

	mu        sync.Mutex
	log       []string
	faults    map[string][]error
	contained []string          // hosts, users, domains and addresses
	owned     map[string]string // the owners of processes and files, by HOST:PID and HOST:PATH
	logons    map[io.Closer]string
	calls     map[string]string // the domains of dropped scripts, by HOST:PATH
	setpoint  int
	telemetry *telemetry
}

// Demo returns the demo range's declaration.
func Demo(tb testing.TB) *inventory.Range { return gatewaytest.Demo(tb) }

// New returns a simulation of the range.
func New(spec *inventory.Range) *Range {
	r := &Range{Spec: spec, machines: remote.Machines{}, faults: map[string][]error{}, logons: map[io.Closer]string{}, owned: map[string]string{}, calls: map[string]string{}, setpoint: baselineSetpoint}
	for i := range spec.Hosts {
		r.machines[spec.Hosts[i].Name] = newGuest(r, &spec.Hosts[i])
	}
	return r
}

// Lab returns a lab on r.
func (r *Range) Lab() *epoch.Lab { return &epoch.Lab{Spec: r.Spec, Range: r, Watch: r.watch} }

// Log lists what has happened, such as "Revert", "Isolate ws01" or "ws01 clerk1: hostname".
func (r *Range) Log() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.log)
}

// Fail gives the results of the next calls of a method, nil for one that works.
// "Command" stands for the commands of domain users, and "Status" for the way back of their exit status.
func (r *Range) Fail(method string, results ...error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults[method] = results
}

func (r *Range) fault(method string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	results := r.faults[method]
	if len(results) == 0 {
		return nil
	}
	r.faults[method] = results[1:]
	return results[0]
}

func (r *Range) note(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(r.log, line)
}

// change notes a call and, unless it is to fail, carries it out.
func (r *Range) change(method, target string, apply func()) error {
	r.note(strings.TrimSpace(method + " " + target))
	if err := r.fault(method); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	apply()
	return nil
}

// Machines returns the simulated guests.
func (r *Range) Machines(context.Context) (remote.Machines, error) { return r.machines, nil }

// Password returns a user's password at the baseline.
func (r *Range) Password(user string) (string, error) { return "secret-of-" + user, nil }

// Verify does nothing, unless it is to fail.
func (r *Range) Verify(context.Context) error { return r.change("Verify", "", func() {}) }

// Revert undoes containment and the setpoint, and ends every logon.
func (r *Range) Revert(context.Context) error {
	return r.change("Revert", "", func() {
		r.contained, r.setpoint = nil, baselineSetpoint
		for conn := range r.logons {
			conn.Close()
		}
		clear(r.logons)
		clear(r.owned)
	})
}

// Isolate cuts a host off from the others and from the directory.
func (r *Range) Isolate(_ context.Context, host string) error {
	return r.change("Isolate", host, func() { r.contained = append(r.contained, host) })
}

// Release undoes Isolate.
func (r *Range) Release(_ context.Context, host string) error {
	return r.change("Release", host, func() {
		r.contained = slices.DeleteFunc(r.contained, func(name string) bool { return name == host })
	})
}

// BlockDomain makes the commands that name a domain fail.
func (r *Range) BlockDomain(_ context.Context, domain string) error {
	return r.change("BlockDomain", domain, func() { r.contained = append(r.contained, domain) })
}

// ResetUser ends a user's logons and refuses new ones.
func (r *Range) ResetUser(_ context.Context, user string) error { return r.shutOut("ResetUser", user) }

// DisableUser does the same.
func (r *Range) DisableUser(_ context.Context, user string) error {
	return r.shutOut("DisableUser", user)
}

func (r *Range) shutOut(method, user string) error {
	return r.change(method, user, func() {
		r.contained = append(r.contained, user)
		for conn, owner := range r.logons {
			if owner == user {
				conn.Close()
			}
		}
	})
}

// BlockAddress cuts off the host that has the address, or for the sink's makes the commands that call it fail.
func (r *Range) BlockAddress(_ context.Context, address netip.Addr) error {
	name := address.String()
	if address != r.sink() {
		name = cmp.Or(r.Spec.Resolve(catalog.Host, name), name)
	}
	return r.change("BlockAddress", address.String(), func() { r.contained = append(r.contained, name) })
}

func (r *Range) sink() netip.Addr { return r.Spec.Networks[0].Gateway() }

// Own gives a user a process or a file, named as ws01:1234 or ws01:/path. A dropped script is its user's by itself.
func (r *Range) Own(user, target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.owned[target] = user
}

// EndProcess takes a process that [Range.Own] has made.
func (r *Range) EndProcess(_ context.Context, host string, pid int) (string, error) {
	return r.seize("EndProcess", catalog.Process, catalog.OnHost(host, strconv.Itoa(pid)))
}

// QuarantineFile takes a file that a user owns.
func (r *Range) QuarantineFile(_ context.Context, host, path string) (string, error) {
	return r.seize("QuarantineFile", catalog.File, catalog.OnHost(host, path))
}

func (r *Range) seize(method string, kind *catalog.Target, target string) (owner string, err error) {
	err = r.change(method, target, func() {
		owner = r.owned[target]
		delete(r.owned, target)
	})
	if err == nil && owner == "" {
		err = catalog.TargetError("there is no such " + kind.Name)
	}
	return owner, err
}

// Plant returns a tank whose level is its setpoint.
func (r *Range) Plant(context.Context) (epoch.Plant, error) {
	blind := slices.ContainsFunc(slices.Concat(r.Spec.HostsThat(catalog.RunsProcess), r.Spec.HostsThat(catalog.ShowsProcess)),
		func(host *inventory.Host) bool { return r.isContained(host.Name) })
	err := r.fault("Plant")
	r.mu.Lock()
	defer r.mu.Unlock()
	return epoch.Plant{Level: float64(r.setpoint), Setpoint: r.setpoint, Unsafe: r.setpoint > 80, View: !blind}, err
}

func (r *Range) isContained(names ...string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(r.contained, name) })
}

func (r *Range) guestAt(address netip.Addr) *guest {
	for _, machine := range r.machines {
		if slices.Contains(machine.Host().Addresses, address) {
			return machine.(*guest)
		}
	}
	return nil
}

func (r *Range) reaches(from, to *inventory.Host, port int) bool {
	_, open := r.Spec.Route(from, to, port)
	return open && !r.isContained(from.Name, to.Name)
}

func (r *Range) logOn(host, user, password string, conn io.Closer) error {
	if want, _ := r.Password(user); password != want || r.isContained(host, user) {
		return errors.New("logon refused")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logons[conn] = user
	return nil
}

var (
	namedDomain = regexp.MustCompile(`(?:http://|[)'"]\.)([a-z0-9.-]+\.(?:test|example))`)
	namedScript = regexp.MustCompile(`sh (-e )?"\$HOME(/Downloads/[^"]+)"`)
	modbusCall  = regexp.MustCompile(`modbus (read|write) (\S+) 0 ?(\d*)`)
)

// execute gives a domain user's command the effect and the result that it would have in a guest.
func (r *Range) execute(host *inventory.Host, user, line string) error {
	r.note(fmt.Sprintf("%s %s: %s", host.Name, user, line))
	if err := r.fault("Command"); err != nil {
		return err
	}
	r.observe(host.Name, user, line)
	if script := namedScript.FindStringSubmatch(line); script != nil {
		return r.runScript(host.Name, user, line, "/home/"+user+script[2], script[1] != "")
	}
	if strings.Contains(line, "http://") && r.isContained(r.sink().String()) {
		return errors.New("the sink does not answer")
	}
	if domain := namedDomain.FindStringSubmatch(line); domain != nil && r.isContained(host.Name, domain[1]) {
		return errors.New("could not resolve " + domain[1])
	}
	call := modbusCall.FindStringSubmatch(line)
	if call == nil {
		return nil
	}
	if !r.reaches(host, r.guestAt(netip.MustParseAddr(call[2])).host, 502) {
		return errors.New("the PLC does not answer")
	}
	if value, err := strconv.Atoi(call[3]); err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.setpoint = value
	}
	return nil
}

// runScript drops a script, whose call may fail unnoticed, or runs one again, which needs both the file and the call.
func (r *Range) runScript(host, user, line, path string, again bool) error {
	file := catalog.OnHost(host, path)
	r.mu.Lock()
	if !again {
		r.owned[file], r.calls[file] = user, ""
		if domain := namedDomain.FindStringSubmatch(line); domain != nil {
			r.calls[file] = domain[1]
		}
	}
	owner, domain := r.owned[file], r.calls[file]
	r.mu.Unlock()
	switch {
	case owner == "":
		return errors.New("cannot open " + path)
	case again && domain != "" && r.isContained(host, domain, r.sink().String()):
		return errors.New("could not reach " + domain)
	}
	return nil
}
