package enrolltest

import (
	"fmt"
	"net/http"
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
	OutputNotDefault  = "the output that guests reach is not the default one"
	OutputTrustsNoOne = "the output names no authority"
	ReadsOnly         = "the account has Fleet's and Integrations' read privileges alone"
)

// Fleet starts a stand-in for Kibana's Fleet API. Fleet Server and the output
// are addresses on loopback that only show a certificate.
func Fleet(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{}
	certificate, authority := Certificate(tb, "127.0.0.1")
	s.FleetServer, s.Output = ServeTLS(tb, certificate, nil), ServeTLS(tb, certificate, nil)
	needsAll := func(handle func(request) (int, any)) func(request) (int, any) {
		return func(r request) (int, any) {
			if s.faults[ReadsOnly] {
				return problem(http.StatusForbidden, "the API is unauthorized for the user")
			}
			return handle(r)
		}
	}
	kibana := s.start(tb, "kibana-openapi.json", hasPassword, routes{
		"POST /api/fleet/setup":              func(request) (int, any) { return http.StatusOK, object{"isInitialized": true} },
		"GET /api/fleet/epm/packages/{name}": s.getPackage,
		"GET /api/fleet/outputs":             s.listOutputs,
		"GET /api/fleet/fleet_server_hosts": func(request) (int, any) {
			return http.StatusOK, object{"items": []object{
				{"id": "public", "is_default": true, "host_urls": []string{"https://fleet.example:443"}},
				{"id": "range", "host_urls": []string{"https://" + s.FleetServer.String()}},
			}}
		},
		"GET /api/fleet/agents/setup": func(request) (int, any) {
			return http.StatusOK, object{"isReady": !s.faults[NoFleetServer], "missing_requirements": []string{"fleet_server"}}
		},
		"GET /api/fleet/agent_policies/{id}":    s.getPolicy,
		"GET /api/fleet/package_policies/{id}":  s.getPolicy,
		"GET /api/fleet/agents":                 s.listFleetAgents,
		"POST /api/fleet/agent_policies":        needsAll(s.addPolicy),
		"POST /api/fleet/package_policies":      needsAll(s.addPackagePolicy),
		"PUT /api/fleet/agent_policies/{id}":    needsAll(s.putPolicy),
		"PUT /api/fleet/package_policies/{id}":  needsAll(s.putPackagePolicy),
		"POST /api/fleet/agent_policies/delete": needsAll(s.deletePolicy),
		"POST /api/fleet/agents/{id}/unenroll":  needsAll(s.unenrol),
		"GET /api/fleet/enrollment_api_keys":    needsAll(s.listTokens),
		"POST /api/fleet/enrollment_api_keys":   needsAll(s.addToken),
	})
	s.SIEM = inventory.SIEM{Agent: inventory.AgentDefend, Kibana: &kibana, Defend: &inventory.Defend{
		Version: "8.19.0", Mode: "detect", FleetServer: s.FleetServer, Output: s.Output, CAFile: authority,
	}}
	return s
}

func (s *Server) listOutputs(request) (int, any) {
	output := object{"id": "out", "is_default": !s.faults[OutputNotDefault], "hosts": []string{"https://" + s.Output.String()}}
	if !s.faults[OutputTrustsNoOne] {
		output["ca_trusted_fingerprint"] = "0123abcd"
	}
	return http.StatusOK, object{"items": []object{output}}
}

func (s *Server) addToken(r request) (int, any) {
	if s.things[fmt.Sprint(agentPolicies, r.body["policy_id"])] == nil {
		return problem(http.StatusBadRequest, "no such agent policy")
	}
	s.things["token"] = object{"api_key": Secret, "active": true, "policy_id": r.body["policy_id"]}
	return http.StatusOK, object{"item": s.things["token"]}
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
			"last_checkin": now(), "tags": []string{"a user's", enroll.HostTag + agent.Host},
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
