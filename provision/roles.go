package provision

import (
	"context"
	"errors"
	"slices"

	"labctl.invalid/labctl.git/internal/guest/ansible"
)

// setUp is what the guests have been given.
type setUp struct {
	// Software holds each host's fingerprint.
	Software map[string]string `json:"software,omitempty"`
	Roles    ansible.Applied   `json:"ansible_roles,omitempty"`
}

// wanted returns what the guests hold once the plan is carried out.
func (p *plan) wanted() setUp {
	wanted := setUp{map[string]string{}, p.roles.Wanted()}
	for _, sl := range p.slots {
		wanted.Software[sl.host.Name] = sl.fingerprint
	}
	return wanted
}

// takeHeld returns what the guests hold once they are cleared. The note of a
// failed role is good for one attempt: the next write of the state drops it.
func (s *state) takeHeld() setUp {
	if s.Sealing == "" {
		return s.setUp
	}
	held := s.Unfinished
	s.Unfinished = setUp{}
	return held
}

// roleHost is [Software] that gives roles the domain's passwords and the internet.
type roleHost interface {
	Password(user string) (string, error)
	WithInternet(ctx context.Context, all Machines, work func() error) error
}

// applyRoles runs the Ansible roles that the guests lack. If one fails in guests
// that have no baseline to go back to, the next Up goes on from there.
func (r *Range) applyRoles(ctx context.Context, s *state, p *plan, vms []*vm, all Machines, held ansible.Applied) error {
	if !slices.ContainsFunc(p.slots, func(sl *slot) bool { return len(sl.host.Ansible) > 0 }) {
		return nil
	}
	hosts, err := r.AnsibleInventory(ctx)
	if err != nil {
		return err
	}
	access := ansible.Access{Inventory: hosts}
	apply := func() (err error) {
		held, err = p.roles.Apply(ctx, held, access)
		return err
	}
	if guests, ok := r.software.(roleHost); ok {
		access.Password = guests.Password
		err = guests.WithInternet(ctx, all, apply)
	} else {
		err = apply()
	}
	if err != nil && s.Sealing == byUp && r.flush(ctx, vms) == nil {
		s.Unfinished = setUp{p.wanted().Software, held}
		return errors.Join(err, s.save())
	}
	return err
}
