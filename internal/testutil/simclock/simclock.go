// Package simclock runs tests on a simulated clock.
package simclock

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
)

// Test is synctest.Test, on one thread when the race detector is on.
//
// Go 1.26 gives all the timers of a bubble one race context, and fires a timer that
// is already due on its caller's thread. Two of those at once crash the detector
// (go.dev/issue/78156). It finds races by what orders two accesses, so it still
// finds them on one thread.
func Test(t *testing.T, test func(*testing.T)) {
	t.Helper()
	if raceDetector {
		bubbles.enter()
		defer bubbles.leave()
	}
	synctest.Test(t, test) //nolint:forbidigo // the one guarded call
}

// oneThread holds the process to one thread until the last parallel test has left.
type oneThread struct {
	mu              sync.Mutex
	inside, threads int
}

var bubbles oneThread

func (o *oneThread) enter() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.inside++; o.inside == 1 {
		o.threads = runtime.GOMAXPROCS(1)
	}
}

func (o *oneThread) leave() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.inside--; o.inside == 0 {
		runtime.GOMAXPROCS(o.threads)
	}
}
