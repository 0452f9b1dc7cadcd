package plant

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func TestAsyncuaAndPymodbusWorkTheBoiler(t *testing.T) {
	testenv.Long(t, "Python clients")
	python := testenv.Tool(t, "python-with-plant-clients")
	events := make(reports, 16)
	plc := NewPLC(shipped(t, "boiler"), events.add)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = plc.ServeOPCUA(t.Context(), listener) }() // If it fails, so do the clients.
	// A port scan leaves one connection silent, and resets another.
	for _, reset := range []bool{false, true} {
		conn, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
		if err != nil {
			t.Fatal(err)
		}
		if t.Cleanup(func() { conn.Close() }); reset && conn.SetLinger(0) == nil {
			conn.Close()
		}
	}
	_, modbusPort, _ := net.SplitHostPort(serve(t, plc))
	_, opcuaPort, _ := net.SplitHostPort(listener.Addr().String())
	output, err := exec.CommandContext(t.Context(), python, "testdata/clients.py", modbusPort, opcuaPort).CombinedOutput()
	const want = `tags setpoint manual relief_at burner temperature relief pressure
start 50.0 False [500, 150]
written [55, 0, 550]
refused BadNotWritable BadOutOfRange BadTypeMismatch BadNodeIdUnknown 3 2
`
	if err != nil || !strings.Contains(string(output), want) {
		t.Fatalf("%v\n%s", err, output)
	}
	events.want(t, "modbus_write")
	write := events.want(t, "opcua_write")
	if got := fmt.Sprintln(write["source.ip"], write["plant.tag"], write["plant.value"], write["opcua.unsafe"], write["event.outcome"]); got != "127.0.0.1 relief_at 5.5 true success\n" {
		t.Errorf("got %s", got)
	}
	for range 4 {
		if refused := events.want(t, "opcua_write"); refused["event.outcome"] != "failure" {
			t.Errorf("got %v", refused)
		}
	}
}

func TestTheBoilerRestsUntilItIsDrivenAndItsHistorianFollows(t *testing.T) {
	events := make(reports, 1000)
	plc := NewPLC(shipped(t, "boiler"), events.add)
	client, err := Dial(serve(t, plc))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	advance(plc, 50*time.Second)
	if len(events) != len(plc.Tags) || plc.state().Level != 50 {
		t.Errorf("at rest: %d events and %+v, want one sample of each tag", len(events), plc.state())
	}
	if err := client.WriteRegister(0, 95); err != nil {
		t.Fatal(err)
	}
	advance(plc, time.Minute)
	latest := map[string]any{}
	for len(events) > 0 {
		event := <-events
		latest[event.Text("event.action")+" "+event.Text("plant.tag")] = event["plant.value"]
	}
	if latest["sample temperature"] != 95.0 || latest["sample pressure"] != 2.5 || latest["sample relief"] != 1.0 || latest["unsafe temperature"] == nil {
		t.Errorf("got %v", latest)
	}
	hmi := NewHMI("plc", plc.Plant, events.add)
	seen, err := readProcess(client, plc.Plant)
	if hmi.see(seen, time.Now()); err != nil || !strings.Contains(page(hmi), "Unsafe: temperature is outside 20 to 80 °C") {
		t.Errorf("%v: %s", err, page(hmi))
	}
}
