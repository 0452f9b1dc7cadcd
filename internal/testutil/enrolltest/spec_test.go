package enrolltest

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTheSpecCheckCanFail(t *testing.T) {
	kibana, wazuh := loadSpec(t, "kibana-openapi.json"), loadSpec(t, "wazuh-openapi.json")
	for _, c := range []struct {
		api                        *spec
		method, target, body, want string
	}{
		{kibana, "GET", "/api/fleet/nothing", "", "no such route"},
		{kibana, "GET", "/api/fleet/agents?limit=1", "", "unknown parameters"},
		{kibana, "POST", "/api/fleet/setup", "", "kbn-xsrf is required"},
		{kibana, "POST", "/api/fleet/agent_policies", `{"name":"a"}`, "namespace"},
		{kibana, "PUT", "/api/fleet/package_policies/a", `{"revision":1}`, "revision"},
		{wazuh, "DELETE", "/agents?agents_list=001", "", "status is required"},
		{wazuh, "GET", "/agents?limit=0", "", "limit"},
		{wazuh, "PUT", "/groups/a/configuration", "{}", "no body of the type"},
	} {
		request := httptest.NewRequest(c.method, c.target, nil)
		request.Header.Set("Content-Type", "application/json")
		if err := c.api.check(request, []byte(c.body)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v, want an error with %q", c.method, c.target, err, c.want)
		}
	}
}
