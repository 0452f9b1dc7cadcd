// Package plantstate reads a range's tanks and HMIs from the controller.
package plantstate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// Reading is the state of the range's physical process. The seconds are running
// totals, summed over the PLCs or HMIs; subtract two readings for an interval's.
type Reading struct {
	// Level and Setpoint are those of the first PLC's tank, in percent.
	Level    float64
	Setpoint int
	// Unsafe says that a tank's level is outside its safe band.
	Unsafe        bool
	UnsafeSeconds float64
	// View says that every HMI has a current reading.
	View         bool
	BlindSeconds float64
}

// Read asks the PLCs and HMIs over the management network, so isolation does not hinder it.
func Read(ctx context.Context, spec *inventory.Range, all remote.Machines) (Reading, error) {
	plcs := spec.HostsThat(catalog.RunsProcess)
	if len(plcs) == 0 {
		return Reading{}, errors.New("the range has no PLC")
	}
	state := Reading{View: true}
	for i, host := range plcs {
		var tank guest.Tank
		if err := askGuest(ctx, all[host.Name], guest.TankAddress, &tank); err != nil {
			return Reading{}, fmt.Errorf("reading the tank on %s: %w", host.Name, err)
		}
		if i == 0 {
			state.Level, state.Setpoint = tank.Level, tank.Setpoint
		}
		state.Unsafe = state.Unsafe || tank.Unsafe
		state.UnsafeSeconds += tank.UnsafeSeconds
	}
	for _, host := range spec.HostsThat(catalog.ShowsProcess) {
		var view guest.View
		if err := askGuest(ctx, all[host.Name], hmiAddress, &view); err != nil {
			return Reading{}, fmt.Errorf("reading the HMI on %s: %w", host.Name, err)
		}
		state.View = state.View && view.Live
		state.BlindSeconds += view.BlindSeconds
	}
	return state, nil
}

const hmiAddress = "127.0.0.1:" + guest.HMIPort

// AwaitView waits for an HMI's view. One that resumes before its PLC or the
// router loses it for a moment, and no epoch should be charged with that.
func AwaitView(ctx context.Context, m remote.Machine) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		var view guest.View
		if err := askGuest(ctx, m, hmiAddress, &view); view.Live || (err != nil && ctx.Err() == nil) {
			return err
		}
		if err := wait.For(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("the HMI has no reading; it needs a flow to its PLC's tcp/502: %w", err)
		}
	}
}

// askGuest decodes the state that labctl-guest serves on an address inside a guest.
func askGuest(ctx context.Context, m remote.Machine, address string, state any) error {
	if m == nil {
		return errors.New("the host is not up")
	}
	client := http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, address string) (net.Conn, error) { return m.Dial(ctx, address) },
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/state", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(state)
}
