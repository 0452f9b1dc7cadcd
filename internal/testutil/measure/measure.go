// Package measure gives benchmarks one way to summarise timings and memory.
package measure

import (
	"fmt"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"
)

// Times are repeated timings of one thing.
type Times []time.Duration

// Quantile returns the least of the times that the share q of them do not exceed, in seconds.
func (t Times) Quantile(q float64) float64 {
	return slices.Sorted(slices.Values(t))[max(int(math.Ceil(q*float64(len(t))))-1, 0)].Seconds()
}

// Median is in seconds.
func (t Times) Median() float64 { return t.Quantile(0.5) }

// Print writes the median and the spread on a line of standard output. A
// benchmark's own log would be cut to ten lines.
func (t Times) Print(name string) {
	fmt.Printf("  %-36s median %7.3f s, %.3f to %.3f, n=%d\n", name, t.Median(), t.Quantile(0), t.Quantile(1), len(t))
}

// Memory samples what the Go runtime holds of the system's memory, until stop
// returns the peak in MB.
func Memory() (stop func() float64) {
	debug.FreeOSMemory()
	done, result := make(chan struct{}), make(chan float64)
	go func() {
		var peak uint64
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		for {
			metrics.Read(samples)
			peak = max(peak, samples[0].Value.Uint64()-samples[1].Value.Uint64())
			select {
			case <-done:
				result <- float64(peak) / 1e6
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	return func() float64 { close(done); return <-result }
}
