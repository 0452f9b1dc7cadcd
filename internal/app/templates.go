package app

import (
	"context"
	"slices"
	"strings"
	"sync"

	"labctl.invalid/labctl.git/images"
	"labctl.invalid/labctl.git/internal/base/progress"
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
	if err := l.announceNewTemplate(ctx); err != nil {
		return err
	}
	return l.buildImage(ctx, inventory.Debian12)
}

// announceNewTemplate names the hosts that a new template will cost, while there is time to interrupt.
func (l *Lab) announceNewTemplate(ctx context.Context) error {
	status, err := l.Status(ctx)
	if err != nil {
		return err
	}
	var hosts []string
	for _, host := range status.Hosts {
		if host.VMID != 0 && l.Spec.Host(host.Name).Template == l.debianTemplate() {
			hosts = append(hosts, host.Name)
		}
	}
	if len(hosts) > 0 {
		progress.Printf(ctx, "this labctl has another Debian image, so up will make the template %s and then rebuild %s, "+
			"which lose their disks and snapshots. To keep them, interrupt it now: revert and run work without up", l.debianTemplate(), strings.Join(hosts, ", "))
	}
	return nil
}

// buildAhead builds the Debian image and labctl-guest while the services start.
// A failure is reported by whatever needs the result.
func (l *Lab) buildAhead(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	cache := l.services.Dirs.Cache
	var builds sync.WaitGroup
	builds.Go(func() { _ = images.BuildProgram(ctx, cache) })
	ended := make(chan error, 1)
	builds.Go(func() {
		_, err := images.BuildDebian(ctx, cache)
		ended <- err
	})
	l.awaitImage = sync.OnceValue(func() error { return <-ended })
	l.closers = append(l.closers, func() error {
		cancel()
		builds.Wait()
		return nil
	})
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
	if l.awaitImage != nil {
		if err := l.awaitImage(); err != nil {
			return err
		}
	}
	disk, err := images.BuildDebian(ctx, l.services.Dirs.Cache)
	if err != nil {
		return err
	}
	return l.MakeTemplate(ctx, system, disk.Digest, disk.Path)
}
