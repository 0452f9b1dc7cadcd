package app

import (
	"context"
	"slices"

	"labctl.invalid/labctl.git/images"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
)

func (l *Lab) debianTemplate() string {
	return provision.TemplateName(inventory.Debian12, images.DebianDisk(l.services.Dirs.Cache).Digest)
}

// pinTemplates ties Debian hosts to the image that this labctl's roles were written for.
func (l *Lab) pinTemplates() {
	name := l.debianTemplate()
	for i := range l.Spec.Hosts {
		if h := &l.Spec.Hosts[i]; h.OS == inventory.Debian12 && h.Template == "" {
			h.Template = name
		}
	}
}

func (l *Lab) usesDebianTemplate() bool {
	name := l.debianTemplate()
	return slices.ContainsFunc(l.Spec.Hosts, func(h inventory.Host) bool { return h.Template == name })
}

// lacksDebianTemplate reports whether a host needs labctl's Debian template and the cluster has none.
func (l *Lab) lacksDebianTemplate(ctx context.Context) (bool, error) {
	if !l.usesDebianTemplate() {
		return false, nil
	}
	name := l.debianTemplate()
	templates, err := l.Templates(ctx)
	return !slices.ContainsFunc(templates, func(t provision.Template) bool { return t.Name == name }), err
}

func (l *Lab) makeDebianTemplate(ctx context.Context) error {
	if missing, err := l.lacksDebianTemplate(ctx); !missing || err != nil {
		return err
	}
	return l.buildImage(ctx, inventory.Debian12)
}

// BuildImages makes the templates for the systems, or for those that the
// range's hosts need if none is named. It skips any that the cluster has.
func (l *Lab) BuildImages(ctx context.Context, systems []inventory.OS) error {
	if len(systems) == 0 {
		for _, h := range l.declared.Hosts {
			if h.Template == "" && !slices.Contains(systems, h.OS) {
				systems = append(systems, h.OS)
			}
		}
	}
	for _, system := range systems {
		if err := l.buildImage(ctx, system); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) buildImage(ctx context.Context, system inventory.OS) error {
	if system != inventory.Debian12 {
		return l.buildWithPacker(ctx, system)
	}
	disk, err := images.BuildDebian(ctx, l.services.Dirs.Cache)
	if err != nil {
		return err
	}
	return l.MakeTemplate(ctx, system, disk.Digest, disk.Path)
}
