package quick

import (
	"testing"

	"labctl.invalid/labctl.git/internal/catalog"
)

func TestEveryShippedStepHasAFootprint(t *testing.T) {
	for _, step := range catalog.ShippedSteps {
		if step.Linux != "" && footprints[step.Name] == nil {
			t.Errorf("%s has none", step.Name)
		}
	}
}
