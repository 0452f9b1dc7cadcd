package console

import (
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guest/plantfile"
	"labctl.invalid/labctl.git/inventory"
)

// gauge says how to show the readings of the first PLC.
type gauge struct {
	Plant  string     `json:"plant"`
	Name   string     `json:"name"`
	Unit   string     `json:"unit"`
	Limits guest.Band `json:"limits"`
	// Scale is the setpoint's, which a reading has as its register does.
	Scale float64 `json:"scale"`
}

// gaugeOf returns nil unless the range has a plant whose file can be read.
func gaugeOf(spec *inventory.Range) *gauge {
	plcs := spec.HostsThat(catalog.RunsProcess)
	if len(plcs) == 0 {
		return nil
	}
	plant, err := plantfile.Load(plcs[0].Plant)
	if err != nil {
		return nil
	}
	main := plant.Tags[plant.Main]
	g := &gauge{plant.Name, strings.ToUpper(main.Name[:1]) + main.Name[1:], main.Unit, main.Limits, 1}
	if g.Unit != "%" {
		g.Unit = " " + g.Unit
	}
	for _, tag := range plant.Tags {
		if slices.Contains(tag.Modbus, guest.Point{Table: guest.Holding}) {
			g.Scale = tag.Scale
		}
	}
	return g
}
