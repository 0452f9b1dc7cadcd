package detect_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/measure"
	"labctl.invalid/labctl.git/inventory"
)

// BenchmarkEventToIsolation times the way from an agent's write of one event to
// the read-back of its host's new VLAN, with the corpus and the shipped rules
// loaded: polling, the copy, the rules, the restrained playbook, the gateway and
// the ledger. The baseline is the same write, one refresh, one search and the
// same retag. The node has no guests and answers at once, which favours the baseline.
func BenchmarkEventToIsolation(b *testing.B) {
	for _, vendor := range []detect.Vendor{detect.Sensor, detect.Vendors[1]} {
		b.Run(vendor.Name, func(b *testing.B) {
			s := newSite(b, vendor.Agent, inventory.Shipped, detect.Corpus(b))
			index, record := vendor.Install(b, s.store), 0
			ship := func() {
				record++
				vendor.Ship(b, s.store, index, detect.DownloadedScript(record, "ws01", "clerk1"))
			}
			const warmUp, samples = 10, 100
			stop := measure.Memory()
			var whole, direct measure.Times
			for range warmUp + samples {
				whole, direct = append(whole, s.respond(b, ship)), append(direct, s.respondDirectly(b, index, ship))
			}
			whole, direct = whole[warmUp:], direct[warmUp:]
			whole.Print("event to isolation")
			direct.Print("baseline: refresh, search, retag")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(stop(), "MB")
			b.ReportMetric(whole.Quantile(0.95)*1000, "p95-ms")
			b.ReportMetric(direct.Quantile(0.95)*1000, "baseline-p95-ms")
			b.ReportMetric(whole.Quantile(0.95)/direct.Quantile(0.95), "p95-ratio")
		})
	}
}

// respond times one event in an epoch of its own, whose intruder is still waiting.
func (s *site) respond(b *testing.B, ship func()) time.Duration {
	ctx, cancel := context.WithCancel(b.Context())
	confirmed := make(chan time.Time, 1)
	s.isolated = func() { confirmed <- time.Now() }
	e := s.start(ctx, b, "plc-setpoint", "clock", time.Hour)
	defer func() { cancel(); _, _ = e.Wait() }()
	for status, changed := e.Status(); len(status.Steps) == 0; status, changed = e.Status() {
		<-changed // No agent reports the intruder's first step.
	}
	time.Sleep(500*time.Millisecond + rand.N(100*time.Millisecond)) // Events come at any point between two polls.
	start := time.Now()
	ship()
	select {
	case at := <-confirmed:
		return at.Sub(start)
	case <-time.After(time.Minute):
		b.Fatal("the host was not isolated")
		return 0
	}
}

func (s *site) respondDirectly(b *testing.B, index string, ship func()) time.Duration {
	ctx, client := b.Context(), s.store.Client()
	time.Sleep(500 * time.Millisecond) // as idle as the other way
	start := time.Now()
	ship()
	check(b, client.Refresh(ctx, index))
	query := search.Object{"wildcard": search.Object{"process.command_line": "*Downloads*"}}
	found, err := client.Search(ctx, index, search.Object{"size": 1, "query": query})
	check(b, err)
	check(b, s.vms.Isolate(ctx, "ws01"))
	elapsed := time.Since(start)
	if len(found.Hits) == 0 {
		b.Fatal("the search found nothing")
	}
	check(b, s.vms.Release(ctx, "ws01"))
	return elapsed
}
