package enrolltest

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
)

const agentPolicies = "/api/fleet/agent_policies/"

// packages has, for each input of an integration, its streams, and for each of
// those the variable that must be given. It follows the packages' manifests.
var packages = map[string]map[string]map[string]string{
	"endpoint": {},
	"system": {
		"system-logfile":        {"system.auth": "", "system.syslog": ""},
		"system-journald":       {"system.auth": "", "system.syslog": ""},
		"system-winlog":         {"system.application": "", "system.security": "", "system.system": ""},
		"system-system/metrics": {},
	},
	"windows": {
		"windows-winlog":          {"windows.powershell": "", "windows.powershell_operational": "", "windows.sysmon_operational": ""},
		"windows-windows/metrics": {},
	},
	"winlog": {"winlogs-winlog": {"winlog.winlogs": "channel"}},
}

var namespaces = regexp.MustCompile(`^[^A-Z*\\/?"<>|\s,#:-]{1,100}$`)

func (s *Server) getPackage(r request) (int, any) {
	if packages[r.PathValue("name")] == nil {
		return problem(http.StatusNotFound, "no such package")
	}
	return http.StatusOK, object{"item": object{"version": "1.2.3"}}
}

func (s *Server) getPolicy(r request) (int, any) {
	if s.things[r.URL.Path] == nil {
		return problem(http.StatusNotFound, "no such policy")
	}
	return http.StatusOK, object{"item": s.things[r.URL.Path]}
}

func (s *Server) addPolicy(r request) (int, any) {
	path := fmt.Sprint(r.URL.Path, "/", r.body["id"])
	if s.things[path] != nil {
		return problem(http.StatusConflict, "the policy exists")
	}
	maps.Copy(r.body, object{"revision": 2, "version": "v1", "created_by": user})
	return s.storePolicy(path, r.body)
}

func (s *Server) putPolicy(r request) (int, any) {
	if s.things[r.URL.Path] == nil {
		return s.getPolicy(r)
	}
	edited := maps.Clone(s.things[r.URL.Path])
	maps.Copy(edited, r.body)
	return s.storePolicy(r.URL.Path, edited)
}

func (s *Server) storePolicy(path string, policy object) (int, any) {
	switch {
	case !namespaces.MatchString(fmt.Sprint(policy["namespace"])):
		return problem(http.StatusBadRequest, "the namespace is invalid")
	case policy["data_output_id"] != nil && s.faults[BasicLicence]:
		return problem(http.StatusBadRequest, "an output for one policy needs a platinum licence")
	}
	s.things[path] = policy
	return http.StatusOK, object{"item": policy}
}

func (s *Server) addPackagePolicy(r request) (int, any) {
	name, _ := at(r.body, "package", "name").(string)
	switch {
	case packages[name] == nil || at(r.body, "package", "version") != "1.2.3":
		return problem(http.StatusNotFound, "no such package")
	case s.things[fmt.Sprint(agentPolicies, r.body["policy_id"])] == nil:
		return problem(http.StatusNotFound, "no such agent policy")
	case name == "endpoint":
		return s.addDefend(r)
	}
	inputs, _ := r.body["inputs"].(object)
	if err := checkInputs(packages[name], inputs); err != nil {
		return problem(http.StatusBadRequest, err.Error())
	}
	return s.addPolicy(r)
}

// checkInputs follows Kibana's reading of a policy in the simplified form.
func checkInputs(known map[string]map[string]string, inputs object) error {
	for input := range inputs {
		if known[input] == nil {
			return fmt.Errorf("input not found: %s", input)
		}
		streams, _ := at(inputs, input, "streams").(object)
		for stream := range streams {
			if _, ok := known[input][stream]; !ok {
				return fmt.Errorf("stream not found %s: %s", input, stream)
			}
		}
	}
	for input, streams := range known {
		for stream, required := range streams {
			if required != "" && at(inputs, input, "streams", stream, "vars", required) == nil {
				return fmt.Errorf("%s of %s is required", required, stream)
			}
		}
	}
	return nil
}

func (s *Server) deletePolicy(r request) (int, any) {
	id := r.body["agentPolicyId"]
	if s.things[fmt.Sprint(agentPolicies, id)] == nil {
		return problem(http.StatusNotFound, "no such policy")
	}
	if slices.ContainsFunc(s.agents, func(agent Enrolment) bool { return agent.Group == id }) {
		return problem(http.StatusBadRequest, "the policy has active agents")
	}
	maps.DeleteFunc(s.things, func(_ string, thing object) bool { return thing["id"] == id || thing["policy_id"] == id })
	return http.StatusOK, object{"id": id}
}

// at returns the value under nested keys, or nil.
func at(node any, keys ...string) any {
	for _, key := range keys {
		parent, _ := node.(object)
		node = parent[key]
	}
	return node
}
