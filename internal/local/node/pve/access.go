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
		Mapping.Use Pool.Allocate Pool.Audit SDN.Allocate SDN.Audit SDN.Use Sys.Audit Sys.Console Sys.Modify
		VM.Allocate VM.Audit VM.Clone VM.Config.CDROM VM.Config.CPU VM.Config.Cloudinit VM.Config.Disk VM.Config.HWType
		VM.Config.Memory VM.Config.Network VM.Config.Options VM.Console VM.PowerMgmt VM.Snapshot VM.Snapshot.Rollback`)
	pve8Privileges = append([]string{"VM.Monitor"}, commonPrivileges...)
	pve9Privileges = append(strings.Fields(`VM.GuestAgent.Audit VM.GuestAgent.FileRead VM.GuestAgent.FileWrite
		VM.GuestAgent.Unrestricted`), commonPrivileges...)
)

// errForbidden is the refusal where either of two paths would have done.
var errForbidden = &apiError{status: http.StatusForbidden, message: "Permission check failed"}

func forbidden(aclPath, lacking string) error {
	return &apiError{status: http.StatusForbidden, message: fmt.Sprintf("Permission check failed (%s, %s)", aclPath, lacking)}
}

// acl returns the grants of the call's token. Nil grants everything.
func (c *call) acl() map[string][]string {
	if c.token == c.config.TokenID {
		return c.config.ACL
	}
	return c.config.OtherTokens[c.token]
}

// inherited returns the privileges of the nearest entry at or above a path.
func (c *call) inherited(aclPath string) []string {
	acl := c.acl()
	if acl == nil && c.release < pve9 {
		return pve8Privileges
	} else if acl == nil {
		return pve9Privileges
	}
	for aclPath = path.Join("/", aclPath); ; aclPath = path.Dir(aclPath) {
		if privileges, ok := acl[aclPath]; ok || aclPath == "/" {
			return privileges
		}
	}
}

// pooled returns the privileges that a VM's path has through the VM's pool.
func (c *call) pooled(aclPath string) []string {
	if id, ok := strings.CutPrefix(aclPath, "/vms/"); ok {
		if vm := c.state.VMs[atoi(id, 0)]; vm != nil && vm.Pool != "" {
			return c.inherited("/pool/" + vm.Pool)
		}
	}
	return nil
}

// may reports whether the token has any of the privileges on a path.
func (c *call) may(aclPath string, privileges ...string) bool {
	wanted := func(p string) bool { return slices.Contains(privileges, p) }
	return slices.ContainsFunc(c.inherited(aclPath), wanted) || slices.ContainsFunc(c.pooled(aclPath), wanted)
}

// need is may with Proxmox's refusal.
func (c *call) need(aclPath string, privileges ...string) error {
	if c.may(aclPath, privileges...) {
		return nil
	}
	return forbidden(aclPath, strings.Join(privileges, "|"))
}

// needOnVM is need for the call's VM. One that is being made may rely on the pool that it will join.
func (c *call) needOnVM(privileges ...string) error {
	if pool := c.get("pool"); pool != "" && c.may("/pool/"+pool, privileges...) {
		return nil
	}
	return c.need("/vms/"+c.get("vmid"), privileges...)
}

func (c *call) authorize(r *route) error {
	if r.aclPath == "" {
		return nil
	}
	prefix, variable, _ := strings.Cut(strings.TrimSuffix(r.aclPath, "}"), "{")
	if c.release < pve9 && strings.HasPrefix(r.privileges[0], "VM.GuestAgent.") {
		return c.need(prefix+c.get(variable), "VM.Monitor")
	}
	return c.need(prefix+c.get(variable), r.privileges...)
}

// needAllocate checks that the token may make a VM, by its ID or by the call's pool.
func (c *call) needAllocate(vmid int) error {
	pool := c.get("pool")
	if pool != "" && c.checkPool(pool) != nil {
		return &apiError{status: http.StatusForbidden, message: fmt.Sprintf("Permission check failed (%v)", c.checkPool(pool))}
	}
	if !c.may(vmPath(vmid), "VM.Allocate") && (pool == "" || !c.may("/pool/"+pool, "VM.Allocate")) {
		return errForbidden
	}
	return nil
}

func vmPath(vmid int) string { return "/vms/" + strconv.Itoa(vmid) }

// permissions lists privileges by path. A value says whether the privilege
// propagates, so 0, which is what a pool gives its members, is still a grant.
func (c *call) permissions() (any, error) {
	paths := []string{c.get("path")}
	if paths[0] == "" {
		paths = append(slices.Collect(maps.Keys(c.acl())), "/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms")
		for _, vm := range c.state.VMs {
			if vm.Pool != "" {
				paths = append(paths, vmPath(vm.ID))
			}
		}
	}
	result := object{}
	for _, aclPath := range paths {
		privileges := map[string]int{}
		for propagates, list := range [][]string{c.pooled(aclPath), c.inherited(aclPath)} {
			for _, privilege := range list {
				privileges[privilege] = propagates
			}
		}
		if len(privileges) > 0 || c.get("path") != "" {
			result[aclPath] = privileges
		}
	}
	return result, nil
}
