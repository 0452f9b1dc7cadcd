package plant

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

// restAfter is how long the historian lets a tag go without a sample while it does not change.
const restAfter = time.Minute

// PLC runs a plant. Its methods are safe for concurrent use.
type PLC struct {
	report func(ecs.Event)

	mu sync.Mutex
	process
	age           time.Duration
	unsafeSeconds float64
	sampled       map[int]sample
}

type sample struct {
	value float64
	age   time.Duration
}

// NewPLC returns a PLC whose plant is at its start. It reports every write, every
// crossing of a safe band's limits, and the historian's samples.
func NewPLC(plant *guest.Plant, report func(ecs.Event)) *PLC {
	return &PLC{report: report, process: newProcess(plant), sampled: map[int]sample{}}
}

// Run serves Modbus TCP on address and runs the plant until ctx ends.
func (p *PLC) Run(ctx context.Context, address string) error {
	server, err := p.listen(address)
	if err != nil {
		return fmt.Errorf("serving Modbus on %s: %w", address, err)
	}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return server.Stop()
		case <-ticker.C:
			p.step()
		}
	}
}

func (p *PLC) step() {
	p.mu.Lock()
	defer p.mu.Unlock()
	was := p.unsafeTag()
	p.process.step()
	now := p.unsafeTag()
	if now >= 0 {
		p.unsafeSeconds += tick.Seconds()
	}
	switch {
	case now >= 0 && was < 0:
		p.report(p.about(now, plantEvent("unsafe", p.summary()), p.values[now]))
	case now < 0 && was >= 0:
		p.report(p.about(was, plantEvent("safe", p.summary()), p.values[was]))
	}
	if p.age += tick; p.HistorianSeconds > 0 && p.age%(time.Duration(p.HistorianSeconds)*time.Second) == 0 {
		p.sample()
	}
}

func (p *PLC) sample() {
	for i := range p.Tags {
		value := math.Round(p.values[i]*100) / 100
		if last, known := p.sampled[i]; !known || last.value != value || p.age-last.age >= restAfter {
			p.sampled[i] = sample{value, p.age}
			p.report(p.about(i, ecs.New(time.Now(), "historian", "host", "sample"), value))
		}
	}
}

// about adds a tag and a value of it to an event.
func (p *PLC) about(i int, event ecs.Event, value float64) ecs.Event {
	event["plant.tag"], event["plant.unit"] = p.Tags[i].Name, p.Tags[i].Unit
	if math.Abs(value) <= math.MaxFloat32 { // An index takes nothing else.
		event["plant.value"] = value
	}
	return event
}

func plantEvent(action string, tank guest.Tank) ecs.Event {
	event := ecs.New(time.Now(), "plant", "host", action)
	event["plant.level"], event["plant.setpoint"] = tank.Level, tank.Setpoint
	return event
}

func (p *PLC) state() guest.Tank {
	p.mu.Lock()
	defer p.mu.Unlock()
	tank := p.summary()
	tank.UnsafeSeconds = p.unsafeSeconds
	return tank
}

// ServeHTTP answers with the plant's state in short, as JSON.
func (p *PLC) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	json.NewEncoder(w).Encode(p.state())
}
