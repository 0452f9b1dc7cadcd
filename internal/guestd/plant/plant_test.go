package plant

import (
	"context"
	"errors"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simonvetter/modbus"

	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guest/plantfile"
	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

// The tank, as the manual gives it.
const (
	setpointRegister, manualRegister = 0, 1
	valveCoil                        = 1
	safeHigh                         = 80
)

func shipped(t *testing.T, name string) *guest.Plant {
	plant, err := plantfile.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return plant
}

// reports keeps events for a test to take.
type reports chan ecs.Event

func (r reports) add(event ecs.Event) { r <- event }

func (r reports) want(t *testing.T, action string) ecs.Event {
	t.Helper()
	select {
	case event := <-r:
		if got := event.Text("event.action"); got != action {
			t.Fatalf("got the event %s, want %s", got, action)
		}
		return event
	default:
		t.Fatalf("got no event, want %s", action)
		return nil
	}
}

// serve answers Modbus on loopback for a PLC whose tank the test steps.
func serve(t *testing.T, plc *PLC) string {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	probe.Close()
	server, err := plc.listen(probe.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Stop() })
	return probe.Addr().String()
}

func connect(t *testing.T) (*PLC, *modbus.ModbusClient, reports) {
	events := make(reports, 16)
	plc := NewPLC(shipped(t, "tank"), events.add)
	client, err := Dial(serve(t, plc))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return plc, client, events
}

func advance(plc *PLC, d time.Duration) {
	for range d / tick {
		plc.step()
	}
}

func TestAnUnsafeSetpointMakesTheTankUnsafe(t *testing.T) {
	plc, client, events := connect(t)
	if err := client.WriteRegister(setpointRegister, 95); err != nil {
		t.Fatal(err)
	}
	write := events.want(t, "modbus_write")
	if write["source.ip"] != "127.0.0.1" || write["modbus.point"] != "setpoint" || write["modbus.unsafe"] != true {
		t.Errorf("got %v", write)
	}
	advance(plc, 15*time.Second)
	if seen, err := readProcess(client, plc.Plant); err != nil || seen.summary() != (guest.Tank{Level: safeHigh, Setpoint: 95, Pump: true}) {
		t.Errorf("at the limit: got %+v, %v", seen.values, err)
	}
	if inputs, err := client.ReadRegisters(0, 6, modbus.INPUT_REGISTER); err != nil || !slices.Equal(inputs, []uint16{800, 95, 0, 1, 0, 0}) {
		t.Errorf("the input registers are %v: %v", inputs, err)
	}
	advance(plc, 20*time.Second)
	events.want(t, "unsafe")
	if got := plc.state(); got != (guest.Tank{Level: 95, Setpoint: 95, Unsafe: true, UnsafeSeconds: 20}) {
		t.Errorf("settled: got %+v", got)
	}
	if alarms, err := client.ReadDiscreteInputs(0, 2); err != nil || alarms[0] || !alarms[1] {
		t.Errorf("got the alarms %v, %v, want the high one", alarms, err)
	}

	if err := client.WriteRegister(setpointRegister, safeHigh); err != nil || events.want(t, "modbus_write")["modbus.unsafe"] != false {
		t.Errorf("a setpoint at the limit should be safe: %v", err)
	}
	advance(plc, time.Minute)
	events.want(t, "safe")
}

func TestManualModeDrainsTheTank(t *testing.T) {
	plc, client, _ := connect(t)
	if err := errors.Join(client.WriteRegister(manualRegister, 1), client.WriteCoil(valveCoil, true)); err != nil {
		t.Fatal(err)
	}
	advance(plc, time.Minute)
	if got := plc.state(); got.Level != 0 || !got.Unsafe {
		t.Errorf("got %+v, want an empty tank", got)
	}
}

func TestRefusedWritesChangeNothingAndAreReported(t *testing.T) {
	plc, client, events := connect(t)
	before := plc.state()
	if err := client.WriteRegisters(setpointRegister, []uint16{60, 2}); !errors.Is(err, modbus.ErrIllegalDataValue) {
		t.Errorf("a mode of 2: got %v", err)
	}
	if err := client.WriteCoil(65535, true); !errors.Is(err, modbus.ErrIllegalDataAddress) {
		t.Errorf("a missing coil: got %v", err)
	}
	for range 3 {
		if got := events.want(t, "modbus_write")["event.outcome"]; got != "failure" {
			t.Errorf("got the outcome %v", got)
		}
	}
	if got := plc.state(); got != before {
		t.Errorf("the tank changed to %+v", got)
	}
}

func page(hmi *HMI) string {
	recorder := httptest.NewRecorder()
	hmi.ServeHTTP(recorder, httptest.NewRequest("GET", "/", nil))
	return recorder.Body.String()
}

func TestHMIShowsThePLC(t *testing.T) {
	hmi := NewHMI(serve(t, NewPLC(shipped(t, "tank"), func(ecs.Event) {})), shipped(t, "tank"), func(ecs.Event) {})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go hmi.Run(ctx, 10*time.Millisecond)
	for !hmi.viewAt(time.Now()).Live && ctx.Err() == nil {
		pause(ctx, 10*time.Millisecond)
	}
	if got := page(hmi); !strings.Contains(got, "<th>level</th><td>50 %</td>") || !strings.Contains(got, "height: 50%") {
		t.Errorf("got the page %s", got)
	}
}

func TestLossOfViewCountsFromTheLastReading(t *testing.T) {
	events := make(reports, 4)
	hmi, start := NewHMI("plc", shipped(t, "tank"), events.add), time.Now()
	hmi.see(hmi.seen, start)
	hmi.expire(start.Add(staleAfter))
	if view := hmi.viewAt(start.Add(staleAfter)); !view.Live || view.BlindSeconds != 0 {
		t.Errorf("a short gap cost the view: %+v", view)
	}
	hmi.expire(start.Add(8 * time.Second))
	events.want(t, "view_lost")
	if view := hmi.viewAt(start.Add(9 * time.Second)); view.Live || view.BlindSeconds != 9 || !strings.Contains(page(hmi), "Loss of view") {
		t.Errorf("got %+v, want 9 blind seconds and an alarm", view)
	}
	hmi.see(hmi.seen, start.Add(12*time.Second))
	events.want(t, "view_restored")
	if view := hmi.viewAt(start.Add(13 * time.Second)); !view.Live || view.BlindSeconds != 12 {
		t.Errorf("got %+v, want 12 blind seconds", view)
	}
}
