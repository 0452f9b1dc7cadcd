package enrolltest

import (
	"net/http"
	"slices"
)

// paidProtections are those that need a Platinum licence, by system.
var paidProtections = map[string][]string{
	"windows": {"ransomware", "memory_protection", "behavior_protection"},
	"linux":   {"memory_protection", "behavior_protection"},
	"mac":     {"memory_protection", "behavior_protection"},
}

// addDefend follows Kibana's callback for a new Defend policy. It reads a preset
// only from the documented input, and without one makes a policy that protects nothing.
func (s *Server) addDefend(r request) (int, any) {
	inputs, _ := r.body["inputs"].([]any)
	var config any
	for _, input := range inputs {
		if at(input, "type") == "ENDPOINT_INTEGRATION_CONFIG" {
			config = at(input, "config", "_config", "value")
		}
	}
	preset := at(config, "endpointConfig", "preset")
	switch {
	case config != nil && s.faults[OnlySecondForm]:
		return problem(http.StatusBadRequest, "input type not found")
	case config != nil && (at(config, "type") != "endpoint" || !slices.Contains([]any{"NGAV", "EDREssential", "EDRComplete", "DataCollection"}, preset)):
		return problem(http.StatusForbidden, "invalid endpointConfig preset")
	}
	integration := object{}
	if config != nil {
		integration["value"] = config
	}
	r.body["inputs"] = []any{object{"type": "endpoint", "enabled": true, "streams": []any{}, "compiled_input": object{}, "config": object{
		"integration_config": integration,
		"artifact_manifest":  object{"value": object{"manifest_version": "1.0.0", "schema_version": "v1", "artifacts": object{}}},
		"policy":             object{"value": s.defaultDefendPolicy(preset)},
	}}}
	return s.addPolicy(r)
}

func (s *Server) defaultDefendPolicy(preset any) object {
	mode, platinum := "prevent", !s.faults[BasicLicence]
	if preset == nil || preset == "DataCollection" {
		mode = "off"
	}
	all := preset != "NGAV" && preset != "EDREssential"
	policy := object{"global_manifest_version": "latest", "meta": object{}}
	for system, paid := range paidProtections {
		settings := object{"malware": object{"mode": mode}, "events": object{"process": true, "file": preset != "NGAV", "network": preset != "NGAV"}}
		for _, protection := range paid {
			if settings[protection] = (object{"mode": mode, "supported": true}); !platinum {
				settings[protection] = object{"mode": "off", "supported": false}
			}
		}
		policy[system] = settings
	}
	for _, kind := range []string{"dns", "registry", "security", "dll_and_driver_load"} {
		at(policy, "windows", "events").(object)[kind] = all
	}
	at(policy, "linux", "events").(object)["session_data"] = false
	at(policy, "linux").(object)["advanced"] = object{"capture_env_vars": "LD_PRELOAD,LD_LIBRARY_PATH"}
	return policy
}

// putPackagePolicy makes the first edit lose against one of Kibana's own.
func (s *Server) putPackagePolicy(r request) (int, any) {
	held := s.things[r.URL.Path]
	if held == nil {
		return s.getPolicy(r)
	}
	if at(held, "package", "name") == "endpoint" {
		if status, answer := s.checkDefendEdit(r.body); status != http.StatusOK {
			return status, answer
		}
	}
	held["version"] = "v2"
	switch {
	case r.body["version"] != "v2":
		return problem(http.StatusConflict, "the policy has changed")
	case s.faults[ForgetsPolicyEdit]:
		return s.getPolicy(r)
	}
	return s.putPolicy(r)
}

// checkDefendEdit follows Kibana's callback for an edited Defend policy.
func (s *Server) checkDefendEdit(edit object) (int, any) {
	var config any
	if inputs, _ := edit["inputs"].([]any); len(inputs) > 0 && at(inputs[0], "type") == "endpoint" {
		config = at(inputs[0], "config")
	}
	policy := at(config, "policy", "value")
	if policy == nil || at(config, "artifact_manifest", "value") == nil {
		return problem(http.StatusBadRequest, "inputs[0].config.policy.value and inputs[0].config.artifact_manifest.value are required")
	}
	platinum := !s.faults[BasicLicence]
	licensed := at(policy, "global_manifest_version") == "latest" && (platinum || at(policy, "windows", "advanced", "alerts", "rollback") == nil)
	for system, paid := range paidProtections {
		for _, protection := range paid {
			settings := at(policy, system, protection)
			licensed = licensed && at(settings, "supported") == platinum && (platinum || at(settings, "mode") == "off")
		}
	}
	if !licensed {
		return problem(http.StatusForbidden, "the licence does not support this action")
	}
	return http.StatusOK, nil
}
