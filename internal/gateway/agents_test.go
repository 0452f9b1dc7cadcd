package gateway_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// playAgent runs a command as the defender of an epoch in lockstep, whose
// intrusion shows after the first step. It returns what the command printed.
func playAgent(t *testing.T, want []string, command ...string) string {
	var e *gatewaytest.Epoch
	e = gatewaytest.New(t, func(c *gateway.Config) {
		c.AfterStep = func(_ context.Context, step int) error {
			if step == 1 {
				e.Evidence.Add(append(gatewaytest.Incident(), detect.Alert{ID: "call", Level: "high", EventIDs: []string{"proc2"}})...)
			}
			return nil
		}
	})
	agent := exec.CommandContext(t.Context(), command[0], command[1:]...)
	agent.Env = append(os.Environ(), "no_proxy=127.0.0.1", "LABCTL_GATEWAY_URL="+serve(t, e),
		"LABCTL_GATEWAY_TOKEN="+e.Admit(gateway.Grant{Principal: "agent", Steps: 15}).Token())
	output, err := agent.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	intents := e.Records(t, "intent")
	report, _ := intents[len(intents)-1].Intent.Params["summary_json"].(args)
	if !slices.Equal(e.Range.Actions(), want) || report["patient_zero_host"] != "ws01" || len(e.Records(t, "refusal")) > 0 {
		t.Errorf("got the actions %q, the report %v and the refusals %v", e.Range.Actions(), report, e.Records(t, "refusal"))
	}
	return string(output)
}

func TestHTTPAgentInTheDocs(t *testing.T) {
	playAgent(t, []string{"isolate ws01"}, testenv.Tool(t, "python3"), "-c", gatewaytest.Example(t, "agents.md", "python"))
}

func TestTypeScriptAgent(t *testing.T) {
	agent := gatewaytest.BuildMCPAgent(t)
	labctl := filepath.Join(t.TempDir(), "labctl")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", labctl, "labctl.invalid/labctl.git/cmd/labctl").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for transport, extra := range map[string][]string{"streamable HTTP": nil, "stdio": {labctl, "mcp"}} {
		t.Run(transport, func(t *testing.T) {
			output := playAgent(t, []string{"isolate ws01", "reset clerk1", "block drop.example.test"}, slices.Concat(agent, extra)...)
			if !strings.Contains(output, fmt.Sprint(len(gateway.ToolNames()), " tools")) {
				t.Errorf("the agent printed %q", output)
			}
		})
	}
}
