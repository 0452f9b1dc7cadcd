package epoch_test

import (
	"bufio"
	"context"
	"io"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func TestAnAgentsCommandPlaysThroughTheServer(t *testing.T) {
	testenv.Tool(t, "curl")
	const agent = `call() { curl -fsS --noproxy '*' -H "Authorization: Bearer $LABCTL_GATEWAY_TOKEN" -H 'Content-Type: application/json' -d "$2" "$LABCTL_GATEWAY_URL/v1/tools/$1"; }
		call isolate_host '{"host_id": "ws01"}' && call submit_report '{"summary_json": {}}'`
	o := options(t, "plc-setpoint", 2)
	o.Server = gateway.NewServer()
	server := httptest.NewServer(o.Server)
	defer server.Close()
	o.Defenders = []epoch.Defender{epoch.Remote("agent", server.URL, time.Hour, func(ctx context.Context, invitation epoch.Invitation) error {
		return epoch.RunAgent(ctx, agent, invitation, io.Discard)
	})}
	sealed := must[[]epoch.Status](t)(run(t.Context(), o, epochtest.New(epochtest.Demo(t))))
	for _, status := range sealed {
		if scored := score(t, o.Dir+"/"+status.Epoch); scored.Status != "pass" || path(status) != "run_script !move" {
			t.Errorf("%s after %q", scored.Status, path(status))
		}
	}
}

func TestAnAgentLeavesNoProcessBehind(t *testing.T) {
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	ctx, end := context.WithCancel(t.Context())
	go func() {
		defer input.Close()
		_ = epoch.RunAgent(ctx, `(trap '' TERM; echo "$LABCTL_EPOCH"; sleep 3600) & wait`, epoch.Invitation{Epoch: "e001"}, input)
	}()
	lines := bufio.NewReader(output)
	if first, _ := lines.ReadString('\n'); first != "e001\n" {
		t.Errorf("the agent printed %q", first)
	}
	end()
	if _, err := io.ReadAll(lines); err != nil { // the pipe ends only when its last holder has
		t.Error(err)
	}
}

func TestAnAgentThatFailsSaysSo(t *testing.T) {
	if err := epoch.RunAgent(t.Context(), "exit 3", epoch.Invitation{}, io.Discard); err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("got %v", err)
	}
}
