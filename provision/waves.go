package provision

import (
	"context"
	"maps"
	"slices"
	"sync"

	"labctl.invalid/labctl.git/provision/internal/pve"
)

// waves starts new VMs while later ones are still being cloned. A wave is half
// of the VMs that are left, so the cluster is read only a few times.
//
// It reports no failure: whatever it does not finish is left to [Range.bringUp].
type waves struct {
	r *Range
	s *state
	// cloned takes the ID of each VM whose clone has ended, and over ends after the last.
	cloned chan int
	over   context.Context
	end    context.CancelFunc
	work   sync.WaitGroup
	// started gets the IDs of the VMs that run, equipped and confined, each with whether it has booted too.
	started *sync.Map
}

// startInWaves begins to wait for the slots' clones. It leaves out as many as
// the nodes can start at once, which is all of a small range.
func (r *Range) startInWaves(ctx context.Context, s *state, slots []*slot, started *sync.Map) *waves {
	w := &waves{r: r, s: s, cloned: make(chan int, len(slots)), started: started}
	w.over, w.end = context.WithCancel(ctx)
	left, nodes := 0, map[string]bool{}
	for _, sl := range slots {
		if sl.vm == nil {
			left, nodes[sl.node] = left+1, true
		}
	}
	w.work.Go(func() {
		var wave []int
		earlier := map[int]bool{}
		for id := range w.cloned {
			if wave = append(wave, id); left <= len(nodes)*r.site().Parallel.Node || len(wave) < left/2 || w.over.Err() != nil {
				continue
			}
			for _, v := range w.unrivalled(ctx, earlier) {
				if slices.Contains(wave, v.ID) {
					earlier[v.ID] = true
					w.work.Go(func() { w.start(ctx, v) })
				}
			}
			left, wave = left-len(wave), nil
		}
	})
	return w
}

// finish lets no more VMs begin, and waits until those that have are started.
func (w *waves) finish() {
	w.end()
	close(w.cloned)
	w.work.Wait()
}

// unrivalled reads everyone's claims, as a round of [Range.populate] does, and
// returns the range's VMs whose VLANs nobody else has. It skips those of earlier waves.
func (w *waves) unrivalled(ctx context.Context, earlier map[int]bool) []*vm {
	resources, err := w.r.api.Resources(ctx)
	if err != nil {
		return nil
	}
	resources = slices.DeleteFunc(resources, func(res pve.Resource) bool { return earlier[int(res.VMID)] })
	c, err := w.r.read(ctx, w.s, &cluster{resources: resources}, everyVM)
	if err != nil {
		return nil
	}
	users := w.r.vlanPool(c).users
	return slices.DeleteFunc(c.ours, func(v *vm) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(v.mark.VLANs)), func(vlan int) bool { return users[vlan] != "" })
	})
}

// start leaves the clones their places on the node.
func (w *waves) start(ctx context.Context, v *vm) {
	limits := w.r.site().Parallel
	err := w.r.limited(ctx, "waves "+v.Node, limits.Node-limits.Storage, func() error {
		if err := w.over.Err(); err != nil {
			return err
		}
		if _, err := w.r.equip(ctx, v, w.r.publicKey()); err != nil {
			return err
		}
		return w.r.launch(ctx, v)
	})
	if err == nil {
		w.started.Store(v.ID, w.r.awaitBoot(w.over, v) == nil)
	}
}
