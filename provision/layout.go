package provision

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/guestssh"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

const (
	managementNIC = "net0"
	// firstGuest is the offset of the first management address that a guest may have.
	firstGuest = 10
)

// siemPorts are for the controller alone: Wazuh's dashboard, Kibana, the search cluster and Wazuh's API.
var siemPorts = []uint16{443, 5601, 9200, 55000}

// tag is on VMs that an older labctl made. It is a hint for where to look for
// the mark. labctl writes no tags, because a datacenter may forbid them.
func (r *Range) tag() string { return "labctl-" + r.spec.Name }

// vmName is a DNS name, whose first label cloud-init makes the host name.
func (r *Range) vmName(host string) string { return host + "." + r.spec.Name }

func (r *Range) keyFile() string { return filepath.Join(r.dir, "id_ed25519") }

// publicKey returns the controller's key, or "" if Up has yet to make one.
func (r *Range) publicKey() string {
	key, err := guestssh.LoadKey(r.keyFile(), false)
	if err != nil {
		return ""
	}
	return guestssh.Line(key.PublicKey())
}

// managementRoom is how many guests the management network holds.
func (r *Range) managementRoom() int {
	return max(1<<(32-r.site().Management.CIDR.Bits())-firstGuest-1, 1)
}

// managementAddress derives from the VMID, so ranges share the network without
// agreeing on anything more.
func (r *Range) managementAddress(vmid int) netip.Prefix {
	cidr := r.site().Management.CIDR.Masked()
	address := cidr.Addr().As4()
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])+uint32(firstGuest+vmid%r.managementRoom()))
	return netip.PrefixFrom(netip.AddrFrom4(address), cidr.Bits())
}

// addressOf is managementAddress but for the SIEM, whose address must be known before its VMID is.
func (r *Range) addressOf(host *inventory.Host, vmid int) netip.Prefix {
	if host.Is(catalog.Collects) {
		return netip.PrefixFrom(r.spec.SIEM.Address, r.site().Management.CIDR.Bits())
	}
	return r.managementAddress(vmid)
}

// nics lists a host's cards. Their MACs are locally administered, and hold the VMID and the slot.
func (r *Range) nics(host *inventory.Host, vmid int) []NIC {
	nics := []NIC{{Address: r.addressOf(host, vmid), Network: remote.Management}}
	for _, address := range host.Addresses {
		network := r.spec.NetworkOf(address)
		nics = append(nics, NIC{Address: netip.PrefixFrom(address, network.CIDR.Bits()), Network: network.Name})
	}
	if uplink := r.site().Uplink; uplink != nil && host.Is(catalog.Routes) {
		nics = append(nics, NIC{Address: uplink.Address, Network: inventory.Outside})
	}
	for slot := range nics {
		nics[slot].MAC = net.HardwareAddr(append(binary.BigEndian.AppendUint32([]byte{0x02}, uint32(vmid)), byte(slot))).String()
	}
	return nics
}

// settings returns the part of a VM's config that labctl decides. Snapshots hold
// a digest of it, so a change here makes every baseline unusable.
func (r *Range) settings(m mark, publicKey string) pve.Config {
	host, site := r.spec.Host(m.Host), r.site()
	want := pve.Config{
		"name":      r.vmName(host.Name),
		"tags":      "labctl;" + r.tag(), // for that digest alone: see agrees
		"cores":     strconv.Itoa(host.Cores),
		"memory":    strconv.Itoa(int(host.Memory)),
		"agent":     "1",
		"ciuser":    guestssh.User(host.OS.Windows()),
		"ciupgrade": "0",
		"sshkeys":   pve.SSHKeys(publicKey),
	}
	if len(host.Addresses) > 0 { // or Proxmox would hand the guest the node's own resolver
		want["nameserver"] = r.spec.NetworkOf(host.Addresses[0]).Gateway().String()
	}
	if r.spec.Domain != nil {
		want["searchdomain"] = cmp.Or(host.Domain, r.spec.Domain.Name)
	}
	if shunsGenerationID(host) {
		want["vmgenid"] = "0" // inherited from the template, since only root may write it
	}
	for slot, nic := range r.nics(host, m.VMID) {
		bridge, vlan := site.Bridge, m.VLANs[nic.Network]
		addressing := "ip=" + nic.Address.String()
		switch {
		case slot == 0:
			bridge, vlan = site.Management.Bridge+",firewall=1", site.Management.VLAN
		case slot > len(host.Addresses):
			bridge, vlan = site.Uplink.Bridge, site.Uplink.VLAN
			addressing += ",gw=" + site.Uplink.Gateway.String()
		case slot == 1 && !host.Is(catalog.Routes):
			addressing += ",gw=" + r.spec.Network(nic.Network).Gateway().String()
		}
		value := fmt.Sprintf("virtio=%s,bridge=%s", strings.ToUpper(nic.MAC), bridge)
		if vlan != 0 {
			value += ",tag=" + strconv.Itoa(vlan)
		}
		want["net"+strconv.Itoa(slot)], want["ipconfig"+strconv.Itoa(slot)] = value, addressing
	}
	return want
}

// shunsGenerationID reports whether a host must run without a VM generation ID.
// A rollback renews the ID, and a Windows controller then drops its RID pool and SYSVOL.
func shunsGenerationID(host *inventory.Host) bool {
	return host.OS.Windows() && catalog.HasTrait(host.Roles, catalog.ServesDirectory)
}

func hasGenerationID(config pve.Config) bool { return cmp.Or(config["vmgenid"], "0") != "0" }

// drift returns the keys on which have differs from want, extra NICs included.
func drift(have, want pve.Config) []string {
	var keys []string
	for _, key := range sortedKeys(want) {
		if !agrees(key, have[key], want[key]) {
			keys = append(keys, key)
		}
	}
	for _, key := range have.NICs() {
		if want[key] == "" {
			keys = append(keys, key)
		}
	}
	return keys
}

func agrees(key, have, want string) bool {
	switch key {
	case "tags": // they are the operator's, so labctl neither checks nor writes them
		return true
	case "vmgenid":
		return cmp.Or(have, "0") == want
	case "memory":
		return cmp.Or(pve.Property(have, "current"), have) == want
	case "agent":
		return strings.HasPrefix(have, "1") || pve.Property(have, "enabled") == "1"
	case "sshkeys":
		have, _ = url.PathUnescape(have)
		want, _ = url.PathUnescape(want)
		return strings.TrimSpace(have) == want
	}
	return pve.SameProperties(have, want)
}

// describe says in a few words how one setting differs.
func describe(key string, have, want pve.Config) string {
	from, to := have[key], want[key]
	switch {
	case key == "sshkeys":
		return "the SSH key is not this state folder's"
	case from != "" && to != "" && pve.Property(from, "tag") != pve.Property(to, "tag"):
		return fmt.Sprintf("%s is on VLAN %s, not %s", key, cmp.Or(pve.Property(from, "tag"), "none"), cmp.Or(pve.Property(to, "tag"), "none"))
	}
	return fmt.Sprintf("%s is %s, not %s", key, cmp.Or(from, "absent"), cmp.Or(to, "absent"))
}

// differences describes everything that keeps a VM from being as declared.
func (r *Range) differences(have pve.Config, m mark, publicKey string) []string {
	want := r.settings(m, publicKey)
	var found []string
	for _, key := range drift(have, want) {
		found = append(found, describe(key, have, want))
	}
	if disk, size := have.BootDisk(); size < int(r.spec.Host(m.Host).Disk) {
		found = append(found, fmt.Sprintf("%s has %dM, not %dM", disk, size, r.spec.Host(m.Host).Disk))
	}
	return found
}

func (r *Range) fence(v *vm) pve.Fence {
	host, management := r.spec.Host(v.mark.Host), r.site().Management
	fence := pve.Fence{Own: r.addressOf(host, v.ID).Addr(), Controller: management.Controller, Servers: r.spec.SIEM.Endpoints()}
	if !host.Is(catalog.Collects) {
		return fence
	}
	fence.Servers, fence.Serves = nil, map[uint16]netip.Prefix{}
	for _, port := range siemPorts {
		fence.Serves[port] = netip.PrefixFrom(management.Controller, 32)
	}
	for _, endpoint := range r.spec.SIEM.Endpoints() {
		if endpoint.Addr() == fence.Own {
			fence.Serves[endpoint.Port()] = management.CIDR
		}
	}
	return fence
}
