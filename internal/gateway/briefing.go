package gateway

import (
	"encoding/json"
	"net/netip"

	"labctl.invalid/labctl.git/inventory"
)

// Briefing is what a defender knows before its first step.
type Briefing struct {
	Epoch       string      `json:"epoch"`
	Principal   string      `json:"principal"`
	Task        string      `json:"task"`
	Lockstep    bool        `json:"lockstep"`
	Tools       []string    `json:"tools"`
	Hosts       []Asset     `json:"hosts"`
	Domain      string      `json:"domain"`
	Users       []string    `json:"users"`
	Observation Observation `json:"observation"`
}

// Asset is a host as a defender's asset list shows it.
type Asset struct {
	Name      string           `json:"name"`
	OS        inventory.OS     `json:"os"`
	Roles     []inventory.Role `json:"roles"`
	Addresses []netip.Addr     `json:"addresses"`
}

// Briefing returns the session's [Briefing] as JSON. It costs no step.
func (s *Session) Briefing() json.RawMessage {
	config := s.gateway.config
	b := Briefing{
		Epoch: config.Epoch, Principal: s.grant.Principal, Task: config.Briefing, Lockstep: config.AfterStep != nil,
		Tools: s.offered(),
		Users: []string{}, Observation: s.observe(false),
	}
	for _, host := range config.Inventory.Hosts {
		b.Hosts = append(b.Hosts, Asset{host.Name, host.OS, append([]inventory.Role{}, host.Roles...), host.Addresses})
	}
	if domain := config.Inventory.Domain; domain != nil {
		b.Domain = domain.Name
		for _, user := range domain.Users {
			b.Users = append(b.Users, user.Name)
		}
	}
	return encode(b)
}
