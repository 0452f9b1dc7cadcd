//go:build linux

package main

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/guest/plantfile"
	"labctl.invalid/labctl.git/internal/guestd/ecs"
	"labctl.invalid/labctl.git/internal/guestd/plant"
)

func TestModbusClient(t *testing.T) {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	probe.Close()
	address := probe.Addr().String()
	tank, err := plantfile.Load("tank")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = plant.NewPLC(tank, func(ecs.Event) {}).Run(t.Context(), address) }()

	write := []string{"modbus", "write", address, "0", "60"}
	for deadline := time.Now().Add(time.Minute); run(write, io.Discard) != nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	var out strings.Builder
	if err := run([]string{"modbus", "read", address, "0"}, &out); err != nil || out.String() != "60\n" {
		t.Errorf("read %q, %v, want 60", out.String(), err)
	}
	if err := run([]string{"modbus", "read", address, "9"}, &out); err == nil || !strings.Contains(err.Error(), "register 9") {
		t.Errorf("a missing register: got %v", err)
	}
}

func TestBadUsage(t *testing.T) {
	for _, line := range []string{"", "serve now", "modbus read 127.0.0.1", "modbus write 127.0.0.1 0 65536"} {
		if err := run(strings.Fields(line), io.Discard); !errors.Is(err, errUsage) {
			t.Errorf("%q: got %v", line, err)
		}
	}
}
