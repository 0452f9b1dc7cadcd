package enroll

import (
	"context"
	"errors"

	"labctl.invalid/labctl.git/inventory"
)

// Check finds what would keep a range's agents from enrolling, and changes nothing.
func Check(ctx context.Context, spec *inventory.Range) error {
	server, err := Open(spec)
	if err != nil {
		return err
	}
	problems := []error{server.Check(ctx)}
	checked := map[Installer]bool{}
	for _, host := range spec.Hosts {
		if installer := InstallerFor(spec.SIEM, host.OS); spec.SIEM.Installers != "" && !checked[installer] {
			checked[installer] = true
			_, err := installer.In(spec.SIEM.Installers)
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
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
