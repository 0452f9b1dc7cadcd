package epoch_test

import (
	"context"
	"io"
	"net/http/httptest"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func TestARemoteDefendersCommandPlaysThroughTheServer(t *testing.T) {
	testenv.Tool(t, "curl")
	const agent = `call() { curl -fsS --noproxy '*' -H "Authorization: Bearer $LABCTL_GATEWAY_TOKEN" -H 'Content-Type: application/json' -d "$2" "$LABCTL_GATEWAY_URL/v1/tools/$1"; }
		call query_logs '{"sql": "SELECT * FROM events"}' && call isolate_host '{"host_id": "ws01"}' && call submit_report '{"summary_json": {}}'`
	o := options(t, "plc-setpoint", 2)
	o.Server = gateway.NewServer()
	server := httptest.NewServer(o.Server)
	defer server.Close()
	o.Defenders = []epoch.Defender{defender.Remote("agent", time.Hour, func(ctx context.Context, invitation defender.Invitation) error {
		invitation.URL = server.URL
		return defender.RunCommand(ctx, agent, invitation, io.Discard)
	})}
	sealed := must[[]epoch.Status](t)(run(t.Context(), o, epochtest.New(epochtest.Demo(t))))
	for _, status := range sealed {
		if scored := score(t, o.Dir+"/"+status.Epoch); scored.Status != "pass" || path(status) != "run_script move !read" {
			t.Errorf("%s after %q", scored.Status, path(status))
		}
	}
}
