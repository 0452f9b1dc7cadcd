package provision

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/provision/internal/guestssh"
)

// Up makes the cluster match the file, takes the baseline, and returns what it
// did. If the guests have to change, they are first returned to the old
// baseline. Otherwise they keep their disks, and an isolated host stays isolated.
// After an epoch that was cut off, it takes no new baseline before a revert.
func (r *Range) Up(ctx context.Context) (changes []Change, err error) {
	err = r.exclusively(ctx, func(s *state) error {
		if _, err := guestssh.LoadKey(r.keyFile(), true); err != nil {
			return err
		}
		if changes, err = r.applyFabric(ctx, s); err != nil {
			return err
		}
		c, err := r.surveyIdle(ctx, s, everyVM)
		if err != nil {
			return err
		}
		p, err := r.plan(ctx, s, c)
		if err != nil || len(p.changes) == 0 {
			return err
		}
		if err := r.checkUnplayed(s, c); err != nil && p.renew {
			return err
		}
		changes = append(changes, p.changes...)
		p.announce(ctx)
		if p.renew {
			return r.rebuild(ctx, s, p)
		}
		return r.mend(ctx, s, p)
	})
	return changes, err
}

// mend makes the changes that leave the baseline as it is.
func (r *Range) mend(ctx context.Context, s *state, p *plan) error {
	vms, err := r.populate(ctx, s, &sync.Map{})
	if err != nil {
		return err
	}
	if err := each(vms, func(v *vm) error { return r.confine(ctx, v) }); err != nil {
		return err
	}
	if err := r.awaitFirewall(ctx); err != nil {
		return err
	}
	if s.NeedsRevert {
		_, err := r.revert(ctx, s, Baseline)
		return err
	}
	if !slices.ContainsFunc(p.changes, func(c Change) bool { return c.Action == "start" || c.Action == "verify" }) {
		return nil
	}
	defer progress.Step(ctx, "starting and checking %d guests", len(vms))()
	if s.Dirty == "" { // so that an interrupted start is followed by the checks
		s.Dirty = "labctl up has not checked the guests that it started"
		if err := s.save(); err != nil {
			return err
		}
	}
	if err := each(vms, func(v *vm) error { return r.boot(ctx, v) }); err != nil {
		return err
	}
	return s.conclude(each(vms, func(v *vm) error { return r.checkGuest(ctx, v, expected{booted: true}) }))
}

// rebuild changes the guests and renews the baseline.
func (r *Range) rebuild(ctx context.Context, s *state, p *plan) error {
	if err := r.buildable(p.cluster, p.slots); err != nil {
		return err
	}
	if err := p.roles.CheckSyntax(ctx); err != nil {
		return err
	}
	held := s.takeHeld()
	if err := r.clear(ctx, s, p); err != nil {
		return err
	}
	var started sync.Map
	if err := r.claimAll(ctx, s, p, &started); err != nil { // the plan is the first round
		return err
	}
	vms, err := r.populate(ctx, s, &started)
	if err != nil {
		return err
	}
	restarted, err := r.bringUp(ctx, vms, &started)
	if err != nil {
		return err
	}
	// The guests hold nothing of an epoch's, so they may boot while the rules come into force.
	if err := r.awaitFirewall(ctx); err != nil {
		return err
	}
	if err := r.configure(ctx, s, p, vms, held, restarted); err != nil {
		return err
	}
	if err := r.flush(ctx, vms); err != nil {
		return err
	}
	if err := r.seal(ctx, s, vms, byUp, false); err != nil {
		return err
	}
	s.setUp, s.Sealing, s.Dirty, s.NeedsRevert = p.wanted(), "", "", false
	return s.save()
}

// clear leaves only VMs that hold nothing of an epoch's.
func (r *Range) clear(ctx context.Context, s *state, p *plan) error {
	kept := p.kept()
	rollBack := s.Sealing == "" && len(kept) > 0
	if rollBack {
		if err := p.cluster.canRollBack(r.reverted(kept), Baseline); err != nil {
			return err
		}
	}
	if err := s.markDirty("labctl up has not finished"); err != nil {
		return err
	}
	if err := r.destroyAll(ctx, p.cluster, p.doomed); err != nil {
		return err
	}
	if !rollBack {
		s.Sealing = byUp
		return s.save()
	}
	defer progress.Step(ctx, "returning %d VMs to the old baseline", len(r.reverted(kept)))()
	return each(kept, func(v *vm) error {
		if r.persistent(v) {
			return r.setNICs(ctx, v, asReleased)
		}
		if err := r.stopAhead(ctx, s, v); err != nil {
			return err
		}
		return r.rollBack(ctx, v, Baseline)
	})
}

// bringUp leaves every VM running as declared, and returns the hosts whose settings it changed.
func (r *Range) bringUp(ctx context.Context, vms []*vm, started *sync.Map) (map[string]bool, error) {
	defer progress.Step(ctx, "starting %d VMs", len(vms))()
	publicKey := r.publicKey()
	var mu sync.Mutex
	restarted := map[string]bool{}
	err := each(vms, func(v *vm) error {
		changed, err := r.equip(ctx, v, publicKey)
		if err != nil {
			return err
		}
		mu.Lock()
		restarted[v.mark.Host] = changed
		mu.Unlock()
		if booted, runs := started.Load(v.ID); changed || !runs {
			if err := r.launch(ctx, v); err != nil {
				return err
			}
		} else if booted == true {
			return nil
		}
		return r.awaitBoot(ctx, v)
	})
	return restarted, err
}

// launch starts an equipped VM behind its firewall.
func (r *Range) launch(ctx context.Context, v *vm) error {
	if err := r.confine(ctx, v); err != nil {
		return err
	}
	return r.powerOn(ctx, v)
}

// configure hands the guests to the software, and checks what it made of them.
func (r *Range) configure(ctx context.Context, s *state, p *plan, vms []*vm, held setUp, restarted map[string]bool) error {
	defer progress.Step(ctx, "setting up the guests")()
	all, err := r.machinesOf(vms)
	if err != nil {
		return err
	}
	if err := r.retire(ctx, s, p, all); err != nil {
		return err
	}
	newForest := map[string]bool{}
	for _, sl := range p.slots {
		if sl.vm == nil && catalog.HasTrait(sl.host.Roles, catalog.ServesDirectory) {
			newForest[sl.host.Domain] = true
		}
	}
	var changed []string
	for _, sl := range p.slots {
		name := sl.host.Name
		fingerprint, known := held.Software[name]
		if sl.vm == nil || restarted[name] || !known || fingerprint != sl.fingerprint ||
			newForest[sl.host.Domain] && catalog.HasTrait(sl.host.Roles, catalog.JoinsDomain) {
			changed = append(changed, name)
		}
	}
	if err := r.software.Configure(ctx, all, changed); err != nil {
		return fmt.Errorf("setting up the guests: %w", err)
	}
	if err := r.applyRoles(ctx, s, p, vms, all, p.roles.Without(held.Roles, changed)); err != nil {
		return err
	}
	want := expected{booted: true, stale: r.staleChecker(vms)}
	unset := slices.DeleteFunc(slices.Clone(vms), func(v *vm) bool { return want.stale != nil && !r.persistent(v) })
	if err := each(unset, func(v *vm) error { return r.resume(ctx, v) }); err != nil {
		return err
	}
	return each(vms, func(v *vm) error { return r.checkGuest(ctx, v, want) })
}

// retire tells the guests that were kept about the hosts that were not.
func (r *Range) retire(ctx context.Context, s *state, p *plan, all Machines) error {
	kept := Machines{}
	for _, v := range p.kept() {
		kept[v.mark.Host] = all[v.mark.Host]
	}
	gone := slices.Collect(maps.Keys(s.Software))
	for _, v := range p.doomed {
		gone = append(gone, v.mark.Host)
	}
	slices.Sort(gone)
	for _, host := range slices.Compact(gone) {
		if len(kept) > 0 && kept[host] == nil {
			if err := r.software.Retire(ctx, kept, host); err != nil {
				return fmt.Errorf("retiring %s: %w", host, err)
			}
		}
	}
	return nil
}
