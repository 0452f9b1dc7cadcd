package console

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/inventory"
)

// state is everything that a page shows besides the feed, as far as its person may know it.
type state struct {
	Me       Link     `json:"me"`
	Terminal bool     `json:"terminal"` // this person may open one
	Online   []string `json:"online"`

	Phase      string    `json:"phase"`
	Epoch      string    `json:"epoch"`
	Started    time.Time `json:"started,omitzero"`
	Paused     bool      `json:"paused"`
	Playbook   string    `json:"playbook"`
	Comparable bool      `json:"comparable"`
	Debrief    bool      `json:"debrief"`  // there is one to fetch
	Withheld   bool      `json:"withheld"` // the debrief waits for the other teams
	Latest     latest    `json:"latest"`   // differs from Epoch and Phase on a page that reads an earlier epoch

	Range    string              `json:"range"`
	Networks []inventory.Network `json:"networks"`
	Flows    []inventory.Flow    `json:"flows"`
	Hosts    []hostState         `json:"hosts"`
	Users    []string            `json:"users"`
	Domain   string              `json:"domain"` // the users'
	Plant    *epoch.Plant        `json:"plant"`
	Blocked  []string            `json:"blocked"`
	Reset    []string            `json:"reset"`
	HasPlant bool                `json:"has_plant"`
	Gauge    *gauge              `json:"gauge,omitempty"`
	Actions  []actionState       `json:"actions"`

	Replay  *replayState `json:"replay,omitempty"` // set if the console serves recordings
	Control *control     `json:"control,omitempty"`
}

type latest struct {
	Epoch string `json:"epoch"`
	Phase string `json:"phase"`
}

// actionState is an entry of the catalog, with the targets that it is in force on.
type actionState struct {
	Name    string   `json:"name"`
	Verb    string   `json:"verb"`
	Target  string   `json:"target"`
	Param   string   `json:"param"`
	Undoes  string   `json:"undoes,omitempty"`
	InForce []string `json:"in_force"`
}

type hostState struct {
	Name      string           `json:"name"`
	Roles     []inventory.Role `json:"roles"`
	Addresses []netip.Addr     `json:"addresses"`
	State     string           `json:"state"`
	Agent     string           `json:"agent"`
	Isolated  bool             `json:"isolated"`
}

// control is what only operators are sent. It gives the scenario away.
type control struct {
	Scenarios []choice      `json:"scenarios"`
	Playbooks []choice      `json:"playbooks"`
	Links     []Link        `json:"links"`
	Scenario  string        `json:"scenario"`
	Steps     []ledger.Step `json:"steps"`
	Won       bool          `json:"won"`
	Problem   string        `json:"problem"`
	Reverted  time.Time     `json:"reverted,omitzero"`
}

type choice struct {
	Name  string `json:"name"`
	Title string `json:"title"`
}

// statusLocked returns the status of the latest epoch, if this server played it.
func (c *Console) statusLocked() (status epoch.Status) {
	if c.round != nil && c.round.epoch != nil {
		status, _ = c.round.epoch.Status()
	}
	return status
}

func (c *Console) phaseLocked() string {
	switch status := c.statusLocked(); {
	case status.Phase == epoch.Reverting, status.Phase == epoch.Playing && c.round.gateway != nil && c.round.gateway.Ending() != "":
		return string(epoch.Reverting)
	case status.Phase == epoch.Playing && c.round.gateway != nil:
		return string(epoch.Playing)
	case status.Phase == epoch.Sealed && c.round.debrief == nil && c.busy != "":
		return string(epoch.Reverting) // It is being scored.
	}
	return cmp.Or(c.busy, phaseIdle)
}

func (c *Console) state(link *Link) state {
	c.mu.Lock()
	defer c.mu.Unlock()
	spec, status := c.config.Spec, c.statusLocked()
	s := state{
		Me: link.public(), Terminal: link.Role.includes(c.config.Terminal), Phase: c.phaseLocked(),
		Started: status.Started, Paused: status.Paused, Comparable: true,
		Range: spec.Name, Networks: spec.Networks, Flows: spec.Flows, Plant: c.plant,
		HasPlant: len(spec.HostsThat(catalog.RunsProcess)) > 0 && !c.replaying(), Replay: c.replayLocked(), Actions: []actionState{},
		Gauge: c.gauge,
	}
	for viewer := range c.viewers {
		s.Online = append(s.Online, viewer.Name)
	}
	slices.Sort(s.Online)
	s.Online = slices.Compact(s.Online)
	if r := c.round; r != nil {
		s.Epoch, s.Playbook, s.Comparable = r.id, r.playbook, !r.terminal
		s.Debrief, s.Withheld = r.debrief != nil && r.id != c.withheld, r.debrief != nil && r.id == c.withheld
	}
	s.Latest = latest{s.Epoch, s.Phase}
	for _, host := range spec.Hosts {
		seen := c.health[host.Name]
		if c.replaying() {
			seen.agent = "recorded"
		}
		s.Hosts = append(s.Hosts, hostState{host.Name, host.Roles, host.Addresses, seen.State, seen.agent, seen.Isolated})
	}
	var contained gateway.Containment
	if s.Phase == string(epoch.Playing) { // What the gateway has read back is newer than the last look.
		contained = c.round.gateway.Containment()
		s.Plant, s.Blocked, s.Reset = status.Plant, contained.BlockedDomains, contained.ResetUsers
		for i, host := range s.Hosts {
			s.Hosts[i].Isolated = slices.Contains(contained.IsolatedHosts, host.Name)
		}
	}
	for _, a := range catalog.Actions {
		if !c.replaying() {
			s.Actions = append(s.Actions, actionState{a.Name, a.Verb, a.Target.Name, a.Target.Param, a.Undoes, append([]string{}, contained.Targets(a.Name)...)})
		}
	}
	if spec.Domain != nil {
		s.Domain = spec.Domain.Name
		for _, user := range spec.Domain.Users {
			s.Users = append(s.Users, user.Name)
		}
	}
	if link.Role == Operator {
		s.Control = c.controlLocked(status)
	}
	return s
}

func (c *Console) controlLocked(status epoch.Status) *control {
	own := &control{Links: c.config.Links.list(), Scenario: status.Scenario, Steps: status.Steps, Won: status.Won, Problem: cmp.Or(c.problem, status.Fault)}
	own.Reverted = c.reverted
	for _, scenario := range c.config.Scenarios {
		own.Scenarios = append(own.Scenarios, choice{scenario.Name, scenario.Title})
	}
	for _, task := range c.config.Replays {
		own.Scenarios = append(own.Scenarios, replayChoice(task))
	}
	for _, playbook := range c.config.Playbooks {
		own.Playbooks = append(own.Playbooks, choice{playbook.Name(), playbook.Description()})
	}
	return own
}
