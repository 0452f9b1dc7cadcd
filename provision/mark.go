package provision

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

const (
	markVersion = 1
	markPrefix  = "labctl-mark: "
)

// mark says whose a VM is. It lives in the description, which the request that
// creates a VM can set, and which alone survives a rollback.
type mark struct {
	Version int    `json:"version"`
	Owner   string `json:"owner"`
	// Range and Host are empty for a template.
	Range string `json:"range,omitempty"`
	Host  string `json:"host,omitempty"`
	// VMID tells the VM from copies that others make of it.
	VMID     int          `json:"vmid"`
	OS       inventory.OS `json:"os"`
	Template string       `json:"template"`
	NoAgent  bool         `json:"no_agent,omitempty"`
	// VLANs and Quarantine are claims, which other ranges respect.
	VLANs      map[string]int `json:"vlans,omitempty"`
	Quarantine int            `json:"quarantine,omitempty"`
	// Before holds the NICs as they were before isolation.
	Before map[string]string `json:"before,omitempty"`
}

func (m mark) String() string {
	data, _ := json.Marshal(m) // strings, numbers and maps of them always encode
	return "labctl manages this VM and finds it by the next line. Leave that as it is.\n\n" + markPrefix + string(data)
}

// readMark returns the zero mark if the VM has none of its own.
func readMark(vmid int, config pve.Config) mark {
	var m mark
	_, text, _ := strings.Cut(config["description"], markPrefix)
	if json.NewDecoder(strings.NewReader(text)).Decode(&m) != nil || m.VMID != vmid {
		return mark{}
	}
	return m
}

// vm is a VM as it was last read.
type vm struct {
	pve.VM
	config    pve.Config
	mark      mark
	snapshots map[string]pve.Snapshot
	// running is read with the snapshots.
	running bool
}

func (v *vm) String() string {
	if v.mark.Host == "" {
		return fmt.Sprintf("VM %d", v.ID)
	}
	return v.mark.Host
}

// phase shows what the VM's host waits for, until done is called.
func (v *vm) phase(ctx context.Context, name string) (done func()) {
	return progress.Phase(progress.Host(ctx, v.String()), "%s", name)
}

func (v *vm) isTemplate() bool { return v.config["template"] == "1" }

var errForeign = errors.New("it does not carry this range's mark, so labctl leaves it alone")

// reread updates v, unless the VM has become another or a template.
func (v *vm) reread(ctx context.Context) error {
	config, err := v.Config(ctx)
	if err != nil {
		return fmt.Errorf("reading VM %d on %s: %w", v.ID, v.Node, err)
	}
	now := readMark(v.ID, config)
	if now.Owner == "" || now.Owner != v.mark.Owner || now.Range != v.mark.Range || now.Host != v.mark.Host ||
		now.Host != "" && config["template"] == "1" {
		return fmt.Errorf("VM %d: %w", v.ID, errForeign)
	}
	v.config, v.mark = config, now
	return nil
}

// writable comes before every write. It checks that the VM is still ours and
// waits for the task that holds its lock.
func (v *vm) writable(ctx context.Context) error {
	if err := v.reread(ctx); err != nil || v.config["lock"] == "" {
		return err
	}
	if err := v.Drain(ctx); err != nil {
		return err
	}
	if err := v.reread(ctx); err != nil {
		return err
	}
	switch lock := v.config["lock"]; lock {
	case "":
		return nil
	case "backup", "migrate": // their tasks are not listed under the VM
		return pve.Again(&stuckError{v.VM, lock})
	default:
		return &stuckError{v.VM, lock}
	}
}

// stuckError is a lock that no token may clear.
type stuckError struct {
	vm   pve.VM
	lock string
}

func (e *stuckError) Error() string {
	command := fmt.Sprintf("qm unlock %d", e.vm.ID)
	if e.lock == "clone" || e.lock == "create" {
		command += fmt.Sprintf(" && qm destroy %d", e.vm.ID)
	}
	return fmt.Sprintf("VM %d is left with 'lock: %s', which only root can clear. If no task of its is running, run this as root on %s, then try again: %s",
		e.vm.ID, e.lock, e.vm.Node, command)
}

// change runs step, which looks at the VM and makes the writes that are still
// missing. After a failure that may pass, it waits for whatever the failed
// request did start, and runs step again.
func (v *vm) change(ctx context.Context, step func() error) error {
	again := false
	err := pve.Retry(ctx, func() error {
		if again {
			if err := v.Drain(ctx); err != nil {
				return err
			}
		}
		again = true
		if err := v.writable(ctx); err != nil {
			return err
		}
		return step()
	})
	var stuck *stuckError
	if err != nil && !errors.As(err, &stuck) && errors.As(v.writable(ctx), &stuck) {
		return fmt.Errorf("%w; %w", err, stuck)
	}
	return err
}
