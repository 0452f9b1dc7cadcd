package pve

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
)

// The privileges that exist, by version.
var (
	commonPrivileges = strings.Fields(`Datastore.Allocate Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Audit
		Pool.Allocate Pool.Audit SDN.Allocate SDN.Audit SDN.Use Sys.Audit Sys.Modify VM.Allocate VM.Audit VM.Clone
		VM.Config.CDROM VM.Config.CPU VM.Config.Cloudinit VM.Config.Disk VM.Config.HWType VM.Config.Memory
		VM.Config.Network VM.Config.Options VM.Console VM.PowerMgmt VM.Snapshot VM.Snapshot.Rollback`)
	pve8Privileges = append([]string{"VM.Monitor"}, commonPrivileges...)
	pve9Privileges = append(strings.Fields(`VM.GuestAgent.Audit VM.GuestAgent.FileRead VM.GuestAgent.FileWrite
		VM.GuestAgent.Unrestricted`), commonPrivileges...)
)

// granted returns the token's privileges on a path. A pool's members have the pool's too.
func (c *Cluster) granted(aclPath string) []string {
	if c.config.ACL == nil && c.config.Version < 9 {
		return pve8Privileges
	} else if c.config.ACL == nil {
		return pve9Privileges
	}
	privileges := c.inherited(aclPath)
	if id, ok := strings.CutPrefix(aclPath, "/vms/"); ok {
		if vm := c.state.VMs[atoi(id, 0)]; vm != nil && vm.Pool != "" {
			return slices.Concat(privileges, c.inherited("/pool/"+vm.Pool))
		}
	}
	return privileges
}

func (c *Cluster) inherited(aclPath string) []string {
	for aclPath = path.Join("/", aclPath); ; aclPath = path.Dir(aclPath) {
		if privileges, ok := c.config.ACL[aclPath]; ok || aclPath == "/" {
			return privileges
		}
	}
}

// may reports whether the token has any of the privileges on a path.
func (c *Cluster) may(aclPath string, privileges ...string) bool {
	return slices.ContainsFunc(c.granted(aclPath), func(p string) bool { return slices.Contains(privileges, p) })
}

// need is may with Proxmox's refusal.
func (c *Cluster) need(aclPath string, privileges ...string) error {
	if c.may(aclPath, privileges...) {
		return nil
	}
	return &apiError{status: http.StatusForbidden, message: fmt.Sprintf("Permission check failed (%s, %s)", aclPath, strings.Join(privileges, "|"))}
}

func (c *call) authorize(r *route) error {
	if r.aclPath == "" {
		return nil
	}
	prefix, variable, _ := strings.Cut(strings.TrimSuffix(r.aclPath, "}"), "{")
	if c.config.Version < 9 && strings.HasPrefix(r.privileges[0], "VM.GuestAgent.") {
		return c.need(prefix+c.get(variable), "VM.Monitor")
	}
	return c.need(prefix+c.get(variable), r.privileges...)
}

// needAllocate checks that the token may make a VM, by its ID or by the call's pool.
func (c *call) needAllocate(vmid int) error {
	pool := c.get("pool")
	if pool == "" {
		return c.need(vmPath(vmid), "VM.Allocate")
	}
	if !c.may(vmPath(vmid), "VM.Allocate") {
		if err := c.need("/pool/"+pool, "VM.Allocate"); err != nil {
			return err
		}
	}
	return c.checkPool(pool)
}

// needBridge checks that the token may use the bridge and VLAN of a netN value.
func (c *Cluster) needBridge(value string) error {
	nic := parseProperties(value, "model")
	if nic["bridge"] == "" {
		return nil
	}
	return c.need(path.Join("/sdn/zones/localnetwork", nic["bridge"], nic["tag"]), "SDN.Use")
}

func vmPath(vmid int) string { return "/vms/" + strconv.Itoa(vmid) }

func (c *call) permissions() (any, error) {
	paths := []string{c.get("path")}
	if paths[0] == "" {
		paths = append(slices.Collect(maps.Keys(c.config.ACL)), "/", "/access", "/nodes", "/pool", "/sdn", "/storage", "/vms")
		for _, vm := range c.state.VMs {
			if _, listed := c.config.ACL["/pool/"+vm.Pool]; listed {
				paths = append(paths, vmPath(vm.ID))
			}
		}
	}
	result := object{}
	for _, aclPath := range paths {
		privileges := map[string]int{}
		for _, privilege := range c.granted(aclPath) {
			privileges[privilege] = 1
		}
		if len(privileges) > 0 || c.get("path") != "" {
			result[aclPath] = privileges
		}
	}
	return result, nil
}
