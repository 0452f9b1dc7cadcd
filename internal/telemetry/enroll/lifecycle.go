package enroll

import (
	"context"
	"slices"

	"labctl.invalid/labctl.git/inventory"
)

// Fixable is a problem together with what mends it.
type Fixable struct {
	Err error
	Fix string
}

func (f *Fixable) Error() string { return f.Err.Error() }
func (f *Fixable) Unwrap() error { return f.Err }

// Check finds what would keep a range's agents from enrolling or reporting, and
// changes nothing. A problem whose remedy is known is a [*Fixable].
func Check(ctx context.Context, spec *inventory.Range) []error {
	server, err := Open(spec)
	if err != nil {
		return []error{err}
	}
	problems := server.Check(ctx)
	checked := map[Installer]bool{}
	for _, host := range spec.Hosts {
		if installer := InstallerFor(spec.SIEM, host.OS); spec.SIEM.Installers != "" && host.Agent != inventory.AgentNone && !checked[installer] {
			checked[installer] = true
			_, err := installer.In(spec.SIEM.Installers)
			problems = append(problems, err)
		}
	}
	return slices.DeleteFunc(problems, func(err error) bool { return err == nil })
}

// Dismiss removes a range's agents and its policy or group from their server.
// The agents' keys die with that, so it is only for a range whose snapshots are gone.
func Dismiss(ctx context.Context, spec *inventory.Range) error {
	server, err := Open(spec)
	if err != nil {
		return err
	}
	if err := RemoveWhere(ctx, server, func(Agent) bool { return true }); err != nil {
		return err
	}
	return server.Dismantle(ctx)
}
