package provision

import (
	"cmp"
	"fmt"
)

// An obstacle is something on the cluster that would stop a host halfway through
// Up. Doctor reports it, and Up returns it before it changes anything.
type obstacle struct{ problem, fix string }

func (o *obstacle) Error() string { return o.problem + ". " + o.fix }

// origin returns the VM that the slot has, or else the template that it gets one from, or nil.
func (s *slot) origin() *vm { return cmp.Or(s.vm, s.source) }

// generationID returns an obstacle if a Windows controller has or would inherit a VM generation ID.
func (s *slot) generationID() *obstacle {
	v := s.origin()
	if v == nil || !shunsGenerationID(s.host) || !hasGenerationID(v.config) {
		return nil
	}
	return &obstacle{
		fmt.Sprintf("VM %d (%s) has a generation ID, so each revert would make a Windows controller drop its RID pool and SYSVOL", v.ID, v.config["name"]),
		fmt.Sprintf("Only root can turn it off. Run on %s: qm set %d --vmgenid 0", v.Node, v.ID),
	}
}
