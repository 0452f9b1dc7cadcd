package provision

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"labctl.invalid/labctl.git/provision/internal/pve"
)

// Status is a range as the cluster reports it.
type Status struct {
	// Hosts lists every declared host, in the file's order.
	Hosts []HostStatus `json:"hosts"`
	// Snapshots names those that the whole range can be reverted to.
	Snapshots []string `json:"snapshots"`
	// Dirty says why no epoch may start, if none may.
	Dirty string `json:"dirty,omitempty"`
}

// HostStatus is one host's VM.
type HostStatus struct {
	Name string `json:"name"`
	// VMID is 0 if the host has no VM.
	VMID int    `json:"vmid"`
	Node string `json:"node"`
	// State is running, stopped, paused, absent, or unknown if the node is offline.
	State string `json:"state"`
	// Address is the first range address.
	Address    netip.Addr `json:"address"`
	Management netip.Addr `json:"management"`
	Isolated   bool       `json:"isolated"`
}

// look surveys the range for a reader.
func (r *Range) look(ctx context.Context) (*state, *cluster, error) {
	s, err := r.loadState()
	if err != nil {
		return nil, nil, err
	}
	c, err := r.survey(ctx, s, justOurs)
	return s, c, err
}

// Status reads the state of every host.
func (r *Range) Status(ctx context.Context) (Status, error) {
	s, c, err := r.look(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{Hosts: make([]HostStatus, len(r.spec.Hosts)), Snapshots: []string{}, Dirty: s.Dirty}
	if s.Played {
		status.Dirty += "; unless it is still being played, run labctl revert"
	}
	rows := map[*vm]*HostStatus{}
	for i, host := range r.spec.Hosts {
		row := &status.Hosts[i]
		*row = HostStatus{Name: host.Name, State: "absent"}
		if len(host.Addresses) > 0 {
			row.Address = host.Addresses[0]
		}
		if v := findHost(slices.Concat(c.ours, c.unreachable), host.Name); v != nil {
			row.VMID, row.Node, row.State, row.Management, row.Isolated = v.ID, v.Node, "unknown", r.addressOf(&host, v.ID).Addr(), v.isolated()
			if v.config != nil {
				rows[v] = row
			}
		}
	}
	vms := slices.Collect(maps.Keys(rows))
	power := r.listPower(ctx, vms)
	err = each(vms, func(v *vm) (err error) {
		if rows[v].State, err = power.of(ctx, v); err == nil {
			err = v.readSnapshots(ctx)
		}
		if pve.Gone(err) { // a writer has just removed it
			*rows[v] = HostStatus{Name: rows[v].Name, State: "absent", Address: rows[v].Address}
			return nil
		}
		return err
	})
	if err != nil {
		return Status{}, err
	}
	if err := s.sealed(); err != nil {
		status.Dirty = err.Error()
	} else if len(vms) == len(r.spec.Hosts) {
		status.Snapshots = r.wholeSnapshots(vms)
	}
	return status, nil
}

func (r *Range) wholeSnapshots(vms []*vm) []string {
	names, shape := []string{}, r.shape(vms)
	for _, name := range sortedKeys(vms[0].snapshots) {
		if whole(vms, name, shape) == nil {
			names = append(names, name)
		}
	}
	return names
}
