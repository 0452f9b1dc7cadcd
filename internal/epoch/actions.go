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
type implementation func(r Range, ctx context.Context, target string) (owner string, err error)

// implementations holds one for each of the catalog's actions. One that only
// runs commands in guests needs nothing of the range but its Machines.
var implementations = map[string]implementation{
	"isolate_host":    unowned(Range.Isolate),
	"release_host":    unowned(Range.Release),
	"block_domain":    unowned(Range.BlockDomain),
	"reset_user":      unowned(Range.ResetUser),
	"disable_user":    unowned(Range.DisableUser),
	"block_address":   unowned(blockAddress),
	"end_process":     endProcess,
	"quarantine_file": quarantineFile,
}

func unowned(act func(Range, context.Context, string) error) implementation {
	return func(r Range, ctx context.Context, target string) (string, error) { return "", act(r, ctx, target) }
}

func blockAddress(r Range, ctx context.Context, target string) error {
	address, err := netip.ParseAddr(target)
	if err != nil {
		return err
	}
	return r.BlockAddress(ctx, address)
}

func endProcess(r Range, ctx context.Context, target string) (string, error) {
	host, number := catalog.SplitHost(target)
	pid, err := strconv.Atoi(number)
	if err != nil {
		return "", err
	}
	return r.EndProcess(ctx, host, pid)
}

func quarantineFile(r Range, ctx context.Context, target string) (string, error) {
	host, path := catalog.SplitHost(target)
	return r.QuarantineFile(ctx, host, path)
}
