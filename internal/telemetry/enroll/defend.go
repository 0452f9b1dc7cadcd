package enroll

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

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

// sendDelay is how many seconds Defend may hold events back. Its default is 120.
// Kibana keeps advanced settings as text.
const sendDelay = "1"

// eventKinds are what Defend must report, by system. Session data names the
// logon that a process belongs to, by which labctl tells its own work from a
// user's. No licence level lacks any of them.
var eventKinds = map[string][]string{
	"linux":   {"process", "file", "network", "session_data"},
	"windows": {"process", "file", "network", "dns", "registry", "security", "dll_and_driver_load"},
}

// correct gives the policy the range's settings, and returns the names of those
// that it changed. All else stays as it came: Kibana refuses a policy without
// its artifact manifest.
func (p *defendPolicy) correct(mode string) (changed []string, err error) {
	var systems object
	if len(p.Inputs) > 0 {
		// Kibana writes an empty entry for a preset that it did not read, and its schema takes none back.
		maps.DeleteFunc(p.Inputs[0].Config, func(key string, _ any) bool { return child(p.Inputs[0].Config, key)["value"] == nil })
		systems = child(child(p.Inputs[0].Config, "policy"), "value")
	}
	set := func(value any, path ...string) {
		settings, key := systems, path[len(path)-1]
		for _, section := range path[:len(path)-1] {
			if child(settings, section) == nil {
				settings[section] = object{}
			}
			settings = child(settings, section)
		}
		if settings[key] != value {
			settings[key] = value
			changed = append(changed, strings.Join(path, "."))
		}
	}
	for _, system := range slices.Sorted(maps.Keys(eventKinds)) {
		if child(systems, system) == nil {
			return nil, fmt.Errorf("the Defend policy that Kibana made has no settings for %s", system)
		}
		set(mode, system, "malware", "mode")
		// Below Platinum these are unsupported, and Kibana refuses to turn them on.
		for _, paid := range []string{"ransomware", "memory_protection", "behavior_protection"} {
			if child(child(systems, system), paid)["supported"] == true {
				set(mode, system, paid, "mode")
			}
		}
		for _, kind := range eventKinds[system] {
			set(true, system, "events", kind)
		}
		set(sendDelay, system, "advanced", "elasticsearch", "delay")
	}
	return changed, nil
}

// child returns the object under a key, or nil.
func child(parent object, key string) object {
	value, _ := parent[key].(object)
	return value
}
