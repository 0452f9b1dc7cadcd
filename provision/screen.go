package provision

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/provision/internal/pve"
)

// screenPrivilege is needed for Screen alone, so a token may well lack it.
const screenPrivilege = "VM.Console"

// Screen connects to a host's display, which needs no network in the guest. The
// connection speaks VNC's protocol 3.8 and is past authentication: the caller
// sends ClientInit next, and closes it. It works beside a writer.
func (r *Range) Screen(ctx context.Context, host string) (io.ReadWriteCloser, error) {
	v, err := r.locate(ctx, host)
	if err != nil {
		return nil, err
	}
	if power, err := v.State(ctx); err == nil && power != pve.Running {
		return nil, fmt.Errorf("%s is %s: %w", v, power, ErrNotUp)
	}
	screen, err := v.Screen(ctx)
	switch {
	case pve.Forbidden(err):
		return nil, fmt.Errorf("the Proxmox token lacks %s; labctl doctor prints the grant", screenPrivilege)
	case errors.Is(err, pve.ErrNoScreen):
		return nil, fmt.Errorf("%s shows no screen; if its template is old, %w", v, ErrNotUp)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", v, err)
	}
	return screen, nil
}

// desktop says whether the token may open screens. All else works without, so the check never fails.
func (e *exam) desktop(ctx context.Context) {
	at := "/vms"
	if pool := e.site().Pool; pool != "" {
		at = "/pool/" + pool
	} else if len(e.slots) > 0 && e.slots[0].mark.VMID != 0 {
		at = fmt.Sprint("/vms/", e.slots[0].mark.VMID)
	}
	held, err := e.api.Privileges(ctx, at)
	if _, has := held[screenPrivilege]; has {
		e.otherwise("desktop", "the token may open the hosts' screens")
	} else if err == nil { // The check of privileges reports an error.
		role := slices.AppendSeq([]string{screenPrivilege}, maps.Keys(held))
		slices.Sort(role)
		e.otherwise("desktop", "off, as the token does not have %s on %s; nothing else needs it. %s", screenPrivilege, at, e.grantAdvice(at, strings.Join(role, " ")))
	}
}
