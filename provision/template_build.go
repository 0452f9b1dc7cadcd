package provision

import (
	"context"
	"fmt"
	"slices"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/inventory"
)

// TemplatePlace says where, and under what name, a builder is to make a template.
type TemplatePlace struct {
	Name, Node, Pool string
	VMID             int
	// DiskFormat is the one that lets clones take snapshots: qcow2 or raw.
	DiskFormat string
}

// BuildTemplate has build make the template that [TemplateName] names: once on
// shared storage, and otherwise once on each node. Where it exists, nothing is built.
// A failed build's VM, if it is named "building-" and the template's name, stays
// until the next build for the system.
func (r *Range) BuildTemplate(ctx context.Context, system inventory.OS, digest string, build func(context.Context, TemplatePlace) error) error {
	name := TemplateName(system, digest)
	var built []string
	for {
		c, lacking, err := r.nodesLacking(ctx, name)
		if err != nil || len(lacking) == 0 {
			return err
		}
		if failed := r.failedBuilds(c, system); len(failed) > 0 {
			if err := r.removeBuilds(ctx, c, failed); err != nil {
				return fmt.Errorf("removing what a failed build left: %w", err)
			}
			continue
		}
		node := lacking[0]
		if slices.Contains(built, node) {
			return fmt.Errorf("the build on %s ended, but left no template %s that the token can see", node, name)
		}
		if err := r.buildTemplateOn(ctx, c, system, TemplatePlace{Name: name, Node: node, Pool: r.templatePool(), DiskFormat: "raw"}, build); err != nil {
			return fmt.Errorf("building the template %s on %s: %w", name, node, err)
		}
		built = append(built, node)
	}
}

func (r *Range) buildTemplateOn(ctx context.Context, c *cluster, system inventory.OS, place TemplatePlace, build func(context.Context, TemplatePlace) error) (err error) {
	defer progress.Step(ctx, "building the template %s on %s", place.Name, place.Node)()
	if place.VMID, err = r.highestFreeVMID(ctx, c); err != nil {
		return err
	}
	if c.keepsFiles(place.Node, r.site().Storage) {
		place.DiskFormat = "qcow2"
	}
	if err := build(ctx, place); err != nil {
		return r.keepFailedBuild(ctx, c, system, place, err)
	}
	return nil
}
