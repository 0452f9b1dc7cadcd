package enrolltest

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/inventory"
)

// The faults of the Fleet stand-in.
const (
	NoFleetServer     = "no Fleet Server is enrolled"
	OnlySecondForm    = "the documented way to make a Defend policy is refused"
	ForgetsPolicyEdit = "an edit of a package policy is answered with 200 and dropped"
	BasicLicence      = "only malware protection exists"
)

// Fleet starts a stand-in for Kibana's Fleet API.
func Fleet(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{}
	fixed := func(answer object) func(request) (int, any) {
		return func(request) (int, any) { return http.StatusOK, answer }
	}
	kibana := s.start(tb, "kibana-openapi.json", hasPassword, routes{
		"POST /api/fleet/setup":              fixed(object{"isInitialized": true}),
		"GET /api/fleet/epm/packages/{name}": fixed(object{"item": object{"version": "1.2.3"}}),
		"GET /api/fleet/outputs":             fixed(object{"items": []object{{"id": "out", "is_default": true, "hosts": []string{"https://10.254.0.2:9200"}}}}),
		"GET /api/fleet/fleet_server_hosts": fixed(object{"items": []object{
			{"id": "public", "is_default": true, "host_urls": []string{"https://fleet.example:443"}},
			{"id": "range", "host_urls": []string{"https://10.254.0.2:8220"}},
		}}),
		"GET /api/fleet/agents/setup": func(request) (int, any) {
			return http.StatusOK, object{"isReady": !s.faults[NoFleetServer], "missing_requirements": []string{"fleet_server"}}
		},
		"GET /api/fleet/agent_policies/{id}":    s.getPolicy,
		"GET /api/fleet/package_policies/{id}":  s.getPolicy,
		"POST /api/fleet/agent_policies":        s.addPolicy,
		"POST /api/fleet/package_policies":      s.addPackagePolicy,
		"PUT /api/fleet/agent_policies/{id}":    s.putPolicy,
		"PUT /api/fleet/package_policies/{id}":  s.putPackagePolicy,
		"POST /api/fleet/agent_policies/delete": s.deletePolicy,
		"GET /api/fleet/agents":                 s.listFleetAgents,
		"POST /api/fleet/agents/{id}/unenroll":  s.unenrol,
		"GET /api/fleet/enrollment_api_keys":    s.listTokens,
		"POST /api/fleet/enrollment_api_keys": func(r request) (int, any) {
			s.things["token"] = object{"api_key": Secret, "active": true, "policy_id": r.body["policy_id"]}
			return http.StatusOK, object{"item": s.things["token"]}
		},
	})
	s.SIEM = inventory.SIEM{Agent: inventory.AgentDefend, Kibana: &kibana, Defend: &inventory.Defend{
		Version: "8.19.0", Mode: "detect",
		FleetServer: netip.MustParseAddrPort("10.254.0.2:8220"), Output: netip.MustParseAddrPort("10.254.0.2:9200"),
	}}
	return s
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
	s.things[path] = r.body
	return http.StatusOK, object{"item": r.body}
}

func (s *Server) putPolicy(r request) (int, any) {
	maps.Copy(s.things[r.URL.Path], r.body)
	return s.getPolicy(r)
}

// addPackagePolicy expands Defend's preset into a policy that prevents.
func (s *Server) addPackagePolicy(r request) (int, any) {
	inputs, isDefend := r.body["inputs"].([]any)
	if !isDefend {
		return s.addPolicy(r)
	}
	if s.faults[OnlySecondForm] && inputs[0].(object)["type"] != "endpoint" {
		return problem(http.StatusBadRequest, "input type not found")
	}
	paid := "prevent"
	if s.faults[BasicLicence] {
		paid = "off"
	}
	system := func() object {
		return object{
			"malware": object{"mode": "prevent"}, "behavior_protection": object{"mode": paid, "supported": true},
			"events": object{"process": true, "file": true, "network": false},
		}
	}
	r.body["inputs"] = []object{{"type": "endpoint", "enabled": true, "streams": []any{}, "compiled_input": object{}, "config": object{
		"artifact_manifest": object{"value": object{}},
		"policy":            object{"value": object{"linux": system(), "windows": system(), "global_manifest_version": "latest"}},
	}}}
	return s.addPolicy(r)
}

// putPackagePolicy makes the first edit lose against one of Kibana's own.
func (s *Server) putPackagePolicy(r request) (int, any) {
	s.things[r.URL.Path]["version"] = "v2"
	switch {
	case r.body["version"] != "v2":
		return problem(http.StatusConflict, "the policy has changed")
	case strings.Contains(string(r.raw), "artifact_manifest"):
		return problem(http.StatusBadRequest, "artifact_manifest is read-only")
	case s.faults[ForgetsPolicyEdit]:
		return s.getPolicy(r)
	}
	return s.putPolicy(r)
}

func (s *Server) deletePolicy(r request) (int, any) {
	id := r.body["agentPolicyId"]
	if s.things[fmt.Sprint("/api/fleet/agent_policies/", id)] == nil {
		return problem(http.StatusNotFound, "no such policy")
	}
	for _, agent := range s.agents {
		if agent.Group == id {
			return problem(http.StatusBadRequest, "the policy has active agents")
		}
	}
	maps.DeleteFunc(s.things, func(_ string, thing object) bool { return thing["id"] == id || thing["policy_id"] == id })
	return http.StatusOK, object{"id": id}
}

func fleetPage(r request, items []object) (int, any) {
	var matching []object
	for _, item := range items {
		if r.URL.Query().Get("kuery") == fmt.Sprintf("policy_id:%q", item["policy_id"]) {
			matching = append(matching, item)
		}
	}
	return http.StatusOK, object{"items": page(matching, 2*(number(r, "page")-1)), "total": len(matching)}
}

func (s *Server) listTokens(r request) (int, any) { return fleetPage(r, []object{s.things["token"]}) }

func (s *Server) listFleetAgents(r request) (int, any) {
	var items []object
	for _, agent := range s.agents {
		revision := 2
		if agent.Behind {
			revision = 1
		}
		items = append(items, object{
			"id": agent.ID, "active": true, "status": "online", "policy_id": agent.Group, "policy_revision": revision,
			"last_checkin": s.lastSeen(agent), "tags": []string{"a user's", enroll.HostTag + agent.Host},
			"agent": object{"version": agent.Version}, "components": []object{{"type": "endpoint", "status": "HEALTHY"}},
		})
	}
	return fleetPage(r, items)
}

func (s *Server) unenrol(r request) (int, any) {
	// Without revoke, Fleet waits for an agent that is gone.
	if r.body["revoke"] == true && !s.remove(r.PathValue("id")) {
		return problem(http.StatusNotFound, "no such agent")
	}
	return http.StatusOK, object{}
}
