package enrolltest

import (
	"encoding/xml"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"labctl.invalid/labctl.git/inventory"
)

// The faults of the Wazuh stand-in.
const (
	NoArchives   = "logall_json is off"
	RemovalFails = "removing an agent fails inside a 200"
	// The account lacks one of the two stock roles that labctl needs.
	NoAgentsAdmin     = "the account has agents_readonly in place of agents_admin"
	NoClusterReadonly = "the account lacks cluster_readonly"
)

// ownAccount begins the routes that describe the caller. The tests' excerpt of
// Wazuh's OpenAPI document lacks them.
const ownAccount = "/security/users/me"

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
		"GET " + ownAccount:                 func(request) (int, any) { return affected(object{"id": 101, "username": user}) },
		"GET " + ownAccount + "/policies":   s.ownPolicies,
		"GET /manager/info":                 s.needs("manager:read", func(request) (int, any) { return affected(object{"version": "v4.14.7"}) }),
		"GET /manager/configuration":        s.needs("manager:read", s.managerConfiguration),
		"GET /groups":                       s.needs("group:read", s.onGroup(func(string) {})),
		"DELETE /groups":                    s.needs("group:delete", s.onGroup(func(path string) { delete(s.things, path) })),
		"POST /groups":                      s.needs("group:create", s.addGroup),
		"PUT /groups/{group}/configuration": s.needs("group:update_config", s.configureGroup),
		"GET /agents":                       s.needs("agent:read", s.listWazuhAgents),
		"DELETE /agents":                    s.needs("agent:delete", s.deleteWazuhAgent),
	})
	s.SIEM = inventory.SIEM{Agent: inventory.AgentWazuh, Wazuh: &inventory.Wazuh{
		Version: "4.14.1", API: api, Manager: netip.MustParseAddr("10.254.0.2"), EnrolmentPassword: SecretFile(tb, Secret),
	}}
	return s
}

// allowed returns the actions of the account's roles.
func (s *Server) allowed() []string {
	actions := []string{"agent:read", "group:read"}
	if !s.faults[NoAgentsAdmin] {
		actions = append(actions, "agent:delete", "group:create", "group:delete", "group:update_config")
	}
	if !s.faults[NoClusterReadonly] {
		actions = append(actions, "manager:read")
	}
	return actions
}

func (s *Server) ownPolicies(request) (int, any) {
	policies := object{"rbac_mode": "white"}
	for _, action := range s.allowed() {
		policies[action] = object{"*:*:*": "allow"}
	}
	return http.StatusOK, object{"data": policies}
}

func (s *Server) needs(action string, handle func(request) (int, any)) func(request) (int, any) {
	return func(r request) (int, any) {
		if !slices.Contains(s.allowed(), action) {
			return http.StatusForbidden, object{"error": 4000, "detail": "Permission denied"}
		}
		return handle(r)
	}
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

var groupNames = regexp.MustCompile(`^[A-Za-z0-9._-]{1,128}$`)

func (s *Server) addGroup(r request) (int, any) {
	name, _ := r.body["group_id"].(string)
	if !groupNames.MatchString(name) || name == "default" || s.things["/groups/"+name] != nil {
		return problem(http.StatusBadRequest, "The name is invalid, or the group already exists")
	}
	s.things["/groups/"+name] = object{}
	return affected()
}

// logFormats are those that a range has any use for. Wazuh refuses a format that it does not know.
var logFormats = []string{"syslog", "json", "audit", "journald", "eventchannel"}

func (s *Server) configureGroup(r request) (int, any) {
	var config struct {
		Files []struct {
			Location string `xml:"location"`
			Format   string `xml:"log_format"`
		} `xml:"agent_config>localfile"`
	}
	group := s.things["/groups/"+r.PathValue("group")]
	if group == nil {
		return problem(http.StatusNotFound, "The group does not exist")
	}
	if err := xml.Unmarshal([]byte("<root>"+string(r.raw)+"</root>"), &config); err != nil {
		return problem(http.StatusBadRequest, "XML syntax error")
	}
	var locations []string
	for _, file := range config.Files {
		if file.Location == "" || !slices.Contains(logFormats, file.Format) {
			return problem(http.StatusBadRequest, "A localfile lacks its location or a valid log_format")
		}
		locations = append(locations, file.Location)
	}
	group["locations"] = locations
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
			"status": "active", "lastKeepAlive": now(), "group_config_status": config,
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
