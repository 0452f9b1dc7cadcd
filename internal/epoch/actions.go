package epoch

import "context"

// implementations carries out each of the catalog's actions on a range. Each may
// be repeated, and returns once it has read its effect back. One that only runs
// commands in guests needs nothing of the range but its Machines.
var implementations = map[string]func(Range, context.Context, string) error{
	"isolate_host": Range.Isolate,
	"release_host": Range.Release,
	"block_domain": Range.BlockDomain,
	"reset_user":   Range.ResetUser,
}
