package app

import (
	"context"
	"fmt"
	"slices"

	"labctl.invalid/labctl.git/images"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
)

// buildWithPacker makes a template from the media that the range file names for a system.
func (l *Lab) buildWithPacker(ctx context.Context, system inventory.OS) error {
	if l.declared.Proxmox == nil {
		return fmt.Errorf("the template for %s needs a Proxmox cluster: the local node cannot run its installer", system)
	}
	i := slices.IndexFunc(l.Spec.Images, func(image inventory.Image) bool { return image.OS == system })
	if i < 0 {
		return fmt.Errorf("%s has no entry for %s under images, which names its installer", l.Spec.Path, system)
	}
	image := l.Spec.Images[i]
	digest, err := images.PackerDigest(image)
	if err != nil {
		return err
	}
	return l.BuildTemplate(ctx, system, digest, func(ctx context.Context, place provision.TemplatePlace) error {
		return images.BuildWithPacker(ctx, images.PackerBuild{
			Image: image, Site: *l.Spec.Proxmox, CacheDir: l.services.Dirs.Cache,
			Name: place.Name, Node: place.Node, Pool: place.Pool, VMID: place.VMID, DiskFormat: place.DiskFormat,
		})
	})
}
