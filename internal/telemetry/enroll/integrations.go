package enroll

import (
	"context"
	"net/http"
	"slices"

	"labctl.invalid/labctl.git/internal/telemetry/source"
	"labctl.invalid/labctl.git/inventory"
)

// prepareIntegrations adds the logs that Defend does not collect: logons on
// Linux, and Windows's event log.
func (f *fleet) prepareIntegrations(ctx context.Context) error {
	on, off := object{"enabled": true}, object{"enabled": false}
	with := func(streams object) object { return object{"enabled": true, "streams": streams} }
	// The package's own conditions give Debian 12 the journal, and Ubuntu its log files.
	err := f.addPackage(ctx, "system", object{
		"system-logfile": on, "system-journald": with(object{"system.auth": on}), "system-winlog": on, "system-system/metrics": off,
	})
	if err != nil || !slices.ContainsFunc(f.spec.Hosts, func(h inventory.Host) bool { return h.OS.Windows() }) {
		return err
	}
	err = f.addPackage(ctx, "windows", object{
		"windows-winlog": with(object{"windows.sysmon_operational": on, "windows.powershell_operational": on}), "windows-windows/metrics": off,
	})
	if err != nil {
		return err
	}
	// Only this channel has the source address of an SSH logon. It lands in the dataset winlog.winlog.
	return f.addPackage(ctx, "winlog", object{
		"winlogs-winlog": with(object{"winlog.winlogs": object{"enabled": true, "vars": object{"channel": "OpenSSH/Operational"}}}),
	})
}

func (f *fleet) packagePolicyID(name string) string { return f.policyID + "." + name }

// addPackage adds an integration to the range's policy unless it is there.
func (f *fleet) addPackage(ctx context.Context, name string, inputs any) error {
	id := f.packagePolicyID(name)
	if err := f.do(ctx, http.MethodGet, "/package_policies/"+id, nil, nil); !refusedWith(err, http.StatusNotFound) {
		return err
	}
	var available struct{ Item struct{ Version string } }
	if err := f.do(ctx, http.MethodGet, "/epm/packages/"+name, nil, &available); err != nil {
		return err
	}
	return f.do(ctx, http.MethodPost, "/package_policies", object{
		"id": id, "name": id, "namespace": source.Namespace(f.spec.Name), "policy_id": f.policyID,
		"package": object{"name": name, "version": available.Item.Version}, "inputs": inputs,
	}, nil)
}
