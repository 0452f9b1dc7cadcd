package e2e

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/local/services"
	"labctl.invalid/labctl.git/internal/testutil/measure"
)

// timeline is a run's folder, and when each of its defenders began and ended.
type timeline struct {
	dir          string
	began, ended []time.Time
}

// playTimed plays short epochs one at a time. Each defender first thinks for a while.
func playTimed(b *testing.B, labs []*app.Lab, epochs int, thinking time.Duration) timeline {
	plan := app.Plan{Scenarios: []string{"testdata/soak.yaml"}, Defenders: app.Defenders{Names: []string{"restrained"}}, Repeats: epochs, Dir: b.TempDir()}
	run := must(plan.Load(labs[0].Spec))(b)
	t, defend := timeline{dir: plan.Dir}, run.Options.Defenders[0].Play
	var mu sync.Mutex
	run.Options.Parallel = 1
	run.Options.Defenders[0].Play = func(ctx context.Context, id string, session *gateway.Session) error {
		mu.Lock()
		defer mu.Unlock()
		t.began = append(t.began, time.Now())
		defer func() { t.ended = append(t.ended, time.Now()) }()
		time.Sleep(thinking)
		return defend(ctx, id, session)
	}
	if err := run.PlayOn(b.Context(), labs...); err != nil {
		b.Fatal(err)
	}
	return t
}

func (t timeline) waits() (waits measure.Times) {
	for i, began := range t.began[1:] {
		waits = append(waits, began.Sub(t.ended[i]))
	}
	return waits
}

// BenchmarkEpoch splits the shortest epoch into its parts, by the times in its ledger.
func BenchmarkEpoch(b *testing.B) {
	t := playTimed(b, []*app.Lab{demoRange(b).open(b)}, 7, 0)
	var whole, opening, playing, closing, between, reverting measure.Times
	for i, dir := range must(filepath.Glob(filepath.Join(t.dir, "e*")))(b) {
		records := recordsIn(dir)
		end := records[slices.IndexFunc(records, func(r ledger.Record) bool { return r.End != nil })].Time
		revert, seal := time.Duration(records[len(records)-2].Revert.Seconds*float64(time.Second)), records[len(records)-1].Time
		whole, opening = append(whole, seal.Sub(records[0].Time)), append(opening, t.began[i].Sub(records[0].Time))
		playing, closing = append(playing, t.ended[i].Sub(t.began[i])), append(closing, end.Sub(t.ended[i]))
		between, reverting = append(between, seal.Sub(end)-revert), append(reverting, revert)
	}
	whole.Print("the shortest epoch")
	opening.Print("  indices and the first plant reading")
	playing.Print("  play")
	closing.Print("  the last events")
	reverting.Print("  revert")
	between.Print("  live guests, recording and seal")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(whole.Median(), "s/epoch")
}

// BenchmarkStandby times the wait from one defender's report to the next one's start, without a
// standby copy and with one. Each defender thinks for a while, as a standby needs time to revert.
func BenchmarkStandby(b *testing.B) {
	const epochs, thinking = 6, 20 * time.Second
	demo := demoRange(b)
	first := demo.open(b)
	alone := playTimed(b, []*app.Lab{first}, epochs, thinking).waits()
	alone.Print("baseline: wait with one range")

	demo.run(b, "up", "--on-copy", "2")
	defer demo.run(b, "down", "--yes", "--on-copy", "2")
	second := must(app.Open(b.Context(), must(app.CopyOf(first.Spec, 2))(b), &services.Services{Dirs: home.At(demo.home)}, app.Look))(b)
	defer second.Close()
	standby := playTimed(b, []*app.Lab{first, second}, epochs, thinking).waits()
	standby.Print("wait with a standby copy")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(standby.Median()/alone.Median(), "standby/alone")
}
