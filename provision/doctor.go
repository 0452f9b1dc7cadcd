package provision

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/provision/internal/pve"
)

// Finding is the result of one of Doctor's checks.
type Finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	// Fix says what to do about a failure.
	Fix string `json:"fix,omitempty"`
}

// exam is one run of Doctor.
type exam struct {
	*Range
	findings []Finding
	cluster  *cluster
	slots    []*slot
	// unapplied is set if the fabric may yet supply the pool and the bridges.
	unapplied bool
	// zones holds the zone of each SDN network. It is "" if the token cannot tell,
	// which means that it has SDN.Use on the whole zone.
	zones map[string]string
}

func (e *exam) fail(check, fix, format string, args ...any) {
	finding := Finding{Check: check, Detail: fmt.Sprintf(format, args...), Fix: fix}
	if !slices.Contains(e.findings, finding) {
		e.findings = append(e.findings, finding)
	}
}

// otherwise reports a check as passed, unless it has failed.
func (e *exam) otherwise(check, format string, args ...any) {
	if !slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Check == check }) {
		e.findings = append(e.findings, Finding{Check: check, OK: true, Detail: fmt.Sprintf(format, args...)})
	}
}

// Doctor checks that the site can hold the range, and changes nothing. It goes
// on after a failure as far as it can.
func (r *Range) Doctor(ctx context.Context) []Finding {
	e := &exam{Range: r, zones: map[string]string{}}
	if e.connect(ctx) && e.survey(ctx) {
		e.allot(ctx)
		e.obstacles()
		e.templates()
		e.bridges(ctx)
		e.privileges(ctx)
		e.desktop(ctx)
		e.storage()
		e.room()
		e.firewall(ctx)
		e.pool(ctx)
	}
	e.route(ctx)
	if r.spec.Fabric != nil {
		if program, err := r.module().Program(); err != nil {
			e.fail("fabric", "Install Terraform or OpenTofu, or set fabric.binary.", "%v", err)
		} else {
			e.otherwise("fabric", "%s runs the module", program)
		}
	}
	return e.findings
}

func (e *exam) connect(ctx context.Context) bool {
	site := e.site()
	release, err := e.api.Release(ctx)
	switch {
	case pve.Untrusted(err):
		e.fail("tls", "Set proxmox.tls.ca_file to a copy of /etc/pve/pve-root-ca.pem, or proxmox.tls.fingerprint to what pvenode cert info prints.", "%v", err)
		return false
	case pve.BadToken(err):
		e.fail("token", "Check proxmox.token_id and the secret. pveum user token add makes a new token.", "%s refuses the token %s", site.URL, site.TokenID)
		return false
	case err != nil:
		e.fail("api", "Check proxmox.url, and that this machine reaches its port.", "%v", err)
		return false
	}
	e.otherwise("tls", "the certificate of %s is verified", site.URL)
	// Older releases take no qcow2 upload, and give Windows guests no SSH key.
	if release.Before(8, 4) || release.Major > 9 {
		fix := "Use Proxmox VE 8.4 or 9."
		if release.Major == 8 {
			fix = "Run on each node: apt update && apt dist-upgrade"
		}
		e.fail("version", fix, "the cluster runs Proxmox VE %s, and labctl needs 8.4 or 9", release)
	}
	e.otherwise("version", "the API is that of Proxmox VE %s", release)
	return release.Major == 8 || release.Major == 9
}

func (e *exam) survey(ctx context.Context) bool {
	s, err := e.loadState()
	if err == nil {
		e.unapplied = e.spec.Fabric != nil && len(s.Fabric) == 0
		e.cluster, err = e.Range.survey(ctx, s, everyVM)
	}
	if err == nil {
		err = e.readAbilities(ctx, e.cluster)
	}
	if err != nil {
		e.fail("api", "Check the cluster's health with pvecm status, and try again.", "%v", err)
		return false
	}
	if err := e.cluster.reachable(); err != nil {
		e.fail("nodes", "Bring the node back.", "%v", err)
	}
	for _, node := range e.site().Nodes {
		if online := e.cluster.onlineNodes(); !slices.Contains(online, node) {
			e.fail("nodes", "Bring the node back, or take it out of proxmox.nodes.", "%s is not among the nodes online: %s", node, list(online))
		}
	}
	return true
}

// allot makes the allocations that Up would, to see that each can be made.
func (e *exam) allot(ctx context.Context) {
	c, site := e.cluster, e.site()
	e.slots = e.match(c, keepAll).slots
	if err := e.place(c, e.slots); err != nil {
		e.fail("nodes", "Change proxmox.nodes or the host's node, or use shared storage.", "%v", err)
	}
	e.otherwise("nodes", "the range goes on %s", list(e.nodes()))
	if err := e.assignVMIDs(ctx, c, e.slots, nil); err != nil {
		e.fail("vmids", "Set proxmox.vmids to a span with room.", "%v", err)
	}
	e.otherwise("vmids", "%s has room for %d VMs", site.VMIDs, len(e.slots))
	if err := e.assignVLANs(c, e.slots); err != nil {
		e.fail("vlans", "Give the range VLANs that nothing else uses.", "%v", err)
	}
	for _, other := range c.others {
		for _, key := range other.config.NICs() {
			vlan := vlanOf(other.config[key])
			if pve.Property(other.config[key], "bridge") == site.Bridge && slices.ContainsFunc(c.ours, func(v *vm) bool { return vlan != 0 && v.usesVLAN(vlan) }) {
				e.fail("vlans", "Move that VM to another VLAN: the range can reach it, and no revert resets it.",
					"VM %d (%s) is on the range's VLAN %d", other.ID, other.config["name"], vlan)
			}
		}
	}
	e.otherwise("vlans", "%s has room for %d networks and for isolating %d hosts", site.VLANs, len(e.spec.Networks), len(e.slots))
}

// nodes returns those that hold or would hold the range.
func (e *exam) nodes() []string {
	var nodes []string
	for _, s := range e.slots {
		if s.node != "" {
			nodes = append(nodes, s.node)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// obstacles reports what would make Up refuse.
func (e *exam) obstacles() {
	for _, s := range e.slots {
		for _, o := range e.Range.obstacles(e.cluster, s) {
			e.fail(o.check, o.fix, "%s", o.problem)
		}
	}
}

func (e *exam) templates() {
	var names []string
	for _, s := range e.slots {
		name := s.mark.Template
		if s.vm == nil && s.source == nil && s.node != "" {
			if !s.host.OS.Windows() && strings.HasPrefix(name, templatePrefix("debian")) {
				name += " (labctl up builds it)"
			} else {
				e.fail("templates", "Build it with labctl image build, or name yours in the host's template key. The token needs VM.Audit and VM.Clone on it.",
					"the cluster has no template %s", name)
			}
		}
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	e.otherwise("templates", "%s", list(names))
}

func (e *exam) pool(ctx context.Context) {
	pool := e.site().Pool
	if pool == "" || e.unapplied {
		return
	}
	if found, _ := e.api.HasPool(ctx, pool); !found {
		e.fail("pool", "Run: pveum pool add "+pool, "there is no pool %s that the token can see", pool)
	}
	e.otherwise("pool", "%s exists", pool)
}
