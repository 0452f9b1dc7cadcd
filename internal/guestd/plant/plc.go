package plant

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/simonvetter/modbus"

	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

// The holding registers.
const (
	SetpointRegister = iota
	manualRegister
)

// The coils. The controller overrides them unless the PLC is in manual mode.
const (
	pumpCoil = iota
	valveCoil
)

// The input registers. They mirror the whole state, so one read serves the HMI.
const (
	levelInput = iota // in tenths of a percent
	setpointInput
	manualInput
	pumpInput
	valveInput
	unsafeInput
	inputCount
)

// PLC runs a tank and answers Modbus requests for any unit id. Its methods are
// safe for concurrent use.
type PLC struct {
	report func(ecs.Event)

	mu   sync.Mutex
	tank guest.Tank
}

// NewPLC returns a PLC whose tank rests at the default setpoint. It reports
// every write, and every crossing of the safe band's limits.
func NewPLC(report func(ecs.Event)) *PLC {
	return &PLC{report: report, tank: guest.Tank{Level: DefaultSetpoint, Setpoint: DefaultSetpoint}}
}

// Run serves Modbus TCP on address and runs the tank until ctx ends.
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

func (p *PLC) listen(address string) (*modbus.ModbusServer, error) {
	server, err := modbus.NewServer(&modbus.ServerConfiguration{
		URL: "tcp://" + address, Timeout: time.Minute, MaxClients: 64, Logger: log.New(io.Discard, "", 0),
	}, p)
	if err != nil {
		return nil, err
	}
	return server, server.Start()
}

func (p *PLC) step() {
	p.mu.Lock()
	defer p.mu.Unlock()
	was := p.tank.Unsafe
	stepTank(&p.tank)
	switch {
	case p.tank.Unsafe && !was:
		p.report(plantEvent("unsafe", p.tank))
	case !p.tank.Unsafe && was:
		p.report(plantEvent("safe", p.tank))
	}
}

func plantEvent(action string, tank guest.Tank) ecs.Event {
	event := ecs.New(time.Now(), "plant", "host", action)
	event["plant.level"], event["plant.setpoint"] = tank.Level, tank.Setpoint
	return event
}

func (p *PLC) state() guest.Tank {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tank
}

// ServeHTTP answers with the tank as JSON.
func (p *PLC) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	json.NewEncoder(w).Encode(p.state())
}

// HandleHoldingRegisters implements [modbus.RequestHandler]. Like a real PLC
// it obeys any setpoint that the tank can hold, safe or not.
func (p *PLC) HandleHoldingRegisters(req *modbus.HoldingRegistersRequest) ([]uint16, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	registers := []uint16{SetpointRegister: uint16(p.tank.Setpoint), manualRegister: word(p.tank.Manual)}
	asked, err := window(registers, req.Addr, req.Quantity)
	if !req.IsWrite {
		return asked, err
	}
	copy(asked, req.Args)
	if registers[SetpointRegister] > 100 || registers[manualRegister] > 1 {
		err = modbus.ErrIllegalDataValue
	}
	if err == nil {
		p.tank.Setpoint, p.tank.Manual = int(registers[SetpointRegister]), registers[manualRegister] == 1
	}
	for i, value := range req.Args {
		p.reportWrite(req.ClientAddr, point{"holding", int(req.Addr) + i}, value, err)
	}
	return asked, err
}

// HandleCoils implements [modbus.RequestHandler].
func (p *PLC) HandleCoils(req *modbus.CoilsRequest) ([]bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	coils := []bool{pumpCoil: p.tank.Pump, valveCoil: p.tank.Valve}
	asked, err := window(coils, req.Addr, req.Quantity)
	if !req.IsWrite {
		return asked, err
	}
	copy(asked, req.Args)
	p.tank.Pump, p.tank.Valve = coils[pumpCoil], coils[valveCoil]
	for i, on := range req.Args {
		p.reportWrite(req.ClientAddr, point{"coil", int(req.Addr) + i}, word(on), err)
	}
	return asked, err
}

// HandleInputRegisters implements [modbus.RequestHandler].
func (p *PLC) HandleInputRegisters(req *modbus.InputRegistersRequest) ([]uint16, error) {
	t := p.state()
	return window([]uint16{
		levelInput: uint16(t.Level * 10), setpointInput: uint16(t.Setpoint), manualInput: word(t.Manual),
		pumpInput: word(t.Pump), valveInput: word(t.Valve), unsafeInput: word(t.Unsafe),
	}, req.Addr, req.Quantity)
}

// HandleDiscreteInputs implements [modbus.RequestHandler] with the low and the high alarm.
func (p *PLC) HandleDiscreteInputs(req *modbus.DiscreteInputsRequest) ([]bool, error) {
	level := p.state().Level
	return window([]bool{level < SafeLow, level > SafeHigh}, req.Addr, req.Quantity)
}

// point is an address in one of Modbus's tables.
type point struct {
	table   string
	address int
}

var pointNames = map[point]string{
	{"holding", SetpointRegister}: "setpoint",
	{"holding", manualRegister}:   "manual",
	{"coil", pumpCoil}:            "pump",
	{"coil", valveCoil}:           "valve",
}

func (p *PLC) reportWrite(client string, at point, value uint16, refusal error) {
	event := ecs.New(time.Now(), "modbus", "network", "modbus_write")
	event.Source(client)
	event.Succeeded(refusal == nil)
	event["modbus.table"], event["modbus.address"], event["modbus.point"] = at.table, at.address, pointNames[at]
	event["modbus.value"] = value
	event["modbus.unsafe"] = at == point{"holding", SetpointRegister} && outsideSafeBand(float64(value))
	p.report(event)
}

// window returns the part of a table that a request names, sharing its memory.
func window[T any](table []T, first, count uint16) ([]T, error) {
	end := int(first) + int(count)
	if end > len(table) {
		return nil, modbus.ErrIllegalDataAddress
	}
	return table[first:end], nil
}

func word(on bool) uint16 {
	if on {
		return 1
	}
	return 0
}
