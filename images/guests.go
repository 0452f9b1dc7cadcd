package images

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/go-multierror"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// Telemetry is what guests need of the SIEM.
type Telemetry interface {
	// Token returns the secret with which a host posts events to the intake.
	Token(host string) (string, error)
	// AwaitProbe returns once a process of the host's with word among its
	// arguments is searchable.
	AwaitProbe(ctx context.Context, host, word string) error
}

// Options are the arguments of [NewGuests].
type Options struct {
	// Range has its Proxmox and SIEM settings filled in.
	Range *inventory.Range
	// StateDir is the range's own folder, which keeps the seed of its passwords.
	StateDir string
	// CacheDir keeps labctl-guest and the agents' installers. Ranges may share it.
	CacheDir string
	// Telemetry must be set.
	Telemetry Telemetry
}

// Guests looks after the software in one range's guests. Its methods are safe
// for concurrent use.
type Guests struct {
	spec      *inventory.Range
	stateDir  string
	cacheDir  string
	telemetry Telemetry
	agent     agent
	// forest sets the secrets of one of the other domains apart. It is empty for the first.
	forest string

	mu      sync.Mutex
	program []byte // labctl-guest, once loaded
}

// NewGuests returns what provision.Open takes as a range's software. It
// touches neither a guest nor the disk.
func NewGuests(options Options) *Guests {
	g := &Guests{spec: options.Range, stateDir: options.StateDir, cacheDir: options.CacheDir, telemetry: options.Telemetry}
	g.agent = newAgent(g)
	return g
}

// in returns the guests as the set-up of a host's domain sees them, and the host among them.
func (g *Guests) in(host *inventory.Host) (*Guests, *inventory.Host) {
	if host.Domain == "" {
		return g, host
	}
	view := &Guests{spec: g.spec.In(host.Domain), stateDir: g.stateDir, cacheDir: g.cacheDir, forest: host.Domain + " "}
	return view, view.spec.Host(host.Name)
}

// stage orders steps across hosts: all finish one stage before any starts the next.
type stage int

const (
	stageBase    stage = iota // the host itself, the router and the forest
	stageReplica              // further domain controllers, and the range's own SIEM
	stageMember               // joins and shares
	stageAgent                // telemetry and the plant
	stageOwn                  // the user's files and scripts
	stageCount
)

// step is one thing done to one host. It is safe to repeat.
type step struct {
	stage stage
	// name follows the host's in progress and in errors: "joining the domain".
	name string
	// input is whatever decides the result, without secrets. Its JSON goes into
	// the host's fingerprint.
	input any
	run   func(ctx context.Context, m remote.Machine) error
}

// steps returns everything that sets a host up. It reads no secret and writes nothing.
func (g *Guests) steps(host *inventory.Host) ([]step, error) {
	sys := g.systemOf(host)
	steps, err := sys.steps(host)
	if err != nil {
		return nil, err
	}
	own, err := ownSteps(sys, host)
	return slices.Concat(steps, g.agentOf(host).steps(host), g.internetSteps(host), own), err
}

// Fingerprint digests what Configure would put into a host, but for secrets.
func (g *Guests) Fingerprint(host *inventory.Host) (string, error) {
	steps, err := g.steps(host)
	if err != nil {
		return "", fmt.Errorf("%s: %w", host.Name, err)
	}
	sum := sha256.New()
	for _, s := range steps {
		if err := json.NewEncoder(sum).Encode([]any{s.name, s.input}); err != nil {
			return "", fmt.Errorf("%s: %s: %w", host.Name, s.name, err)
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// Configure sets up the changed hosts, in parallel as far as they do not depend
// on each other. It may be cut off and called again. An error names the host and the step.
func (g *Guests) Configure(ctx context.Context, all remote.Machines, changed []string) error {
	plans, err := g.plan(changed)
	if err != nil {
		return err
	}
	for current := range stageCount {
		work := func() error {
			return onHosts(all, g.hostsIn(plans), func(m remote.Machine) error {
				return runStage(ctx, m, plans[m.Host().Name], current)
			})
		}
		if g.needsInternet(current, g.hostsIn(plans)) {
			err = g.WithInternet(ctx, all, work)
		} else {
			err = work()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// plan returns the steps to take by host. The first controller may have come
// back with a new forest, so when it changes the whole domain checks its join.
func (g *Guests) plan(changed []string) (map[string][]step, error) {
	rejoin := map[string]bool{}
	for _, first := range g.firstDCs() {
		rejoin[first.Domain] = slices.Contains(changed, first.Name)
	}
	plans := map[string][]step{}
	for i := range g.spec.Hosts {
		host := &g.spec.Hosts[i]
		steps, err := g.steps(host)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", host.Name, err)
		case slices.Contains(changed, host.Name):
			plans[host.Name] = steps
			continue
		case rejoin[host.Domain] && catalog.HasTrait(host.Roles, catalog.InDomain):
			plans[host.Name] = slices.DeleteFunc(steps, func(s step) bool { return s.stage != stageReplica && s.stage != stageMember })
		}
		if siem := g.ownSIEM(); siem != nil && slices.Contains(changed, siem.Name) { // It may know no agent.
			plans[host.Name] = append(plans[host.Name], g.agentOf(host).steps(host)...)
		}
	}
	return plans, nil
}

func (g *Guests) hostsIn(plans map[string][]step) []*inventory.Host {
	return g.hostsWhere(func(host *inventory.Host) bool { return len(plans[host.Name]) > 0 })
}

func runStage(ctx context.Context, m remote.Machine, steps []step, current stage) error {
	ctx = progress.Host(ctx, m.Host().Name)
	for _, s := range steps {
		if s.stage != current {
			continue
		}
		done := progress.Step(ctx, "%s", s.name)
		stepCtx, cancel := context.WithTimeout(ctx, stepTimeout)
		err := s.run(stepCtx, m)
		cancel()
		done()
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

// Retire makes the agent's server and the domain forget a host whose VM is
// gone. It may be repeated.
func (g *Guests) Retire(ctx context.Context, all remote.Machines, host string) error {
	if siem := g.ownSIEM(); siem == nil || all[siem.Name] != nil { // A new server knows no agent.
		if err := g.agent.retire(ctx, host); err != nil {
			return fmt.Errorf("removing the agent of %s: %w", host, err)
		}
	}
	kept := slices.DeleteFunc(g.firstDCs(), func(first *inventory.Host) bool { return first.Name == host || all[first.Name] == nil })
	return g.onSystems(all, kept, func(sys system, m remote.Machine) error {
		if err := sys.forget(ctx, m, host); err != nil {
			return fmt.Errorf("removing %s from the domain: %w", host, err)
		}
		return nil
	})
}

func (g *Guests) hostsWhere(keep func(*inventory.Host) bool) []*inventory.Host {
	var hosts []*inventory.Host
	for i := range g.spec.Hosts {
		if keep(&g.spec.Hosts[i]) {
			hosts = append(hosts, &g.spec.Hosts[i])
		}
	}
	return hosts
}

// firstDC returns the controller that creates the forest, or nil.
func (g *Guests) firstDC() *inventory.Host {
	if controllers := g.spec.HostsThat(catalog.ServesDirectory); len(controllers) > 0 {
		return controllers[0]
	}
	return nil
}

// firstDCs returns the first controller of each domain.
func (g *Guests) firstDCs() []*inventory.Host {
	seen := map[string]bool{}
	return g.hostsWhere(func(host *inventory.Host) bool {
		first := catalog.HasTrait(host.Roles, catalog.ServesDirectory) && !seen[host.Domain]
		seen[host.Domain] = seen[host.Domain] || first
		return first
	})
}

func inDomain(host *inventory.Host) bool {
	return host.Is(catalog.InDomain)
}

// onHosts calls do for the hosts at once and lets every call finish, so that
// one failure cuts no other host's step in half. Errors name their host.
func onHosts(all remote.Machines, hosts []*inventory.Host, do func(remote.Machine) error) error {
	var group multierror.Group
	for _, host := range hosts {
		group.Go(func() error {
			if all[host.Name] == nil {
				return fmt.Errorf("%s: the host is not up", host.Name)
			}
			if err := do(all[host.Name]); err != nil {
				return fmt.Errorf("%s: %w", host.Name, err)
			}
			return nil
		})
	}
	errs := group.Wait()
	if errs != nil && len(errs.Errors) == 1 {
		return errs.Errors[0]
	}
	return errs.ErrorOrNil()
}

// onSystems is onHosts for work that depends on the operating system.
func (g *Guests) onSystems(all remote.Machines, hosts []*inventory.Host, do func(system, remote.Machine) error) error {
	return onHosts(all, hosts, func(m remote.Machine) error {
		return do(g.systemOf(m.Host()), m)
	})
}
