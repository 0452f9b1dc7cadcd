package enrolltest

import (
	"encoding/xml"
	"net/http"
	"net/netip"
	"strconv"
	"testing"

	"labctl.invalid/labctl.git/inventory"
)

// The faults of the Wazuh stand-in.
const (
	NoArchives   = "logall_json is off"
	RemovalFails = "removing an agent fails inside a 200"
)

// Wazuh starts a stand-in for a Wazuh manager's API. A token lasts three requests.
func Wazuh(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{}
	const logOn = "/security/user/authenticate"
	token, uses := 0, 0
	admit := func(r *http.Request) bool {
		if r.URL.Path == logOn {
			return hasPassword(r)
		}
		uses++
		return r.Header.Get("Authorization") == "Bearer "+strconv.Itoa(token) && uses <= 3
	}
	api := s.start(tb, "wazuh-openapi.json", admit, routes{
		"POST " + logOn: func(request) (int, any) {
			token, uses = token+1, 0
			return http.StatusOK, object{"data": object{"token": strconv.Itoa(token)}}
		},
		"GET /manager/info":                 func(request) (int, any) { return affected(object{"version": "v4.14.7"}) },
		"GET /manager/configuration":        s.managerConfiguration,
		"GET /groups":                       s.onGroup(func(string) {}),
		"DELETE /groups":                    s.onGroup(func(path string) { delete(s.things, path) }),
		"POST /groups":                      s.addGroup,
		"PUT /groups/{group}/configuration": s.configureGroup,
		"GET /agents":                       s.listWazuhAgents,
		"DELETE /agents":                    s.deleteWazuhAgent,
	})
	s.SIEM = inventory.SIEM{Agent: inventory.AgentWazuh, Wazuh: &inventory.Wazuh{
		Version: "4.14.1", API: api, Manager: netip.MustParseAddr("10.254.0.2"), EnrolmentPassword: SecretFile(tb, Secret),
	}}
	return s
}

func affected(items ...object) (int, any) {
	return http.StatusOK, object{"error": 0, "data": object{"affected_items": items, "total_affected_items": len(items)}}
}

func failed(code int, message string) (int, any) {
	return http.StatusOK, object{"error": 1, "data": object{"failed_items": []object{{"error": object{"code": code, "message": message}}}}}
}

func (s *Server) managerConfiguration(request) (int, any) {
	archives := "yes"
	if s.faults[NoArchives] {
		archives = "no"
	}
	return affected(object{"global": object{"logall_json": archives}, "auth": object{"use_password": "yes"}})
}

func (s *Server) onGroup(do func(path string)) func(request) (int, any) {
	return func(r request) (int, any) {
		path := "/groups/" + r.URL.Query().Get("groups_list")
		if s.things[path] == nil {
			return failed(1710, "The group does not exist")
		}
		do(path)
		return affected(object{})
	}
}

func (s *Server) addGroup(r request) (int, any) {
	path := "/groups/" + r.body["group_id"].(string)
	if s.things[path] != nil {
		return problem(http.StatusBadRequest, "The group already exists")
	}
	s.things[path] = object{}
	return affected()
}

func (s *Server) configureGroup(r request) (int, any) {
	var config struct {
		Locations []string `xml:"agent_config>localfile>location"`
	}
	group := s.things["/groups/"+r.PathValue("group")]
	if err := xml.Unmarshal([]byte("<root>"+string(r.raw)+"</root>"), &config); err != nil || group == nil {
		return problem(http.StatusBadRequest, "bad XML, or no such group")
	}
	group["locations"] = config.Locations
	return affected()
}

func (s *Server) listWazuhAgents(r request) (int, any) {
	query := r.URL.Query()
	var items []object
	for _, agent := range s.agents {
		if agent.Group != query.Get("group") && agent.Host != query.Get("name") {
			continue
		}
		config := "synced"
		if agent.Behind {
			config = "not synced"
		}
		items = append(items, object{
			"id": agent.ID, "name": agent.Host, "group": []string{agent.Group}, "version": "Wazuh v" + agent.Version,
			"status": "active", "lastKeepAlive": s.lastSeen(agent), "group_config_status": config,
		})
	}
	return http.StatusOK, object{"data": object{"affected_items": page(items, number(r, "offset")), "total_affected_items": len(items)}}
}

func (s *Server) deleteWazuhAgent(r request) (int, any) {
	switch query := r.URL.Query(); {
	case s.faults[RemovalFails]:
		return failed(4000, "Permission denied")
	case query.Get("older_than") != "0s":
		return failed(1731, "Agent is not eligible for the action to be performed")
	case !s.remove(query.Get("agents_list")):
		return failed(1701, "Agent does not exist")
	}
	return affected(object{})
}
