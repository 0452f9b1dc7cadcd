package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/local/services"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
)

// MaxCopies is the most copies that a range may have.
const MaxCopies = 100

// copiesAtOnce is how many copies are built or removed at a time on Proxmox.
const copiesAtOnce = 8

var copySuffix = regexp.MustCompile(`-copy\d+$`)

func copyName(first string, number int) string {
	if number == 1 {
		return first
	}
	return fmt.Sprintf("%s-copy%d", first, number)
}

// CopyOf returns a range's copy of that number. The first is the range itself.
// The others have names of their own, and leave the pinned VLANs to the first.
func CopyOf(spec *inventory.Range, number int) (*inventory.Range, error) {
	if number == 1 {
		return spec, nil
	}
	if clash := uncopyable(spec); clash != "" {
		return nil, fmt.Errorf("%s cannot be copied by number: %s; write a range file for each copy", spec.Path, clash)
	}
	other := new(*spec)
	other.Name, other.Networks = copyName(spec.Name, number), slices.Clone(spec.Networks)
	for i := range other.Networks {
		other.Networks[i].VLAN = 0
	}
	return other, nil
}

// uncopyable names what a range's copies would have to share and cannot, or returns "".
func uncopyable(spec *inventory.Range) string {
	switch {
	case spec.Proxmox != nil && spec.Proxmox.Uplink != nil:
		return "every router would have the address in proxmox.uplink"
	case spec.SIEM.Address.IsValid():
		return "every host with the role siem would have the same address"
	case spec.SIEM.Wazuh != nil:
		return "one Wazuh manager cannot tell the copies' hosts apart"
	case spec.Fabric != nil:
		return "every copy would apply the fabric's module with the same variables"
	}
	return ""
}

// CopiesOf returns a range's first n copies.
func CopiesOf(spec *inventory.Range, n int) (specs []*inventory.Range, err error) {
	specs = make([]*inventory.Range, n)
	for i := range specs {
		if specs[i], err = CopyOf(spec, i+1); err != nil {
			return nil, err
		}
	}
	return specs, nil
}

// LastCopy returns the highest number among the range's copies that this controller has built and not removed, or 0.
func (l *Lab) LastCopy() int {
	first := copySuffix.ReplaceAllString(l.Spec.Name, "")
	for number := MaxCopies; number > 0; number-- {
		if _, err := os.Stat(filepath.Join(l.services.Dirs.Range(copyName(first, number)), "provision.json")); err == nil {
			return number
		}
	}
	return 0
}

// Copies are one or more open copies of a range. With one, each method is the lab's own.
type Copies []*Lab

// OpenCopies is [Open] for what [CopiesOf] returns.
func OpenCopies(ctx context.Context, specs []*inventory.Range, local *services.Services, need Need) (Copies, error) {
	var c Copies
	site := specs[0].Proxmox
	for _, spec := range specs {
		l, err := openOn(ctx, spec, site, local, need)
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		c, site = append(c, l), l.Spec.Proxmox
	}
	return c, nil
}

// Close releases the copies.
func (c Copies) Close() (err error) {
	for _, l := range slices.Backward(c) { // the first may have lent its node to the rest
		err = errors.Join(err, l.Close())
	}
	return err
}

// each does work on every copy, several at a time. One that fails does not stop the rest.
func (c Copies) each(ctx context.Context, work func(ctx context.Context, i int, l *Lab) error) error {
	if len(c) == 1 {
		return work(ctx, 0, c[0])
	}
	var group errgroup.Group
	if group.SetLimit(copiesAtOnce); c[0].onLocalNode() {
		group.SetLimit(max(runtime.NumCPU()/2, 1))
	}
	failures := make([]error, len(c))
	for i, l := range c {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err := work(progress.Range(ctx, l.Spec.Name), i, l); err != nil {
				failures[i] = fmt.Errorf("%s: %w", l.Spec.Name, err)
			}
			return nil
		})
	}
	interrupted := group.Wait()
	return errors.Join(append(failures, interrupted)...)
}

// share gives each of several copies its part of the cluster, or fails if they do not all fit.
func (c Copies) share(ctx context.Context) error {
	if len(c) == 1 {
		return nil
	}
	ranges := make([]*provision.Range, len(c))
	for i, l := range c {
		ranges[i] = l.Range
	}
	return provision.Share(ctx, ranges...)
}

// prepare checks that several copies fit, and then makes the template that they share.
func (c Copies) prepare(ctx context.Context) error {
	if len(c) == 1 {
		return nil
	}
	if err := c.share(ctx); err != nil {
		return err
	}
	if missing, err := c[0].lacksDebianTemplate(ctx); !missing || err != nil {
		return err
	}
	if err := c[0].makeDebianTemplate(ctx); err != nil {
		return err
	}
	return c.share(ctx) // The template has taken a VMID, and decides where clones can go.
}

// Change is one thing that Up does. It names its range if there are several copies.
type Change struct {
	Range string `json:"range,omitempty"`
	provision.Change
}

func (c Copies) changes(ctx context.Context, find func(*Lab, context.Context) ([]provision.Change, error)) ([]Change, error) {
	found := make([][]Change, len(c))
	err := c.each(ctx, func(ctx context.Context, i int, l *Lab) error {
		changes, err := find(l, ctx)
		for _, change := range changes {
			switch {
			case len(c) == 1:
				found[i] = append(found[i], Change{"", change})
			case i == 0 || change.Action != "template":
				found[i] = append(found[i], Change{l.Spec.Name, change})
			}
		}
		return err
	})
	return slices.Concat(found...), err
}

// Plan lists what Up would change.
func (c Copies) Plan(ctx context.Context) ([]Change, error) {
	if err := c.share(ctx); err != nil {
		return nil, err
	}
	return c.changes(ctx, (*Lab).Plan)
}

// Up is [Lab.Up] for every copy. It touches no VM unless the cluster can hold them all.
func (c Copies) Up(ctx context.Context) ([]Change, error) {
	if err := c.prepare(ctx); err != nil {
		return nil, err
	}
	return c.changes(ctx, (*Lab).Up)
}

// Down is [Lab.Down] for every copy.
func (c Copies) Down(ctx context.Context) (err error) {
	if first := c[0]; len(c) > 1 && first.store == nil && first.services.SearchExists() {
		// Each copy would start and stop the search cluster for itself.
		temporary := &services.Services{Dirs: first.services.Dirs, Tethered: true}
		defer func() { err = errors.Join(err, temporary.StopStarted()) }()
		_, _ = temporary.StartSearch(ctx) // The VMs go even so, and each copy then reports the failure.
	}
	return c.each(ctx, func(ctx context.Context, _ int, l *Lab) error { return l.Down(ctx) })
}
