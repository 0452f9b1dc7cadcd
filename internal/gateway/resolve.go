package gateway

import (
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/inventory"
)

// ResolveTarget returns the name under which an action would take its target, or the
// [*Refusal] that the call would get. It records nothing.
func ResolveTarget(r *inventory.Range, action *catalog.Action, name string) (string, error) {
	return resolveTarget(r, action.Target, arguments{action.Target.Param: name})
}
