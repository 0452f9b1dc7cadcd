package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/luthermonson/go-proxmox"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/local/services"
	"labctl.invalid/labctl.git/internal/testutil/measure"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
)

// open opens the running range in this process, as a run of epochs holds it.
func (b *bench) open(tb testing.TB) *app.Lab {
	tb.Helper()
	tb.Setenv("LABCTL_HOME", b.home)
	spec, err := inventory.Load(filepath.Join(b.dir, "range.yaml"))
	if err != nil {
		tb.Fatal(err)
	}
	l, err := app.Open(context.Background(), spec, &services.Services{Dirs: home.At(b.home)}, app.Look)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = l.Close() })
	return l
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return value
	}
}

// directAPI is a bare client of the range's Proxmox API, for baselines.
func directAPI(tb testing.TB, site *inventory.Proxmox) *proxmox.Client {
	transport := &http.Transport{TLSClientConfig: must(site.TLS.Config())(tb)}
	return proxmox.NewClient(site.URL+"/api2/json", proxmox.WithHTTPClient(&http.Client{Transport: transport}),
		proxmox.WithAPIToken(site.TokenID, must(site.Token.Read())(tb)))
}

// rollBackInTurn rolls back one VM after another, and checks nothing.
func rollBackInTurn(b *testing.B, api *proxmox.Client, hosts []provision.HostStatus) time.Duration {
	start := time.Now()
	for _, h := range hosts {
		var upid proxmox.UPID
		path := fmt.Sprintf("/nodes/%s/qemu/%d/snapshot/%s/rollback", h.Node, h.VMID, provision.Baseline)
		if err := api.Post(b.Context(), path, nil, &upid); err != nil {
			b.Fatal(err)
		}
		if err := proxmox.NewTask(upid, api).Wait(b.Context(), 5*time.Millisecond, time.Minute); err != nil {
			b.Fatal(err)
		}
	}
	return time.Since(start)
}

// awaitAnswers returns once every guest's agent has answered a ping, which is the least that a guest can say.
func awaitAnswers(b *testing.B, api *proxmox.Client, hosts []provision.HostStatus) time.Duration {
	start := time.Now()
	for _, h := range hosts {
		eventually(b, "a guest answers", func() bool {
			return api.Post(b.Context(), fmt.Sprintf("/nodes/%s/qemu/%d/agent/ping", h.Node, h.VMID), nil, nil) == nil
		})
	}
	return time.Since(start)
}

// BenchmarkRevert times the verified revert beside a cold boot to the same
// checks, and beside a rollback of one VM at a time, bare and until every guest answers.
func BenchmarkRevert(b *testing.B) {
	demo := demoRange(b)
	revert := demo.command(b.Context(), "revert")
	if output, err := revert.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	b.ReportMetric(float64(revert.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "MB")

	ctx, l := b.Context(), demo.open(b)
	api, hosts := directAPI(b, l.Spec.Proxmox), must(l.Status(ctx))(b).Hosts
	var verified, marking, restored, checking, inTurn, answering, cold measure.Times
	for range 9 {
		bare := rollBackInTurn(b, api, hosts)
		inTurn, answering = append(inTurn, bare), append(answering, bare+awaitAnswers(b, api, hosts))
		// That left the guests' clocks and connections stale, which the next revert would pay for.
		_ = l.Close()
		l = demo.open(b)
		must(l.Revert(ctx, provision.Baseline))(b)
		t := must(l.Revert(ctx, provision.Baseline))(b)
		verified, marking = append(verified, t.Total), append(marking, t.Mark)
		restored, checking = append(restored, t.Rollback+t.Resume), append(checking, t.Verify)
	}
	verified.Print("verified revert")
	marking.Print("  markers")
	restored.Print("  rollback")
	checking.Print("  clocks and checks")
	inTurn.Print("baseline: bare rollbacks in turn")
	answering.Print("baseline: until every guest answers")

	if err := l.Snapshot(ctx, "cold", true); err != nil {
		b.Fatal(err)
	}
	for range 3 {
		cold = append(cold, must(l.Revert(ctx, "cold"))(b).Total)
	}
	cold.Print("baseline: cold boot, same checks")
	must(l.Revert(ctx, provision.Baseline))(b)
	if err := l.DeleteSnapshot(ctx, "cold"); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cold.Median()/verified.Median(), "cold/verified")
	b.ReportMetric(inTurn.Median()/restored.Median(), "in-turn/rollback+clocks")
	b.ReportMetric(inTurn.Median()/verified.Median(), "in-turn/verified")
	b.ReportMetric(answering.Median()/verified.Median(), "answering/verified")
}
