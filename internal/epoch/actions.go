package epoch

import (
	"context"
	"net/netip"
	"strconv"

	"labctl.invalid/labctl.git/internal/catalog"
)

// implementation carries out an action on a target that the gateway has
// checked, and returns once it has read its effect back. For a process or a
// file it also returns the account that owned it.
type implementation func(ctx context.Context, r Range, target string) (owner string, err error)

// implementations holds one for each of the catalog's actions. One that only
// runs commands in guests needs nothing of the range but its Machines.
var implementations = map[string]implementation{
	"isolate_host":    unowned(Range.Isolate),
	"release_host":    unowned(Range.Release),
	"block_domain":    unowned(Range.BlockDomain),
	"reset_user":      unowned(Range.ResetUser),
	"disable_user":    unowned(Range.DisableUser),
	"block_address":   blockAddress,
	"end_process":     endProcess,
	"quarantine_file": quarantineFile,
}

// unowned makes an implementation of a method whose target has no owner.
func unowned(act func(Range, context.Context, string) error) implementation {
	return func(ctx context.Context, r Range, target string) (string, error) { return "", act(r, ctx, target) }
}

func blockAddress(ctx context.Context, r Range, target string) (string, error) {
	address, err := netip.ParseAddr(target)
	if err != nil {
		return "", err
	}
	return "", r.BlockAddress(ctx, address)
}

func endProcess(ctx context.Context, r Range, target string) (string, error) {
	host, number := catalog.SplitHost(target)
	pid, err := strconv.Atoi(number)
	if err != nil {
		return "", err
	}
	return r.EndProcess(ctx, host, pid)
}

func quarantineFile(ctx context.Context, r Range, target string) (string, error) {
	host, path := catalog.SplitHost(target)
	return r.QuarantineFile(ctx, host, path)
}
