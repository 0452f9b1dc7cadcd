package gateway_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
)

type withoutESQL struct{ *gatewaytest.Evidence }

func (withoutESQL) Lacks() []string { return []string{"esql_query"} }

func TestAToolThatCannotWorkIsNotOffered(t *testing.T) {
	for _, granted := range [][]string{nil, {"es_search", "esql_query"}, {"es_search"}} {
		e := gatewaytest.New(t, func(c *gateway.Config) { c.Search = withoutESQL{&gatewaytest.Evidence{}} })
		s := e.Admit(gateway.Grant{Principal: "agent", Tools: granted})
		var briefing gateway.Briefing
		if err := json.Unmarshal(s.Briefing(), &briefing); err != nil || slices.Contains(briefing.Tools, "esql_query") || !slices.Contains(briefing.Tools, "es_search") {
			t.Errorf("granted %q: the briefing offers %q, %v", granted, briefing.Tools, err)
		}

		transport := &mcp.StreamableClientTransport{Endpoint: serve(t, e) + "/mcp", HTTPClient: &http.Client{Transport: bearer(s.Token())}}
		client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
		if err != nil {
			t.Fatal(err)
		}
		listed, err := client.ListTools(t.Context(), nil)
		if err != nil || slices.ContainsFunc(listed.Tools, func(tool *mcp.Tool) bool { return tool.Name == "esql_query" }) {
			t.Errorf("granted %q: MCP lists %+v, %v", granted, listed, err)
		}
		client.Close()

		got := call(t, s, "esql_query", args{"query": "FROM elsewhere"})
		if refusals := e.Records(t, "refusal"); got.Refused != gateway.CodeUnavailable || len(refusals) != 1 || refusals[0].Refusal.Boundary || e.Fault() != nil {
			t.Errorf("granted %q: got %+v, the refusals %+v and the fault %v", granted, got, refusals, e.Fault())
		}
		if got := call(t, s, "esql", nil); strings.Contains(got.Error, "esql_query") {
			t.Errorf("granted %q: a misspelt tool got %q", granted, got.Error)
		}
	}
}
