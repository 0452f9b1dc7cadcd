package provision

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/inventory"
)

func TestAFailedBuildsVMStaysUntilTheNextBuild(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		// Somebody else's build of the same template is in progress throughout.
		w.AddVM(node.VM{ID: 9500, Config: map[string]string{"name": "building-labctl-windows-11-bbbb"}})
		build := func(system inventory.OS, digest string, interrupt bool) error {
			return w.try(func(r *Range, ctx context.Context) error {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				return r.BuildTemplate(ctx, system, digest, func(_ context.Context, p TemplatePlace) error {
					w.AddVM(node.VM{ID: p.VMID, Node: p.Node, Config: map[string]string{
						"name": "building-" + p.Name, "sata0": "local:iso/virtio.iso,media=cdrom", "sata1": "local:iso/packer123.iso,media=cdrom",
					}})
					if interrupt {
						cancel()
					}
					return errors.New("sysprep failed")
				})
			})
		}
		wantDeleted := func(want ...string) {
			w.Helper()
			var got []string
			for _, r := range w.Requests() {
				if r.Method == http.MethodDelete {
					got = append(got, r.Path[strings.LastIndex(r.Path, "/")+1:])
				}
			}
			if !slices.Equal(got, want) {
				w.Errorf("deleted %q, want %q", got, want)
			}
		}

		err := build(inventory.Windows11, "bbbb", false)
		if err == nil || !strings.Contains(err.Error(), "sysprep failed\nVM 9998 stays on pve1 until the next build of windows-11") {
			w.Errorf("got %v", err)
		}
		_ = build(inventory.Windows2022, "bbbb", false)
		wantDeleted()
		// The recipe has been edited, and this build is interrupted.
		if err = build(inventory.Windows11, "cccc", true); err == nil || strings.Contains(err.Error(), "VM ") {
			w.Errorf("got %v", err)
		}
		wantDeleted("9998", "packer123.iso", "9998", "packer123.iso")
	})
}

// Packer fails in this way when it may not delete its CD.
func TestABuildThatFailsAfterFinishingKeepsItsTemplate(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		build := func(r *Range, ctx context.Context) error {
			return r.BuildTemplate(ctx, inventory.Windows11, "bbbb", func(_ context.Context, p TemplatePlace) error {
				w.AddVM(node.VM{ID: p.VMID, Node: p.Node, Config: map[string]string{"name": p.Name, "template": "1"}})
				return errors.New("403")
			})
		}
		if err := w.try(build); err == nil || !strings.Contains(err.Error(), "VM 9998 is a finished template") {
			w.Errorf("got %v", err)
		}
		w.must(w.try(build))
	})
}
