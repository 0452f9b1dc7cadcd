package images

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/inventory"
)

// agent is what reports a guest's activity: labctl's sensor or a vendor agent.
type agent interface {
	// steps install and enrol the agent.
	steps(host *inventory.Host) []step
	// awaitFreshEvents returns once each stream of the guest's has delivered a
	// new event. A program in the guest has just been started with word.
	awaitFreshEvents(ctx context.Context, m remote.Machine, word string) error
	// retire makes the agent's server forget a host, if it knows it.
	retire(ctx context.Context, host string) error
}

func newAgent(g *Guests) agent {
	if g.spec.SIEM.Agent == inventory.AgentSensor {
		return ownSensor{g}
	}
	v := &vendorAgent{guests: g, enrollTimeout: 10 * time.Minute, pollInterval: time.Second, probeInterval: 10 * time.Second}
	v.watch = sync.OnceValues(func() (*enroll.Watch, error) {
		server, err := enroll.Open(g.spec)
		return &enroll.Watch{Server: server, Interval: v.pollInterval}, err
	})
	return v
}

func (g *Guests) agentOf(host *inventory.Host) agent {
	if host.Agent == inventory.AgentNone {
		return noAgent{}
	}
	return g.agent
}

type noAgent struct{ ownSensor }

func (noAgent) awaitFreshEvents(context.Context, remote.Machine, string) error { return nil }

// ownSensor is part of labctl-guest, which the Linux roles install. It has no
// server to enrol with.
type ownSensor struct{ guests *Guests }

func (ownSensor) steps(*inventory.Host) []step         { return nil }
func (ownSensor) retire(context.Context, string) error { return nil }

// awaitFreshEvents needs no further probe: the sensor keeps an event until the intake has it.
func (s ownSensor) awaitFreshEvents(ctx context.Context, m remote.Machine, word string) error {
	return s.guests.telemetry.AwaitProbe(ctx, m.Host().Name, word)
}

// vendorAgent is Elastic Agent with Defend, or Wazuh's agent.
type vendorAgent struct {
	guests *Guests
	// watch also holds the server, which is opened on first use.
	watch func() (*enroll.Watch, error)
	// enrollTimeout is how long a new agent has to become healthy, and then to report.
	enrollTimeout time.Duration
	// pollInterval is the time between questions to the server, and
	// probeInterval the time between probes.
	pollInterval, probeInterval time.Duration

	// mu lets one host do for all what must be done once.
	mu         sync.Mutex
	prepared   bool
	installers map[string]string // checked paths by name
}

// steps check the server and the installer first, so that a wrong password
// does not wait for the domain to be built.
func (v *vendorAgent) steps(host *inventory.Host) []step {
	spec := v.guests.spec
	installer := enroll.InstallerFor(spec.SIEM, host.OS)
	input := []any{installer.Name(), agentScript(spec, host, enrolmentSettings(spec, host)).Stdin}
	if defend := spec.SIEM.Defend; defend != nil {
		input = append(input, defend.Mode, defend.Output, defend.CAFile)
	}
	served := stageBase
	if v.guests.ownSIEM() != nil {
		served = stageMember
	}
	return []step{
		{served, "preparing the agent's server", enroll.CollectionRevision, func(ctx context.Context, _ remote.Machine) error { return v.prepare(ctx) }},
		{stageBase, "finding the agent's installer", nil, func(ctx context.Context, _ remote.Machine) error {
			_, err := v.locate(ctx, installer)
			return err
		}},
		{stageAgent, "enrolling the agent", input, func(ctx context.Context, m remote.Machine) error { return v.enrol(ctx, m, installer) }},
		{stageAgent, "waiting for the agent", nil, v.awaitFirstEvents},
	}
}

func (v *vendorAgent) prepare(ctx context.Context) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	watch, err := v.watch()
	if err == nil && !v.prepared {
		err = watch.Server.Prepare(ctx)
		v.prepared = err == nil
	}
	return err
}

// locate returns the path of an installer that matches its checksum.
func (v *vendorAgent) locate(ctx context.Context, installer enroll.Installer) (path string, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if path := v.installers[installer.Name()]; path != "" {
		return path, nil
	}
	if folder := v.guests.spec.SIEM.Installers; folder != "" {
		path, err = installer.In(folder)
	} else {
		path, err = installer.Fetch(ctx, filepath.Join(v.guests.cacheDir, "installers"))
	}
	if v.installers == nil {
		v.installers = map[string]string{}
	}
	v.installers[installer.Name()] = path
	return path, err
}

// enrol keeps the guest's agent if the server knows its id under this host's
// name, in the right version. So an identity that came with a template, or that
// the server has dropped, is replaced. The host's other agents are removed.
func (v *vendorAgent) enrol(ctx context.Context, m remote.Machine, installer enroll.Installer) error {
	watch, err := v.watch()
	if err != nil {
		return err
	}
	host := m.Host().Name
	identity, err := output(ctx, m, agentScript(v.guests.spec, m.Host(), variables{"action": "identify"}))
	if err != nil {
		return err
	}
	kept := false
	err = enroll.RemoveWhere(ctx, watch.Server, func(a enroll.Agent) bool {
		keep := a.Host == host && a.Version == installer.Version && slices.Contains(strings.Fields(string(identity)), a.ID)
		kept = kept || keep
		return a.Host == host && !keep
	})
	if err != nil || kept {
		return err
	}
	v.mu.Lock()
	secret, err := watch.Server.Secret(ctx, host)
	v.mu.Unlock()
	if err != nil {
		return err
	}
	return v.install(ctx, m, installer, secret)
}

func (v *vendorAgent) install(ctx context.Context, m remote.Machine, installer enroll.Installer, secret string) error {
	spec := v.guests.spec
	vars := enrolmentSettings(spec, m.Host())
	vars["action"], vars["secret"], vars["installer"] = "install", secret, agentFolder(m.Host())+installer.Name()
	if defend := spec.SIEM.Defend; defend != nil && defend.CAFile != "" {
		authority, err := yamlfile.ReadText(defend.CAFile)
		if err != nil {
			return err
		}
		vars["authority"] = string(authority)
	}
	path, err := v.locate(ctx, installer)
	if err != nil {
		return err
	}
	if err := putFile(ctx, m, path, vars["installer"], 0o600); err != nil {
		return fmt.Errorf("copying %s: %w", installer.Name(), err)
	}
	err = run(ctx, m, agentScript(spec, m.Host(), vars))
	if err != nil && secret != "" && strings.Contains(err.Error(), secret) {
		return errors.New(strings.ReplaceAll(err.Error(), secret, "(secret)"))
	}
	return err
}

// awaitFirstEvents does not stop at the server's word, because an agent may
// call itself healthy before it collects.
func (v *vendorAgent) awaitFirstEvents(ctx context.Context, m remote.Machine) error {
	watch, err := v.watch()
	if err != nil {
		return err
	}
	healthCtx, cancel := context.WithTimeout(ctx, v.enrollTimeout)
	defer cancel()
	if err := watch.Await(healthCtx, m.Host().Name); err != nil {
		return err
	}
	probeCtx, cancel := context.WithTimeout(ctx, v.enrollTimeout)
	defer cancel()
	if err := v.awaitFreshEvents(probeCtx, m, ""); err != nil {
		return fmt.Errorf("its server calls it healthy, but its events do not reach siem.search: %w", err)
	}
	return nil
}

// awaitFreshEvents does not ask the agent's server, which goes on calling a
// reverted agent online and even dates new check-ins for it.
//
// It repeats one probe until that arrives. Wazuh's agent loses what it writes
// to the connection that the snapshot holds, and Defend may hold an event back
// for longer than the time between probes.
func (v *vendorAgent) awaitFreshEvents(ctx context.Context, m remote.Machine, _ string) error {
	if !m.Host().OS.Windows() {
		m = throughAgent{m}
	}
	sent, err := probe.Send(ctx, m)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	arrived := make(chan error, 1)
	go func() { arrived <- v.guests.telemetry.AwaitProbe(ctx, m.Host().Name, sent) }()
	for {
		select {
		case err := <-arrived:
			return err
		case <-time.After(v.probeInterval):
		}
		// When ctx has ended, the error of the wait names the silent stream.
		if _, err := probe.Repeat(ctx, m, sent); err != nil && ctx.Err() == nil {
			return err
		}
	}
}

func (v *vendorAgent) retire(ctx context.Context, host string) error {
	watch, err := v.watch()
	if err != nil {
		return err
	}
	return enroll.RemoveWhere(ctx, watch.Server, func(a enroll.Agent) bool { return a.Host == host })
}
