package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// Template is a VM template on the cluster.
type Template struct {
	Name string `json:"name"`
	VMID int    `json:"vmid"`
	Node string `json:"node"`
	// OS is set for labctl's own templates.
	OS inventory.OS `json:"os,omitempty"`
}

func templatePrefix(system inventory.OS) string { return "labctl-" + string(system) }

// TemplateName names the template for an image by the digest of its recipe. A
// host that names no template gets the newest such one for its system.
func TemplateName(system inventory.OS, digest string) string {
	return fmt.Sprintf("%s-%.12s", templatePrefix(system), digest)
}

func (v *vm) standsFor(system inventory.OS) bool {
	return strings.HasPrefix(v.config["name"]+"-", templatePrefix(system)+"-")
}

// Templates lists those that the token can see.
func (r *Range) Templates(ctx context.Context) ([]Template, error) {
	c, err := r.survey(ctx, &state{}, r.maybeTemplate)
	if err != nil {
		return nil, err
	}
	found := []Template{}
	for _, v := range c.others {
		if !v.isTemplate() {
			continue
		}
		t := Template{Name: v.config["name"], VMID: v.ID, Node: v.Node}
		for _, system := range []inventory.OS{inventory.Debian12, inventory.Ubuntu2404, inventory.Windows2019, inventory.Windows2022, inventory.Windows10, inventory.Windows11} {
			if v.standsFor(system) {
				t.OS = system
			}
		}
		found = append(found, t)
	}
	return found, nil
}

// templatesFor returns the host's template, once for each node that has a copy.
func (c *cluster) templatesFor(host *inventory.Host) []*vm {
	var found []*vm
	for _, v := range c.others {
		if v.isTemplate() && (host.Template == "" && v.standsFor(host.OS) ||
			host.Template != "" && (host.Template == v.config["name"] || host.Template == strconv.Itoa(v.ID))) {
			found = append(found, v)
		}
	}
	if len(found) == 0 {
		return nil
	}
	newest := slices.MaxFunc(found, func(a, b *vm) int {
		return cmp.Compare(pve.Property(a.config["meta"], "ctime"), pve.Property(b.config["meta"], "ctime"))
	})
	return slices.DeleteFunc(found, func(v *vm) bool { return v.config["name"] != newest.config["name"] })
}

// MakeTemplate turns a qcow2 file that boots Linux by BIOS into the template
// that [TemplateName] names: once on shared storage, and otherwise once on each
// node. Where the template exists it does nothing, and does not open the file.
func (r *Range) MakeTemplate(ctx context.Context, system inventory.OS, digest, qcow2 string) error {
	name := TemplateName(system, digest)
	for rounds := maxRounds; rounds > 0; rounds-- {
		c, lacking, err := r.nodesLacking(ctx, name)
		if err != nil || len(lacking) == 0 {
			return err
		}
		err = r.makeTemplateOn(ctx, c, lacking[0], mark{Version: markVersion, Owner: r.owner(), OS: system, Template: name}, qcow2)
		if err == nil && len(lacking) > 1 {
			rounds++
		} else if err != nil && !pve.Taken(err) {
			return fmt.Errorf("making the template %s on %s: %w", name, lacking[0], err)
		}
	}
	return fmt.Errorf("making the template %s: others keep taking the VMID that labctl picks", name)
}

// nodesLacking surveys the cluster for the nodes that cannot yet clone the template.
func (r *Range) nodesLacking(ctx context.Context, name string) (*cluster, []string, error) {
	c, err := r.surveyIdle(ctx, &state{}, r.maybeTemplate)
	if err != nil {
		return nil, nil, err
	}
	nodes := r.usableNodes(c)
	for _, host := range r.spec.Hosts {
		if host.Node != "" && !slices.Contains(nodes, host.Node) && slices.Contains(c.onlineNodes(), host.Node) {
			nodes = append(nodes, host.Node)
		}
	}
	nodes = slices.DeleteFunc(nodes, func(node string) bool {
		_, found := c.storage(node, r.site().Storage)
		return !found
	})
	if len(nodes) == 0 {
		return nil, nil, fmt.Errorf("no usable node has the storage %s; labctl doctor says more", r.site().Storage)
	}
	copies := c.templatesFor(&inventory.Host{Template: name})
	return c, slices.DeleteFunc(nodes, func(node string) bool {
		return slices.ContainsFunc(copies, func(v *vm) bool { return v.Node == node || r.clonesAcross(c, v, node) })
	}), nil
}

func (r *Range) makeTemplateOn(ctx context.Context, c *cluster, node string, m mark, qcow2 string) error {
	defer progress.Step(ctx, "making the template %s on %s", m.Template, node)()
	// An earlier attempt may have been cut off between creating the VM and converting it.
	i := slices.IndexFunc(c.others, func(v *vm) bool {
		return v.Node == node && v.mark.Owner == m.Owner && v.mark.Host == "" && v.mark.Template == m.Template
	})
	v := &vm{mark: m}
	var err error
	if i >= 0 {
		v = c.others[i]
	} else if v.VM, err = r.importDisk(ctx, c, node, m, qcow2); err != nil {
		return err
	}
	err = v.change(ctx, func() error {
		if v.isTemplate() {
			return nil
		}
		return v.Freeze(ctx)
	})
	if err == nil {
		err = v.reread(ctx)
	}
	if err == nil && (!v.isTemplate() || v.config["name"] != m.Template) {
		return fmt.Errorf("VM %d has not become that template", v.ID)
	}
	return err
}

// importDisk creates a VM around the disk image, with an ID from the top of the span.
func (r *Range) importDisk(ctx context.Context, c *cluster, node string, m mark, qcow2 string) (v pve.VM, err error) {
	site := r.site()
	if m.VMID, err = r.highestFreeVMID(ctx, c); err != nil {
		return v, err
	}
	volume, err := r.api.Upload(ctx, node, site.ImportStorage, m.Template+".qcow2", qcow2)
	if err != nil {
		return v, fmt.Errorf("uploading the image to the storage %s: %w", site.ImportStorage, err)
	}
	disk := site.Storage + ":0,import-from=" + volume
	if c.keepsFiles(node, site.Storage) {
		disk += ",format=qcow2"
	}
	params := pve.Params{
		"name": m.Template, "description": m.String(),
		"ostype": "l26", "cpu": "x86-64-v2-AES", "cores": 1, "memory": "512", "agent": "1", "serial0": "socket", "vga": "std",
		"scsihw": "virtio-scsi-pci", "scsi0": disk, "scsi1": site.Storage + ":cloudinit", "boot": "order=scsi0",
	}
	if pool := r.templatePool(); pool != "" {
		params["pool"] = pool
	}
	v = r.api.VM(node, m.VMID)
	err = pve.Retry(ctx, func() error {
		if err := v.Drain(ctx); err != nil {
			return err
		}
		return v.Create(ctx, params)
	})
	if err := r.api.DeleteVolume(ctx, node, site.ImportStorage, volume); err != nil {
		progress.Printf(ctx, "the upload is no longer needed, but could not be deleted (%v). To delete it, run on %s: pvesm free %s", err, node, volume)
	}
	return v, err
}

// templatePool is empty for a fabric's pool, which goes with the range while templates stay.
func (r *Range) templatePool() string {
	if r.spec.Fabric != nil {
		return ""
	}
	return r.site().Pool
}

func (r *Range) highestFreeVMID(ctx context.Context, c *cluster) (int, error) {
	used := c.usedVMIDs()
	for id := r.site().VMIDs.Last; id >= r.site().VMIDs.First; id-- {
		if used[id] {
			continue
		}
		if free, err := r.api.Free(ctx, id); free || err != nil {
			return id, err
		}
	}
	return 0, errors.New("no VMID is free: widen proxmox.vmids")
}
