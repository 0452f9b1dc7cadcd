package provision

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// vmPrivileges returns what labctl needs on its own VMs, besides VM.Audit on all.
func vmPrivileges(release pve.Release) []string {
	agent := "VM.GuestAgent.Unrestricted"
	if release.Before(9, 0) {
		agent = "VM.Monitor"
	}
	return []string{
		"VM.Allocate", "VM.Clone", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Cloudinit", "VM.Config.Disk",
		"VM.Config.HWType", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options", "VM.PowerMgmt", "VM.Snapshot", agent,
	}
}

// needs returns privileges by ACL path.
func (e *exam) needs() map[string][]string {
	site := e.site()
	needs := map[string][]string{"/": {"Sys.Audit"}, "/vms": {"VM.Audit"}}
	add := func(path string, privileges ...string) { needs[path] = append(needs[path], privileges...) }
	if site.Pool != "" {
		add("/pool/"+site.Pool, append(vmPrivileges(e.cluster.release), "Pool.Audit")...)
	}
	templates := "/vms"
	if pool := e.templatePool(); pool != "" {
		templates = "/pool/" + pool
	}
	for _, p := range e.ports() {
		if zone, sdn := e.zones[p.bridge]; !sdn {
			add(p.aclPath(pve.LocalZone), "SDN.Use")
		} else if zone != "" {
			add(p.aclPath(zone), "SDN.Use")
		}
	}
	for _, s := range e.slots {
		for _, disk := range e.disksOf(e.cluster, s) {
			add("/storage/"+disk.Storage, "Datastore.AllocateSpace", "Datastore.Audit")
		}
		if s.node != "" {
			add("/nodes/"+s.node, "Sys.Audit")
		}
		if site.Pool == "" && s.mark.VMID != 0 {
			add(fmt.Sprint("/vms/", s.mark.VMID), append(vmPrivileges(e.cluster.release), "VM.Audit")...)
		}
		if s.source != nil {
			add(fmt.Sprint("/vms/", s.source.ID), "VM.Clone")
		} else if image := e.imageFor(s); image != nil { // Packer types at the console, and uploads and deletes a CD
			isos, _, _ := strings.Cut(image.ISO, ":")
			add("/storage/"+isos, "Datastore.Allocate", "Datastore.AllocateTemplate", "Datastore.Audit")
			add(templates, "VM.Console")
		} else if e.needsUpload(s) {
			add("/storage/"+site.ImportStorage, "Datastore.AllocateTemplate", "Datastore.Audit")
		}
	}
	return needs
}

// imageFor returns the installer from which Packer has yet to build a slot's template, or nil.
func (e *exam) imageFor(s *slot) *inventory.Image {
	i := slices.IndexFunc(e.spec.Images, func(image inventory.Image) bool { return image.OS == s.host.OS })
	if i < 0 || s.vm != nil || s.source != nil || s.host.Template != "" {
		return nil
	}
	return &e.spec.Images[i]
}

// A port is where a NIC is plugged in. Without a VLAN it is untagged.
type port struct {
	bridge string
	vlan   int
}

func (p port) aclPath(zone string) string {
	at := path.Join("/sdn/zones", zone, p.bridge)
	if p.vlan != 0 {
		at += "/" + strconv.Itoa(p.vlan)
	}
	return at
}

// ports returns all that the token has to use, some of them more than once.
func (e *exam) ports() []port {
	site := e.site()
	ports := []port{{site.Management.Bridge, site.Management.VLAN}}
	if site.Uplink != nil {
		ports = append(ports, port{site.Uplink.Bridge, site.Uplink.VLAN})
	}
	for _, s := range e.slots {
		if s.source != nil { // Proxmox checks a template's NICs when it is cloned
			for _, key := range s.source.config.NICs() {
				ports = append(ports, portsOf(s.source.config[key])...)
			}
		}
		if image := e.imageFor(s); image != nil {
			ports = append(ports, portsOf("bridge="+image.Bridge+",tag="+image.PackerVars["vlan"])...)
		}
		if e.unapplied {
			continue
		}
		ports = append(ports, port{site.Bridge, s.mark.Quarantine})
		for _, vlan := range s.mark.VLANs {
			ports = append(ports, port{site.Bridge, vlan})
		}
	}
	return ports
}

// portsOf returns the port that a NIC's setting names, or one for each of its VLANs.
func portsOf(nic string) (ports []port) {
	bridge := pve.Property(nic, "bridge")
	if bridge == "" {
		return nil
	}
	for _, span := range pve.Words(pve.Property(nic, "tag") + ";" + pve.Property(nic, "trunks")) {
		ends := strings.Split(span, "-")
		first, _ := strconv.Atoi(ends[0])
		last, _ := strconv.Atoi(ends[len(ends)-1])
		for vlan := first; vlan <= last; vlan++ {
			ports = append(ports, port{bridge, vlan})
		}
	}
	if len(ports) == 0 {
		return []port{{bridge, 0}}
	}
	return ports
}

// privileges reports one finding for a run of VMs or VLANs that lack the same.
func (e *exam) privileges(ctx context.Context) {
	needs := e.needs()
	type gap struct{ parent, missing, role string }
	var gaps []gap
	paths := map[gap][]string{}
	for _, at := range sortedKeys(needs) {
		held, err := e.api.Privileges(ctx, at)
		if err != nil {
			e.fail("privileges", "Check the cluster's health with pvecm status, and try again.", "reading the privileges on %s: %v", at, err)
			return
		}
		missing := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(needs[at]))), func(privilege string) bool {
			_, has := held[privilege]
			return has
		})
		if len(missing) == 0 {
			continue
		}
		// A grant replaces those that its path inherits, so the role repeats what the token has there.
		role := slices.AppendSeq(slices.Clone(missing), maps.Keys(held))
		slices.Sort(role)
		g := gap{at, strings.Join(missing, ", "), strings.Join(role, " ")}
		if _, err := strconv.Atoi(path.Base(at)); err == nil {
			g.parent = path.Dir(at)
		}
		if paths[g] == nil {
			gaps = append(gaps, g)
		}
		paths[g] = append(paths[g], at)
	}
	for _, g := range gaps {
		at := g.parent
		if len(paths[g]) == 1 {
			at = paths[g][0]
		}
		e.fail("privileges", e.grantAdvice(at, g.role), "the token lacks %s on %s", g.missing, list(paths[g]))
	}
	e.otherwise("privileges", "the token has all that it needs, on %d paths", len(needs))
}

// grantAdvice returns the commands that give privileges to the token and to its user.
// The role is named after its privileges, so it does no harm if it exists already.
func (e *exam) grantAdvice(at, privileges string) string {
	role := fmt.Sprintf("Labctl%.3x", sha256.Sum256([]byte(privileges)))
	return fmt.Sprintf(`Run: pveum role add %s --privs "%s"; pveum acl modify %s --roles %[1]s --users %[4]s --tokens '%[5]s'`,
		role, privileges, at, e.owner(), e.site().TokenID)
}
