package epoch

import (
	"maps"
	"slices"
	"testing"

	"labctl.invalid/labctl.git/internal/catalog"
)

func TestEveryActionIsImplemented(t *testing.T) {
	if got, want := slices.Sorted(maps.Keys(implementations)), slices.Sorted(slices.Values(catalog.ActionNames())); !slices.Equal(got, want) {
		t.Errorf("implemented: %v; in the catalog: %v", got, want)
	}
}
