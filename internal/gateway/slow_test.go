package gateway_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/internal/testutil/simclock"
)

// The queries never end by themselves, so whatever waits for one hangs.
func TestSlowQueriesHoldUpNeitherEvidenceNorTheEnd(t *testing.T) {
	e, s := incident(t)
	e.SetQueryTimeout(time.Hour)
	var queries sync.WaitGroup
	for range 20 {
		queries.Go(func() {
			got := call(t, s, "query_logs", args{"sql": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n) SELECT count(*) FROM n"})
			if got.OK || !strings.Contains(got.Error, "the epoch") {
				t.Errorf("got %+v, want to be told that the epoch has ended", got)
			}
		})
	}
	for len(e.Records(t, "intent")) == 0 || !e.Querying() {
		time.Sleep(time.Millisecond)
	}
	e.Add(t, detect.Alert{ID: "late", Title: "Late", Host: "ws01"})
	e.LastCall()
	if got := call(t, s, "fetch_alert", args{"alert_id": "late"}); got.Alert["alert_type"] != "Late" {
		t.Errorf("the alert that came during the queries is %+v", got)
	}
	if got := call(t, s, "isolate_host", args{"host_id": "ws01"}); !got.OK {
		t.Errorf("isolating during the queries got %+v", got)
	}
	e.Close()
	queries.Wait()
	if err := e.Fault(); err != nil {
		t.Errorf("slow queries became a fault: %v", err)
	}
}

// stuckCluster answers no search.
type stuckCluster struct {
	*gatewaytest.Evidence
	running atomic.Int32
}

func (c *stuckCluster) Search(ctx context.Context, _ json.RawMessage, _ ...detect.Table) (json.RawMessage, error) {
	c.running.Add(1)
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestSlowSearchesTakeTurns(t *testing.T) {
	simclock.Test(t, func(t *testing.T) {
		cluster := &stuckCluster{Evidence: &gatewaytest.Evidence{}}
		e := gatewaytest.New(t, func(c *gateway.Config) { c.Search = cluster })
		s := e.Admit(gateway.Grant{Principal: "agent"})
		for range 20 {
			go func() {
				if got := call(t, s, "es_search", args{"index": "events"}); !strings.Contains(got.Error, "the epoch ended") {
					t.Errorf("got %+v, want to be told that the epoch has ended", got)
				}
			}()
		}
		synctest.Wait()
		if n := cluster.running.Load(); n != 1 {
			t.Errorf("%d searches are in the cluster at once, want 1", n)
		}
		e.Close()
		synctest.Wait()
		if err := e.Fault(); err != nil {
			t.Errorf("slow searches became a fault: %v", err)
		}
	})
}
