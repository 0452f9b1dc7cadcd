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
	Plant  string      `json:"plant"`
	Name   string      `json:"name"`
	Unit   string      `json:"unit"`
	Limits guest.Band  `json:"limits"`
	Safe   *guest.Band `json:"safe,omitempty"`
	// Scale is the setpoint's, which a reading has as its register does.
	Scale        float64 `json:"scale"`
	SetpointUnit string  `json:"setpoint_unit"`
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
	g := &gauge{plant.Name, strings.ToUpper(main.Name[:1]) + main.Name[1:], suffix(main.Unit), main.Limits, main.Safe, 1, ""}
	for _, tag := range plant.Tags {
		if slices.Contains(tag.Modbus, guest.Point{Table: guest.Holding}) {
			g.Scale, g.SetpointUnit = tag.Scale, suffix(tag.Unit)
		}
	}
	return g
}

// suffix returns a unit as it follows a number.
func suffix(unit string) string {
	if unit == "%" || unit == "" {
		return unit
	}
	return " " + unit
}
