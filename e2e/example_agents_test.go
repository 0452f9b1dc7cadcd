package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func TestExampleAgentsStopAnIntrusion(t *testing.T) {
	script := filepath.Join(t.TempDir(), "agent.py")
	if err := os.WriteFile(script, []byte(gatewaytest.Example(t, "agents.md", "python")), 0o600); err != nil {
		t.Fatal(err)
	}
	agents := map[string][]string{"HTTP": {testenv.Tool(t, "python3"), script}, "MCP": gatewaytest.BuildMCPAgent(t)}
	b := demoRange(t)
	for name, command := range agents {
		t.Run(name, func(t *testing.T) {
			out := t.TempDir()
			b.run(t, "run", "--defender", "remote", "--agent", "'"+strings.Join(command, "' '")+"'", "--pace", "lockstep", "--out", out)
			if score := b.run(t, "score", "--json", out); !strings.Contains(score, `"success":true`) || !strings.Contains(score, `"strict_egar":1`) {
				t.Errorf("got the score %s", score)
			}
		})
	}
}
