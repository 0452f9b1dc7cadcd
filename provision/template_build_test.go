package provision

import (
	"context"
	"slices"
	"strings"
	"testing"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/inventory"
)

func TestABuilderRunsOnceOnEachNodeThatLacksTheTemplate(t *testing.T) {
	simulate(t, node.Config{Nodes: []node.Node{{Name: "pve1"}, {Name: "pve2"}}}, func(w *world) {
		var places []TemplatePlace
		build := func(r *Range, ctx context.Context) error {
			return r.BuildTemplate(ctx, inventory.Windows11, "bbbb", func(_ context.Context, p TemplatePlace) error {
				places = append(places, p)
				w.AddVM(node.VM{ID: p.VMID, Node: p.Node, Config: map[string]string{"name": p.Name, "template": "1"}})
				return nil
			})
		}
		w.must(w.try(build))
		w.must(w.try(build))
		want := []TemplatePlace{
			{Name: "labctl-windows-11-bbbb", Node: "pve1", VMID: 9998, DiskFormat: "qcow2"},
			{Name: "labctl-windows-11-bbbb", Node: "pve2", VMID: 9997, DiskFormat: "qcow2"},
		}
		if !slices.Equal(places, want) {
			w.Errorf("built at %+v, want %+v", places, want)
		}

		err := w.try(func(r *Range, ctx context.Context) error {
			return r.BuildTemplate(ctx, inventory.Windows11, "cccc", func(context.Context, TemplatePlace) error { return nil })
		})
		if err == nil || !strings.Contains(err.Error(), "left no template") {
			w.Errorf("a build that made nothing: got %v", err)
		}
	})
}
