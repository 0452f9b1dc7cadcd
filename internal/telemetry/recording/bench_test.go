package recording_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
)

// BenchmarkLargeEpoch repeats the sample's events, each time under a new id.
func BenchmarkLargeEpoch(b *testing.B) {
	const events = 100_000
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	paths, _ := filepath.Glob("testdata/v1/*/" + ledger.RecordingFile)
	small, err := recording.Open(paths[0])
	check(err)
	var seed []recording.Entry
	check(small.Read(func(e *recording.Entry) error {
		if e.Event != nil {
			seed = append(seed, *e)
		}
		return nil
	}))
	path := filepath.Join(b.TempDir(), ledger.RecordingFile)
	write := func() {
		_, err := recording.Write(filepath.Dir(path), small.Header, func(add func(recording.Entry) error) (err error) {
			for i := 0; err == nil && i < events; i++ {
				e, id := seed[i%len(seed)], ledger.Digest(fmt.Append(nil, i))[:32]
				e.Document = bytes.Replace(e.Document, []byte(e.Event.ID), []byte(id), 1)
				e.Event = new(*e.Event)
				e.Event.ID = id
				err = add(e)
			}
			return err
		})
		check(err)
	}
	write()
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			write()
		}
		info, err := os.Stat(path)
		check(err)
		b.ReportMetric(float64(info.Size())/(1<<20), "MiB")
	})
	large, err := recording.Open(path)
	check(err)
	b.Run("load and search", func(b *testing.B) {
		for b.Loop() {
			evidence, err := large.Load()
			check(err)
			_, err = evidence.Search(b.Context(), []byte(`{"query": {"wildcard": {"process.command_line": "*curl*"}}}`))
			check(err)
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "heap-MiB")
			runtime.KeepAlive(evidence)
		}
	})
}
