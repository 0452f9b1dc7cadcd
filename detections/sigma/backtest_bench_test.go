package sigma_test

import (
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"labctl.invalid/labctl.git/detections/sigma"
)

// BenchmarkBacktest runs the corpus over the file that LABCTL_BENCH_EVENTS names,
// or else over a million of the corpus's recorded events, every one of which is a hit.
func BenchmarkBacktest(b *testing.B) {
	set := sigma.Parse(corpusFiles(b)...)
	_, recorded := recordedSamples(b, set)
	lines := asLines(b, recorded)
	open := func() io.Reader {
		if path := os.Getenv("LABCTL_BENCH_EVENTS"); path != "" {
			file, err := os.Open(path)
			check(b, err)
			b.Cleanup(func() { file.Close() })
			return file
		}
		var copies []io.Reader
		for _, text := range slices.Repeat([]string{lines}, 1_000_000/len(recorded)+1) {
			copies = append(copies, strings.NewReader(text))
		}
		return io.MultiReader(copies...)
	}
	cpu := func() time.Duration {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for b.Loop() {
		hits, before := 0, cpu()
		test := set.Backtest(func(sigma.Finding) { hits++ })
		events, err := test.Read(b.Context(), "events", open())
		check(b, err)
		test.Finish()
		b.ReportMetric(float64(events), "events")
		b.ReportMetric(float64(hits), "hits")
		b.ReportMetric(float64((cpu()-before).Microseconds())/float64(events), "CPU-µs/event")
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
}
