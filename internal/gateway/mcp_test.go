package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
)

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestMCPIsAdmittedLikeHTTP(t *testing.T) {
	e := gatewaytest.New(t)
	s := e.Admit(gateway.Grant{Principal: "agent", Tools: []string{"query_logs"}})
	transport := &mcp.StreamableClientTransport{Endpoint: serve(t, e) + "/mcp", HTTPClient: &http.Client{Transport: bearer(s.Token())}}
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if listed, err := client.ListTools(t.Context(), nil); err != nil || len(listed.Tools) != 1 {
		t.Fatalf("got %+v, %v", listed, err)
	}
	if instructions := client.InitializeResult().Instructions; !strings.Contains(instructions, "Defend the range.") {
		t.Errorf("the instructions lack the task: %s", instructions)
	}
	for _, c := range []struct {
		tool    string
		params  args
		refused string
	}{
		{"query_logs", args{"sql": "SELECT 1"}, ""},
		{"query_logs", args{"sql": 1}, "bad_request"},
		{"query_logs", args{"sql": strings.Repeat(" ", gateway.MaxBody)}, "too_large"},
		{"isolate_host", args{"host_id": "ws01"}, "not_allowed"},
	} {
		result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: c.tool, Arguments: c.params})
		if err != nil {
			t.Fatal(err)
		}
		if got := decode(t, []byte(result.Content[0].(*mcp.TextContent).Text)); got.Refused != c.refused || result.IsError != (c.refused != "") {
			t.Errorf("%s: got %+v, want the refusal %q", c.tool, got, c.refused)
		}
	}
	if status, _ := request(t, transport.Endpoint, s.Token(), strings.Repeat(" ", 3*gateway.MaxBody)); status != http.StatusRequestEntityTooLarge {
		t.Errorf("an oversized message got %d", status)
	}
	if n := len(e.Records(t, "refusal")); n != 4 {
		t.Errorf("got %d recorded refusals, want 4", n)
	}
	e.Close()
	if _, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: "query_logs", Arguments: args{"sql": "SELECT 1"}}); err == nil {
		t.Error("the MCP connection outlived its token")
	}
}
