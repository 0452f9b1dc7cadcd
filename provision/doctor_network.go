package provision

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/provision/internal/pve"
)

func (e *exam) bridges(ctx context.Context) {
	site := e.site()
	tagged := map[string]bool{site.Management.Bridge: site.Management.VLAN != 0}
	if site.Uplink != nil {
		tagged[site.Uplink.Bridge] = tagged[site.Uplink.Bridge] || site.Uplink.VLAN != 0
	}
	tagged[site.Bridge] = true
	for _, node := range e.nodes() {
		all, err := e.api.Bridges(ctx, node)
		if err == nil {
			err = e.findZones(ctx, all)
		}
		if err != nil {
			e.fail("bridges", "Check that the node is well, and try again.", "listing the bridges of %s: %v", node, err)
			continue
		}
		for _, name := range sortedKeys(tagged) {
			if i := slices.IndexFunc(all, func(b pve.Config) bool { return b["iface"] == name }); i >= 0 {
				e.bridge(node, all[i], tagged[name])
			} else if !e.unapplied {
				e.fail("bridges", fmt.Sprintf("Create it under System > Network. If it is an SDN network, the token needs SDN.Use on /sdn/zones/ZONE/%s, with the zone from: pvesh get /cluster/sdn/vnets/%[1]s", name),
					"%s has no bridge %s that the token can see", node, name)
			}
		}
	}
	e.otherwise("bridges", "%s", list(sortedKeys(tagged)))
}

// findZones looks up the SDN networks that the range or its templates use.
func (e *exam) findZones(ctx context.Context, bridges []pve.Config) (err error) {
	for _, bridge := range bridges {
		name := bridge["iface"]
		_, known := e.zones[name]
		if known || bridge["type"] != "vnet" || !slices.ContainsFunc(e.ports(), func(p port) bool { return p.bridge == name }) {
			continue
		}
		if e.zones[name], err = e.api.Zone(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (e *exam) bridge(node string, bridge pve.Config, tagged bool) {
	name, wired := bridge["iface"], bridge["bridge_ports"] != "" && bridge["bridge_ports"] != "none"
	switch {
	case bridge["type"] == "vnet" && tagged && bridge["vlanaware"] == "0":
		e.fail("bridges", fmt.Sprintf("Run: pvesh set /cluster/sdn/vnets/%s --vlanaware 1 && pvesh set /cluster/sdn", name), "the SDN network %s cannot carry VLANs", name)
	case bridge["type"] != "bridge": // Open vSwitch and SDN networks say no more
	case tagged && bridge["bridge_vlan_aware"] != "1" && !wired:
		e.fail("bridges", "Make it VLAN aware under System > Network.", "%s on %s cannot carry VLANs", name, node)
	case len(e.nodes()) > 1 && !wired:
		e.fail("bridges", "Give it a port that trunks the VLANs, or list one node in proxmox.nodes.", "%s on %s has no port, so VMs on other nodes are out of reach", name, node)
	}
}

func (e *exam) firewall(ctx context.Context) {
	on, err := e.api.FirewallOn(ctx)
	if err != nil {
		e.fail("firewall", "Give the token Sys.Audit on /.", "reading the datacenter's firewall options: %v", err)
		return
	}
	if !on {
		e.fail("firewall", "Make sure that its rules let you reach the nodes, then run: pvesh set /cluster/firewall/options --enable 1",
			"the datacenter's firewall is off, so guests could reach each other and the node over the management network")
	}
	for _, node := range e.cluster.onlineNodes() {
		if err := e.nodeFirewall(ctx, node); err != nil {
			e.fail("firewall", "Give the token Sys.Audit on /nodes.", "reading the firewall of %s: %v", node, err)
		}
	}
	e.otherwise("firewall", "the datacenter's firewall is on, and no node's drops the guests' events")
}

// nodeFirewall checks a node that receives the guests' events itself, as controller or jump host.
func (e *exam) nodeFirewall(ctx context.Context, node string) error {
	interfaces, err := e.api.Interfaces(ctx, node)
	if err != nil {
		return err
	}
	guests := e.site().Management.CIDR.Masked()
	for _, iface := range interfaces {
		own, _, _ := strings.Cut(cmp.Or(iface["cidr"], iface["address"]), "/")
		for _, server := range e.spec.SIEM.Endpoints() {
			if server.Addr().String() != own {
				continue
			}
			if accepts, err := e.api.NodeAccepts(ctx, node, pve.Flow{From: guests, To: server, Interface: iface["iface"]}); err != nil {
				return err
			} else if !accepts {
				e.fail("firewall", fmt.Sprintf("Run: pvesh create /nodes/%s/firewall/rules --type in --action ACCEPT --enable 1 --iface %s --proto tcp --source %s --dport %d", node, iface["iface"], guests, server.Port()),
					"the firewall of %s drops the events that guests send to %s", node, server)
			}
		}
	}
	return nil
}

// route sends nothing to the management network, where no guest need be yet.
func (e *exam) route(ctx context.Context) {
	management := e.site().Management
	if management.Jump != nil {
		if err := e.network.LogOn(ctx); err != nil {
			e.fail("route", "Check the address, user, key_file and host_key under proxmox.management.jump.", "%v", err)
		}
		e.otherwise("route", "the jump host %s accepts the key", management.Jump.Address)
		return
	}
	own, _ := net.InterfaceAddrs()
	if !slices.ContainsFunc(own, func(address net.Addr) bool {
		prefix, err := netip.ParsePrefix(address.String())
		return err == nil && prefix.Addr() == management.Controller
	}) {
		e.fail("route", "Give this machine that address on the management network, or set proxmox.management.controller or proxmox.management.jump.",
			"guests accept SSH from %s only, which is not an address of this machine", management.Controller)
	}
	e.otherwise("route", "this machine is %s on %s", management.Controller, management.CIDR)
}
