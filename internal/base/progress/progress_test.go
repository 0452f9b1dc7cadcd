package progress

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/testutil/simclock"
)

// screen collects what is written to it, from any goroutine.
type screen struct {
	sync.Mutex
	text strings.Builder
}

func (s *screen) Write(text []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	return s.text.Write(text)
}

// take returns what was written since it was last called.
func (s *screen) take() string {
	s.Lock()
	defer s.Unlock()
	defer s.text.Reset()
	return s.text.String()
}

func TestPlainLinesNameEachHostsPhaseAfterASilence(t *testing.T) {
	simclock.Test(t, func(t *testing.T) {
		var out screen
		ctx := To(t.Context(), &out)
		all := Step(ctx, "setting up %d guests", 2)
		outer := Step(Host(ctx, "dc01"), "configuring")
		time.Sleep(10 * time.Second)
		inner := Phase(Host(ctx, "dc01"), "waiting for LDAP")
		Phase(Host(ctx, "ws01"), "checking")()
		time.Sleep(25 * time.Second)
		inner()
		outer()
		all()
		all()
		time.Sleep(time.Hour)
		const want = `[ 0:00] setting up 2 guests
[ 0:00] dc01: configuring
[ 0:30] still at work: setting up 2 guests (30s); dc01: waiting for LDAP (20s)
`
		if got := out.take(); got != want {
			t.Errorf("got:\n%swant:\n%s", got, want)
		}
	})
}

func TestAReminderStaysShortInALargeRange(t *testing.T) {
	simclock.Test(t, func(t *testing.T) {
		var out screen
		ctx := To(t.Context(), &out)
		for i := range 200 {
			defer Phase(Host(ctx, fmt.Sprint("ws", i)), "booting")()
		}
		time.Sleep(reminderInterval + time.Second)
		if got := out.take(); strings.Count(got, "\n") != 1 || !strings.HasSuffix(got, "ws5: booting (30s); and 194 more\n") {
			t.Errorf("got %q", got)
		}
	})
}

func TestLiveRowsFollowEachHostAndGoAtTheEnd(t *testing.T) {
	simclock.Test(t, func(t *testing.T) {
		var out screen
		r := &reporter{start: time.Now()}
		r.display = &live{reporter: r, out: &out}
		ctx := context.WithValue(t.Context(), reporterKey{}, r)
		expect := func(rows ...string) {
			t.Helper()
			time.Sleep(2100 * time.Millisecond)
			got := strings.Join(strings.Fields(out.take()), " ")
			for _, row := range rows {
				if !strings.Contains(got, row) {
					t.Errorf("no %q in %q", row, got)
				}
			}
		}
		all := Step(ctx, "setting up")
		dc, ws := Step(Host(ctx, "dc01"), "configuring"), Step(Host(ctx, "ws01"), "booting")
		inner := Phase(Host(ctx, "dc01"), "waiting for LDAP")
		expect("2s setting up 2s dc01 waiting for LDAP 2s ws01 booting")
		inner()
		ws()
		Printf(ctx, "a warning")
		expect("[ 0:02] a warning", "4s dc01 configuring ws01 idle")
		dc()
		Printf(ctx, "a last word")
		all()
		expect("a last word", "[ 0:04] setting up (4s)")
		time.Sleep(time.Minute)
		if got := out.take(); got != "" {
			t.Errorf("after the last step: %q", got)
		}
	})
}
