// Package plant is the range's physical process: a tank that a PLC controls
// over Modbus TCP, and the HMI that shows it.
package plant

import (
	"time"

	"labctl.invalid/labctl.git/internal/guest"
)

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

func outsideSafeBand(level float64) bool { return level < SafeLow || level > SafeHigh }

// stepTank moves the controller and the water on by one tick.
func stepTank(t *guest.Tank) {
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
