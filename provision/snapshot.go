package provision

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

var snapshotName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{1,39}$`)

func checkName(name string) error {
	if !snapshotName.MatchString(name) || strings.EqualFold(name, "current") || strings.EqualFold(name, "pending") {
		return fmt.Errorf("%q cannot name a snapshot: use 2 to 40 letters, digits, _ and -, a letter first, and not 'current' or 'pending'", name)
	}
	return nil
}

// Snapshot saves every VM under one name, with its memory unless cold is set.
// It replaces a snapshot of that name. A range that is dirty or has an isolated
// host is refused, since no revert to that state could pass its checks.
func (r *Range) Snapshot(ctx context.Context, name string, cold bool) error {
	name = cmp.Or(name, Baseline)
	if err := checkName(name); err != nil {
		return err
	}
	return r.exclusively(ctx, func(s *state) error {
		if err := s.sealed(); err != nil && (name != Baseline || s.Sealing != bySnapshot) {
			return err
		}
		c, vms, err := r.idleMembers(ctx, s)
		if err != nil {
			return err
		}
		if err := c.canSnapshot(vms); err != nil {
			return err
		}
		if s.Dirty != "" {
			return s.refuseDirty()
		}
		publicKey := r.publicKey()
		if err := each(vms, func(v *vm) error { return r.checkVM(ctx, v, publicKey) }); err != nil {
			return fmt.Errorf("the range is not as declared, so no snapshot was taken: %w", err)
		}
		if err := r.flush(ctx, vms); err != nil {
			return err
		}
		if name != Baseline {
			return r.takeSet(ctx, vms, name, cold)
		}
		if err := r.seal(ctx, s, vms, bySnapshot, cold); err != nil {
			return err
		}
		s.Sealing = ""
		return s.save()
	})
}

// DeleteSnapshot removes a snapshot, whole or not, from every VM. The baseline can only be replaced.
func (r *Range) DeleteSnapshot(ctx context.Context, name string) error {
	if cmp.Or(name, Baseline) == Baseline {
		return errors.New("the baseline cannot be deleted; labctl snapshot replaces it")
	}
	if err := checkName(name); err != nil {
		return err
	}
	return r.exclusively(ctx, func(s *state) error {
		c, err := r.surveyIdle(ctx, s, justOurs)
		if err != nil {
			return err
		}
		if err := readSnapshots(ctx, c.ours); err != nil {
			return err
		}
		if !slices.ContainsFunc(c.ours, func(v *vm) bool { return v.snapshots[name].Name != "" }) {
			return fmt.Errorf("there is no snapshot %s", name)
		}
		return r.dropSet(ctx, c.ours, name)
	})
}

// idleMembers returns every host's VM with its snapshots, once no task is changing them.
func (r *Range) idleMembers(ctx context.Context, s *state) (*cluster, []*vm, error) {
	c, err := r.surveyIdle(ctx, s, justOurs)
	if err != nil {
		return nil, nil, err
	}
	vms, err := r.members(c)
	if err != nil {
		return nil, nil, err
	}
	return c, vms, readSnapshots(ctx, vms)
}

func readSnapshots(ctx context.Context, vms []*vm) error {
	return each(vms, func(v *vm) error { return v.readSnapshots(ctx) })
}

func (v *vm) readSnapshots(ctx context.Context) (err error) {
	if v.snapshots, v.running, err = v.Snapshots(ctx); err != nil {
		return fmt.Errorf("listing the snapshots: %w", err)
	}
	return nil
}

// flush comes before a snapshot with memory too, because a VM that loses power
// just after a revert boots from that snapshot's disk.
func (r *Range) flush(ctx context.Context, vms []*vm) error {
	return each(vms, func(v *vm) error {
		defer v.phase(ctx, "writing its caches to disk")()
		m, err := r.machine(v)
		if err == nil {
			err = pve.Retry(ctx, func() error { return r.software.Flush(ctx, m) })
		}
		if err != nil {
			return fmt.Errorf("writing the guest's caches to disk: %w", err)
		}
		return nil
	})
}

// seal makes the VMs as they are the baseline. From here on they cannot go back
// to the old one, which the state records first.
func (r *Range) seal(ctx context.Context, s *state, vms []*vm, by string, cold bool) error {
	s.Sealing = by
	if err := s.save(); err != nil {
		return err
	}
	return r.takeSet(ctx, vms, Baseline, cold)
}

// takeSet gives all snapshots of one set the same description, by which
// [whole] tells them from the remains of another attempt.
func (r *Range) takeSet(ctx context.Context, vms []*vm, name string, cold bool) error {
	defer progress.Step(ctx, "taking the snapshot %s of %d VMs", name, len(vms))()
	if err := readSnapshots(ctx, vms); err != nil {
		return err
	}
	if err := r.dropSet(ctx, vms, name); err != nil {
		return err
	}
	shape := r.shape(vms)
	description := fmt.Sprintf("labctl,version=1,set=%s,shape=%s", rand.Text(), shape)
	err := each(vms, func(v *vm) error {
		defer v.phase(ctx, "saving the snapshot")()
		r.disconnect(v) // or every revert would bring back a dead session
		again := false
		err := r.task(ctx, v, func() error {
			if again {
				if err := v.readSnapshots(ctx); err != nil || v.snapshots[name].Name != "" {
					return err
				}
			}
			again = true
			return v.TakeSnapshot(ctx, name, description, !cold)
		})
		if err != nil {
			return fmt.Errorf("taking the snapshot %s: %w", name, err)
		}
		if err := v.readSnapshots(ctx); err != nil {
			return err
		}
		if !cold && v.snapshots[name].VMState == 0 {
			return fmt.Errorf("the snapshot %s lacks the memory, so the VM must have stopped", name)
		}
		return nil
	})
	if err := cmp.Or(err, whole(vms, name, shape)); err != nil {
		return err
	}
	return each(vms, func(v *vm) error { return r.resume(ctx, v) }) // the guests stood still meanwhile
}

func (r *Range) dropSet(ctx context.Context, vms []*vm, name string) error {
	return each(vms, func(v *vm) error {
		if v.snapshots[name].Name == "" {
			return nil
		}
		err := r.task(ctx, v, func() error {
			if err := v.readSnapshots(ctx); err != nil || v.snapshots[name].Name == "" {
				return err
			}
			return v.DeleteSnapshot(ctx, name)
		})
		if err == nil {
			err = v.readSnapshots(ctx)
		}
		if err == nil && v.snapshots[name].Name != "" {
			err = errors.New("it is still listed")
		}
		if err != nil {
			return fmt.Errorf("deleting the snapshot %s: %w", name, err)
		}
		return nil
	})
}

// shape digests which VMs make up the range and how they are declared. A
// rollback restores a VM's settings, so a snapshot is good for one shape only.
func (r *Range) shape(vms []*vm) string {
	publicKey := r.publicKey()
	var lines []string
	for _, v := range vms {
		lines = append(lines, fmt.Sprint(v.ID, r.settings(v.mark, publicKey), r.spec.Host(v.mark.Host).Disk))
	}
	slices.Sort(lines)
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(lines, "\n"))))
}

// whole fails unless every VM has the snapshot from one attempt, in this shape.
func whole(vms []*vm, name, shape string) error {
	var lacking []string
	var description string
	for _, v := range vms {
		snapshot := v.snapshots[name]
		text := strings.TrimSpace(snapshot.Description)
		description = cmp.Or(description, text)
		if snapshot.Name == "" || snapshot.SnapState != "" || text != description {
			lacking = append(lacking, v.mark.Host)
		}
	}
	var problem string
	switch {
	case len(lacking) == len(vms):
		problem = "there is no snapshot " + name
	case len(lacking) > 0:
		problem = fmt.Sprintf("the snapshot %s is partial: it lacks %s", name, list(lacking))
	case pve.Property(description, "version") != "1":
		problem = fmt.Sprintf("the snapshot %s was not taken by this version of labctl", name)
	case pve.Property(description, "shape") != shape:
		problem = fmt.Sprintf("the snapshot %s was taken with another range file or state folder", name)
	default:
		return nil
	}
	if name == Baseline {
		return fmt.Errorf("%s: %w", problem, ErrNotUp)
	}
	return errors.New(problem)
}
