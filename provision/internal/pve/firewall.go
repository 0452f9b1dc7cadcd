package pve

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// addressSet is the name under which Proxmox looks for the addresses that net0 may send from.
const addressSet = "ipfilter-net0"

// Fence is a VM firewall that confines net0 to SSH from one address and TCP to
// a few servers. Other NICs are left out of it by their own settings.
type Fence struct {
	// Own is the one address that the guest may send from.
	Own        netip.Addr
	Controller netip.Addr
	Servers    []netip.AddrPort
	// Serves holds, for a guest that is such a server, who may connect to each of its ports.
	Serves map[uint16]netip.Prefix
}

// Write is one request that a firewall lacks.
type Write struct {
	method, path string
	params       Params
}

// Send makes the write.
func (v VM) Send(ctx context.Context, w Write) error {
	return v.client.send(ctx, w.method, v.path("/firewall"+w.path), w.params, nil)
}

// FenceGaps returns the writes, in order, that would make the VM's firewall exactly f.
func (v VM) FenceGaps(ctx context.Context, f Fence) ([]Write, error) {
	var writes []Write
	for _, part := range []func(context.Context, Fence) ([]Write, error){v.ruleGaps, v.addressGaps, v.optionGaps} {
		more, err := part(ctx, f)
		if err != nil {
			return nil, fmt.Errorf("reading the firewall: %w", err)
		}
		writes = append(writes, more...)
	}
	return writes, nil
}

func (f Fence) rules() []Params {
	accept := func(direction, end string, peer fmt.Stringer, port uint16) Params {
		return Params{"type": direction, "action": "ACCEPT", "enable": 1, "iface": "net0", "proto": "tcp", end: peer.String(), "dport": strconv.Itoa(int(port))}
	}
	rules := []Params{accept("in", "source", f.Controller, 22)}
	for _, server := range f.Servers {
		if server.IsValid() {
			rules = append(rules, accept("out", "dest", server.Addr(), server.Port()))
		}
	}
	for _, port := range slices.Sorted(maps.Keys(f.Serves)) {
		var clients fmt.Stringer = f.Serves[port]
		if f.Serves[port].IsSingleIP() {
			clients = f.Serves[port].Addr()
		}
		rules = append(rules, accept("in", "source", clients, port))
	}
	return rules
}

func (v VM) ruleGaps(ctx context.Context, f Fence) ([]Write, error) {
	var have []Config
	if err := v.client.get(ctx, v.path("/firewall/rules"), nil, &have); err != nil {
		return nil, err
	}
	var writes []Write
	missing := f.rules()
	for _, rule := range slices.Backward(have) { // deleting a rule renumbers those after it
		if i := slices.IndexFunc(missing, rule.includes); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		} else {
			writes = append(writes, Write{http.MethodDelete, "/rules/" + rule["pos"], nil})
		}
	}
	for _, rule := range missing {
		writes = append(writes, Write{http.MethodPost, "/rules", rule})
	}
	return writes, nil
}

func (v VM) addressGaps(ctx context.Context, f Fence) ([]Write, error) {
	var entries []Config
	add := Write{http.MethodPost, "/ipset/" + addressSet, Params{"cidr": f.Own.String()}}
	if err := v.client.get(ctx, v.path("/firewall"+add.path), nil, &entries); says(err, "no such IPSet") {
		return []Write{{http.MethodPost, "/ipset", Params{"name": addressSet}}, add}, nil
	} else if err != nil {
		return nil, err
	}
	var writes []Write
	for _, entry := range entries {
		if strings.TrimSuffix(entry["cidr"], "/32") != f.Own.String() {
			writes = append(writes, Write{http.MethodDelete, add.path + "/" + url.PathEscape(entry["cidr"]), nil})
		}
	}
	if len(writes) == len(entries) {
		writes = append(writes, add)
	}
	return writes, nil
}

func (v VM) optionGaps(ctx context.Context, _ Fence) ([]Write, error) {
	want := Params{"enable": 1, "policy_in": "DROP", "policy_out": "DROP", "dhcp": 0, "ndp": 0, "radv": 0, "macfilter": 1, "ipfilter": 1}
	var have Config
	if err := v.client.get(ctx, v.path("/firewall/options"), nil, &have); err != nil || have.includes(want) {
		return nil, err
	}
	return []Write{{http.MethodPut, "/options", want}}, nil
}

func (c Config) includes(want Params) bool {
	for key, value := range want {
		if c[key] != fmt.Sprint(value) {
			return false
		}
	}
	return true
}
