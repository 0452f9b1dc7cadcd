package provision

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// buildingPrefix starts the name of a builder's VM until it is a finished template.
const buildingPrefix = "building-"

// failedBuildTimeout bounds the work on an unfinished VM, which goes on after an interrupt.
const failedBuildTimeout = 5 * time.Minute

// answersCD matches the drive of a CD that Packer made and uploaded for one build.
var answersCD = regexp.MustCompile(`^(([^:,]+):iso/packer\d+\.iso)(,|$)`)

// keepFailedBuild marks the VM that a failed build left, so that the next build
// can tell it from one in progress, and adds where it is to the build's error.
// After an interrupt there is nothing to look into, and it removes the VM.
func (r *Range) keepFailedBuild(ctx context.Context, c *cluster, system inventory.OS, place TemplatePlace, failure error) error {
	interrupted := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), failedBuildTimeout)
	defer cancel()
	name := buildingPrefix + place.Name
	v := &vm{VM: r.api.VM(place.Node, place.VMID), mark: mark{Version: markVersion, Owner: r.owner(), VMID: place.VMID, OS: system, Template: name}}
	err := pve.Retry(ctx, func() (err error) {
		if err := v.Drain(ctx); err != nil {
			return err
		}
		if v.config, err = v.Config(ctx); err != nil || v.config["name"] != name {
			return err
		}
		return v.Set(ctx, v.config, pve.Params{"description": v.mark.String()})
	})
	if v.config["name"] == place.Name && v.isTemplate() {
		return fmt.Errorf("%w\nOnly the cleaning up failed: VM %d is a finished template, and labctl will use it", failure, v.ID)
	}
	if v.config["name"] != name {
		return failure // The build ended before it made a VM.
	}
	if err == nil && interrupted {
		err = r.removeBuilds(ctx, c, []*vm{v})
	}
	switch {
	case err != nil:
		return fmt.Errorf("%w\nRemove VM %d on %s yourself, as labctl could not: %w", failure, v.ID, v.Node, err)
	case interrupted:
		return failure
	}
	return fmt.Errorf("%w\nVM %d stays on %s until the next build of %s", failure, v.ID, v.Node, system)
}

// failedBuilds returns the VMs that keepFailedBuild marked for a system.
func (r *Range) failedBuilds(c *cluster, system inventory.OS) []*vm {
	return slices.DeleteFunc(slices.Clone(c.others), func(v *vm) bool {
		return v.mark.Owner != r.owner() || v.mark.Host != "" || v.mark.OS != system ||
			v.config["name"] != v.mark.Template || !strings.HasPrefix(v.mark.Template, buildingPrefix)
	})
}

// removeBuilds removes unfinished VMs, and the CDs of answers that hold their passwords.
func (r *Range) removeBuilds(ctx context.Context, c *cluster, vms []*vm) error {
	if err := r.destroyAll(ctx, c, vms); err != nil {
		return err
	}
	for _, v := range vms {
		for _, key := range sortedKeys(v.config) {
			if cd := answersCD.FindStringSubmatch(v.config[key]); cd != nil {
				if err := r.api.DeleteVolume(ctx, v.Node, cd[2], cd[1]); err != nil {
					progress.Printf(ctx, "%s is no longer needed, but could not be deleted: %v", cd[1], err)
				}
			}
		}
	}
	return nil
}
