package simclock

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

// With synctest.Test in place of Test, this crashes the race detector.
func TestTimersThatAreAlreadyDue(t *testing.T) {
	threads := runtime.GOMAXPROCS(0)
	t.Run("side by side", func(t *testing.T) {
		for range 3 {
			t.Run("bubble", func(t *testing.T) {
				t.Parallel()
				Test(t, fireDueTimers)
			})
		}
	})
	if got := runtime.GOMAXPROCS(0); got != threads {
		t.Errorf("%d threads after the tests, and %d before", got, threads)
	}
}

func fireDueTimers(t *testing.T) {
	start := time.Now()
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for range 5000 {
				<-time.After(0)
			}
			time.Sleep(time.Hour)
		})
	}
	all.Wait()
	if took := time.Since(start); took != time.Hour {
		t.Errorf("the simulated clock moved by %v, want an hour", took)
	}
}
