package enroll

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/inventory"
)

// prepareIntegrations adds the logs that Defend does not collect: logons on
// Linux, and Windows's Security, Sysmon and PowerShell channels.
func (f *fleet) prepareIntegrations(ctx context.Context) error {
	on := object{"enabled": true}
	err := f.addPackage(ctx, "system", object{"system-logfile": on, "system-winlog": on, "system-system/metrics": object{"enabled": false}})
	if err != nil || !slices.ContainsFunc(f.spec.Hosts, func(h inventory.Host) bool { return h.OS.Windows() }) {
		return err
	}
	return f.addPackage(ctx, "windows", object{"windows-winlog": object{
		"enabled": true, "streams": object{"windows.sysmon_operational": on, "windows.powershell_operational": on},
	}})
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
		"id": id, "name": id, "namespace": detect.Namespace(f.spec.Name), "policy_id": f.policyID,
		"package": object{"name": name, "version": available.Item.Version}, "inputs": inputs,
	}, nil)
}

func (f *fleet) addDefend(ctx context.Context) error {
	preset := func(inputType, key string) []object {
		value := object{"type": "endpoint", "endpointConfig": object{"preset": "EDRComplete"}}
		return []object{{"type": inputType, "enabled": true, "streams": []any{}, "config": object{key: object{"value": value}}}}
	}
	// The first form is the documented one. Some versions of Kibana take only the second.
	err := f.addPackage(ctx, "endpoint", preset("ENDPOINT_INTEGRATION_CONFIG", "_config"))
	if refusedWith(err, http.StatusBadRequest) {
		err = f.addPackage(ctx, "endpoint", preset("endpoint", "integration_config"))
	}
	return err
}

// defendPolicy has the writable fields of Defend's package policy.
type defendPolicy struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	PolicyID  string `json:"policy_id"`
	Version   string `json:"version,omitempty"`
	Package   struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"package"`
	Inputs []struct {
		Type    string `json:"type"`
		Enabled bool   `json:"enabled"`
		Streams []any  `json:"streams"`
		Config  object `json:"config"`
	} `json:"inputs"`
}

// prepareDefend returns only after it has read the wanted settings back.
func (f *fleet) prepareDefend(ctx context.Context) error {
	if err := f.addDefend(ctx); err != nil {
		return err
	}
	path, mode := "/package_policies/"+f.packagePolicyID("endpoint"), f.spec.SIEM.Defend.Mode
	for edits := 0; ; edits++ {
		var present struct{ Item defendPolicy }
		if err := f.do(ctx, http.MethodGet, path, nil, &present); err != nil {
			return err
		}
		wrong, err := present.Item.correct(mode)
		if err != nil || len(wrong) == 0 {
			return err
		}
		if edits == 3 {
			return fmt.Errorf("the Defend policy does not keep the mode %s: %v stay as they were", mode, wrong)
		}
		// Kibana edits a new policy too, to add its artifacts. After a conflict, read again.
		if err := f.do(ctx, http.MethodPut, path, present.Item, nil); err != nil && !refusedWith(err, http.StatusConflict) {
			return err
		}
	}
}

// correct sets the protections' mode and turns events on. It returns the names of what it changed.
func (p *defendPolicy) correct(mode string) (changed []string, err error) {
	var systems object
	if len(p.Inputs) > 0 {
		delete(p.Inputs[0].Config, "artifact_manifest")
		systems = child(child(p.Inputs[0].Config, "policy"), "value")
	}
	if child(systems, "linux") == nil || child(systems, "windows") == nil {
		return nil, errors.New("the Defend policy that Kibana made has no settings for Linux and Windows")
	}
	for _, system := range slices.Sorted(maps.Keys(systems)) {
		set := func(section, key string, value any) {
			if settings := child(child(systems, system), section); settings != nil && settings[key] != value {
				settings[key] = value
				changed = append(changed, system+"."+section+"."+key)
			}
		}
		set("malware", "mode", mode)
		// These are off where the licence lacks them, and Kibana refuses to turn them on.
		for _, paid := range []string{"ransomware", "memory_protection", "behavior_protection"} {
			if child(child(systems, system), paid)["mode"] != "off" {
				set(paid, "mode", mode)
			}
		}
		for _, kind := range []string{"process", "file", "network"} {
			set("events", kind, true)
		}
	}
	return changed, nil
}

// child returns the object under a key, or nil.
func child(parent object, key string) object {
	value, _ := parent[key].(object)
	return value
}
