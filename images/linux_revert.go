package images

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"time"

	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

func linuxMarker(marker string) string { return linuxStateDir + "/marker-" + marker }

// throughAgent runs a revert's commands by the guest agent. A rollback ends
// every SSH connection, and a new logon costs a guest more than all the checks.
type throughAgent struct{ remote.Machine }

func (m throughAgent) Run(ctx context.Context, cmd remote.Command) (remote.Result, error) {
	return m.Agent(ctx, cmd)
}

func (linux) flush(ctx context.Context, m remote.Machine) error {
	return run(ctx, throughAgent{m}, remote.Command{Args: []string{"sync"}})
}

func (linux) mark(ctx context.Context, m remote.Machine, marker string) error {
	return run(ctx, throughAgent{m}, remote.Command{Args: []string{"touch", linuxMarker(marker)}})
}

const printTime = "date +%s%N\n"

func setTime(now time.Time) string {
	return fmt.Sprintf("--set=@%d.%09d", now.Unix(), now.Nanosecond())
}

func (linux) setClock(ctx context.Context, m remote.Machine, now time.Time) error {
	return run(ctx, throughAgent{m}, remote.Command{Args: []string{"date", setTime(now)}})
}

func (linux) readClock(ctx context.Context, m remote.Machine) (time.Time, error) {
	return timeFrom(ctx, m, remote.Command{Args: []string{"date", "+%s%N"}})
}

func (linux) check(ctx context.Context, m remote.Machine, marker, probe string) (time.Time, error) {
	return timeFrom(ctx, m, checkCommand(m.Host(), marker, probe, printTime+linuxFile("check.sh")))
}

// setClockAndCheck is setClock and check in one command. It returns the guest's time at the end.
func (linux) setClockAndCheck(ctx context.Context, m remote.Machine, marker, probe string) (time.Time, error) {
	script := "date " + setTime(time.Now()) + " >/dev/null || exit\n" + linuxFile("check.sh") + printTime
	return timeFrom(ctx, m, checkCommand(m.Host(), marker, probe, script))
}

func checkCommand(host *inventory.Host, marker, probe, script string) remote.Command {
	args := []string{"sh", "-s", probe, linuxMarker(marker)}
	if host.Agent != inventory.AgentNone {
		args = append(args, programName)
	}
	return remote.Command{Args: append(args, roleServices(host)...), Stdin: []byte(script)}
}

// timeFrom runs a command that prints the time in nanoseconds.
func timeFrom(ctx context.Context, m remote.Machine, cmd remote.Command) (time.Time, error) {
	result, err := m.Agent(ctx, cmd)
	if err != nil {
		return time.Time{}, err
	}
	if result.Status != 0 {
		return time.Time{}, fmt.Errorf("%s (exit status %d)", bytes.TrimSpace(result.Stderr), result.Status)
	}
	nanoseconds, err := strconv.ParseInt(string(bytes.TrimSpace(result.Stdout)), 10, 64)
	if err != nil {
		return time.Time{}, fmt.Errorf("clock: %w", err)
	}
	return time.Unix(0, nanoseconds), nil
}
