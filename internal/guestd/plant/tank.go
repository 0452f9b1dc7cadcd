// Package plant is the range's physical process: a tank that a PLC controls
// over Modbus TCP, and the HMI that shows it.
package plant

import "time"

// Levels, in percent of the tank.
const (
	DefaultSetpoint = 50
	SafeLow         = 20
	SafeHigh        = 80
)

const (
	// flowRate is what the pump adds, or the valve drains, in percent a second.
	flowRate = 2.0
	// tick is the simulation's step. Time is counted in steps and not read from
	// the clock, so that a revert or a clock change moves no water.
	tick = 250 * time.Millisecond
)

// Tank is the state of the process.
type Tank struct {
	Level    float64 `json:"level"`
	Setpoint int     `json:"setpoint"`
	// Manual turns the controller off, leaving pump and valve as they are set.
	Manual bool `json:"manual"`
	Pump   bool `json:"pump"`
	Valve  bool `json:"valve"`
	Unsafe bool `json:"unsafe"`
	// UnsafeSeconds is the total time that the level has spent outside the safe band.
	UnsafeSeconds float64 `json:"unsafe_seconds"`
}

func outsideSafeBand(level float64) bool { return level < SafeLow || level > SafeHigh }

// step advances the controller and the water by one tick.
func (t *Tank) step() {
	if !t.Manual {
		t.Pump = t.Level < float64(t.Setpoint)
		t.Valve = t.Level > float64(t.Setpoint)
	}
	flow := flowRate * tick.Seconds()
	if t.Pump {
		t.Level += flow
	}
	if t.Valve {
		t.Level -= flow
	}
	t.Level = min(max(t.Level, 0), 100)
	if t.Unsafe = outsideSafeBand(t.Level); t.Unsafe {
		t.UnsafeSeconds += tick.Seconds()
	}
}
