package e2e

import (
	"context"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/local/services"
	"labctl.invalid/labctl.git/internal/testutil/measure"
)

// playTimed plays short epochs one at a time, and returns how long each defender played and how long the next one waited.
func playTimed(b *testing.B, labs []*app.Lab, epochs int, least time.Duration) (plays, waits measure.Times) {
	plan := app.Plan{Scenarios: []string{"testdata/soak.yaml"}, Defenders: app.Defenders{Names: []string{"restrained"}}, Repeats: epochs, Dir: b.TempDir()}
	run := must(plan.Load(labs[0].Spec))(b)
	var mu sync.Mutex
	var done time.Time
	defend := run.Options.Defenders[0].Play
	run.Options.Parallel = 1
	run.Options.Defenders[0].Play = func(ctx context.Context, id string, session *gateway.Session) error {
		mu.Lock()
		defer mu.Unlock()
		start := time.Now()
		if !done.IsZero() {
			waits = append(waits, start.Sub(done))
		}
		time.Sleep(least)
		err := defend(ctx, id, session)
		plays, done = append(plays, time.Since(start)), time.Now()
		return err
	}
	if err := run.PlayOn(b.Context(), labs...); err != nil {
		b.Fatal(err)
	}
	return plays, waits
}

// BenchmarkStandby times the wait from one defender's report to the next one's start, without a
// standby copy and with one. Each defender thinks for a while, as a standby needs time to revert.
func BenchmarkStandby(b *testing.B) {
	const epochs, thinking = 8, 15 * time.Second
	demo := demoRange(b)
	first := demo.open(b)
	plays, short := playTimed(b, []*app.Lab{first}, epochs, 0)
	plays.Print("the shortest epoch's play")
	short.Print("  and the wait after it")
	_, alone := playTimed(b, []*app.Lab{first}, epochs, thinking)
	alone.Print("baseline: wait with one range")

	demo.run(b, "up", "--on-copy", "2")
	defer demo.run(b, "down", "--yes", "--on-copy", "2")
	second := must(app.Open(b.Context(), must(app.CopyOf(first.Spec, 2))(b), &services.Services{Dirs: home.At(demo.home)}, app.Look))(b)
	defer second.Close()
	_, standby := playTimed(b, []*app.Lab{first, second}, epochs, thinking)
	standby.Print("wait with a standby copy")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(standby.Median()/alone.Median(), "standby/alone")
}
