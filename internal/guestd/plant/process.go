// Package plant is the range's physical process: a PLC that runs it behind
// Modbus TCP and OPC UA, and the HMI that shows it.
package plant

import (
	"math"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/guest"
)

// tick is the simulation's step. Time is counted in steps and not read from
// the clock, so that a revert or a clock change moves no water.
const tick = 250 * time.Millisecond

// process is a plant with a value for each of its tags.
type process struct {
	*guest.Plant
	values []float64
}

func newProcess(plant *guest.Plant) process {
	p := process{Plant: plant}
	for _, tag := range plant.Tags {
		p.values = append(p.values, tag.Start)
	}
	return p
}

// step moves the process on by one tick. A formula that gives no number, as 0/0 does, changes nothing.
func (p process) step() {
	for i, tag := range p.Tags {
		value := p.values[i]
		switch {
		case tag.When != nil && p.evaluate(tag.When) == 0:
		case tag.Value != nil:
			value = p.evaluate(tag.Value)
		case tag.Rate != nil:
			value += p.evaluate(tag.Rate) * tick.Seconds()
		}
		if math.IsNaN(value) {
			continue
		}
		if tag.Switch {
			value = number(value != 0)
		}
		p.values[i] = min(max(value, tag.Limits[0]), tag.Limits[1])
	}
}

var operators = map[string]func(a, b float64) float64{
	"+": func(a, b float64) float64 { return a + b }, "-": func(a, b float64) float64 { return a - b },
	"*": func(a, b float64) float64 { return a * b }, "/": func(a, b float64) float64 { return a / b },
	"<": func(a, b float64) float64 { return number(a < b) }, "<=": func(a, b float64) float64 { return number(a <= b) },
	">": func(a, b float64) float64 { return number(a > b) }, ">=": func(a, b float64) float64 { return number(a >= b) },
	"==": func(a, b float64) float64 { return number(a == b) }, "!=": func(a, b float64) float64 { return number(a != b) },
	"&&": func(a, b float64) float64 { return number(a != 0 && b != 0) }, "||": func(a, b float64) float64 { return number(a != 0 || b != 0) },
	"abs": func(a, _ float64) float64 { return math.Abs(a) }, "sqrt": func(a, _ float64) float64 { return math.Sqrt(a) },
	"min": math.Min, "max": math.Max,
}

func (p process) evaluate(f *guest.Formula) float64 {
	switch f.Op {
	case "number":
		return f.Number
	case "tag":
		return p.values[int(f.Number)]
	}
	var operands [2]float64
	for i := range f.Of {
		operands[i] = p.evaluate(&f.Of[i])
	}
	return operators[f.Op](operands[0], operands[1])
}

func number(on bool) float64 {
	if on {
		return 1
	}
	return 0
}

func beyondSafe(tag *guest.Tag, value float64) bool { return tag.Safe != nil && !tag.Safe.Holds(value) }

// unsafeTag returns the place of the first measured tag that is outside its safe band, or -1.
func (p process) unsafeTag() int {
	for i := range p.Tags {
		if tag := &p.Tags[i]; !tag.Writable && beyondSafe(tag, p.values[i]) {
			return i
		}
	}
	return -1
}

// tagAt returns the place of the tag that has a Modbus address, or -1.
func (p process) tagAt(point guest.Point) int {
	return slices.IndexFunc(p.Tags, func(tag guest.Tag) bool { return slices.Contains(tag.Modbus, point) })
}

func (p process) summary() guest.Tank {
	on := func(name string) bool {
		i := slices.IndexFunc(p.Tags, func(tag guest.Tag) bool { return tag.Name == name })
		return i >= 0 && p.values[i] != 0
	}
	tank := guest.Tank{Level: p.values[p.Main], Manual: on("manual"), Pump: on("pump"), Valve: on("valve"), Unsafe: p.unsafeTag() >= 0}
	if i := p.tagAt(guest.Point{Table: guest.Holding}); i >= 0 {
		tank.Setpoint = int(toRegister(&p.Tags[i], p.values[i]))
	}
	return tank
}

func toRegister(tag *guest.Tag, value float64) uint16 {
	return uint16(int(math.Round(value * tag.Scale)))
}

func fromRegister(tag *guest.Tag, register uint16) float64 {
	if tag.Limits[0] < 0 {
		return float64(int16(register)) / tag.Scale
	}
	return float64(register) / tag.Scale
}
