package detect

import (
	"os"
	"runtime/debug"
	"sync"
)

// largeEpochs counts the open epochs that have lowered the process's GC percentage.
var largeEpochs struct {
	sync.Mutex
	open          int
	percentBefore int
}

// collectGarbageSooner keeps the heap small while a large epoch is open: its
// views and rules stay in use, and by default the heap grows to twice what is in use. The
// percentage is restored once every caller has called restore. GOGC overrides it.
func collectGarbageSooner() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	largeEpochs.Lock()
	defer largeEpochs.Unlock()
	if largeEpochs.open++; largeEpochs.open == 1 {
		largeEpochs.percentBefore = debug.SetGCPercent(40)
	}
	return sync.OnceFunc(func() {
		largeEpochs.Lock()
		defer largeEpochs.Unlock()
		if largeEpochs.open--; largeEpochs.open == 0 {
			debug.SetGCPercent(largeEpochs.percentBefore)
		}
	})
}
