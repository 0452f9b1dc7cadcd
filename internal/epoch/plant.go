package epoch

import (
	"context"
	"fmt"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
)

// plantInterval can be long, because the PLC and the HMI keep their own totals.
const plantInterval = 5 * time.Second

// plantWatch records the OT process at the start, on each change of state, and at the end.
type plantWatch struct {
	epoch *Epoch

	mu          sync.Mutex
	first, last *Plant
	intended    int // the setpoint as honest users left it
	tampered    bool
	forced      int // the last setpoint that the intruder wrote, or 0
}

// written takes a reading after a step that may have changed the setpoint.
func (w *plantWatch) written(ctx context.Context, hostile bool) error {
	return w.take(ctx, false, func(setpoint int) {
		if hostile {
			w.forced = setpoint
		} else {
			w.intended = setpoint
		}
	})
}

// read takes a reading, and records it if the state has changed or always is set.
func (w *plantWatch) read(ctx context.Context, always bool) error {
	return w.take(ctx, always, func(int) {})
}

func (w *plantWatch) take(ctx context.Context, always bool, note func(setpoint int)) error {
	e := w.epoch
	plcs := e.lab.Spec.HostsThat(catalog.RunsProcess)
	if len(plcs) == 0 {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	now, err := e.lab.Range.Plant(ctx)
	if err != nil {
		return fmt.Errorf("reading the plant: %w", err)
	}
	if w.first == nil {
		w.first, w.intended = new(now), now.Setpoint
	}
	note(now.Setpoint)
	wasTampered := w.tampered
	w.tampered = now.Setpoint == w.forced && now.Setpoint != w.intended
	now.UnsafeSeconds -= w.first.UnsafeSeconds
	now.BlindSeconds -= w.first.BlindSeconds
	last := w.last
	w.last = &now
	e.update(func(s *Status) { s.Plant = &now })
	if !always && wasTampered == w.tampered && last.Setpoint == now.Setpoint && last.Unsafe == now.Unsafe && last.View == now.View {
		return nil
	}
	values := map[string]float64{
		"level": now.Level, "setpoint": float64(now.Setpoint),
		"unsafe_seconds": now.UnsafeSeconds, "blind_seconds": now.BlindSeconds,
	}
	viewLost := !now.View && len(e.lab.Spec.HostsThat(catalog.ShowsProcess)) > 0
	return e.record(ledger.Plant{Host: plcs[0].Name, Values: values, Tampered: w.tampered, Unsafe: now.Unsafe, ViewLost: viewLost})
}
