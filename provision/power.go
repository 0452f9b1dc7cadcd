package provision

import (
	"context"
	"fmt"
	"sync"

	"labctl.invalid/labctl.git/provision/internal/pve"
)

// fewVMs is the most on one node that are asked for their power one by one. The
// node's list costs one call, but waits for every VM there, whoever owns it.
const fewVMs = 8

// powerStates holds what the nodes with many of the range's VMs have just said, by VMID.
type powerStates map[int]string

// listPower reads the lists of those nodes. A VM that none of them gives is asked by itself.
func (r *Range) listPower(ctx context.Context, vms []*vm) powerStates {
	states, count := powerStates{}, map[string]int{}
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, v := range vms {
		if count[v.Node]++; count[v.Node] != fewVMs+1 {
			continue
		}
		wg.Go(func() {
			listed, _ := r.api.States(ctx, v.Node) // the VMs' own answers then name the trouble
			mu.Lock()
			defer mu.Unlock()
			for _, other := range vms {
				if other.Node == v.Node {
					states[other.ID] = listed[other.ID]
				}
			}
		})
	}
	wg.Wait()
	return states
}

func (p powerStates) of(ctx context.Context, v *vm) (string, error) {
	if power := p[v.ID]; power != "" {
		return power, nil
	}
	return v.State(ctx)
}

func (p powerStates) check(ctx context.Context, v *vm) error {
	power, err := p.of(ctx, v)
	if err == nil && power != pve.Running {
		return fmt.Errorf("power: the VM is %s", power)
	}
	return err
}
