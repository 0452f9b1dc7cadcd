package sensor

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

func TestAProbeBecomesAnEventThatDefendersDoNotSee(t *testing.T) {
	inbox, events, ended := filepath.Join(t.TempDir(), "inbox"), make(chan ecs.Event, 100), make(chan error, 1)
	go func() { ended <- WatchProbes(t.Context(), inbox, func(e ecs.Event) { events <- e }) }()
	for {
		select {
		case err := <-ended:
			t.Fatal(err)
		case event := <-events:
			if event.Text("process.command_line") != "word" || event.Text("labels.housekeeping") != "true" {
				t.Errorf("got %v", event)
			}
			return
		case <-time.After(50 * time.Millisecond):
			if file, err := os.OpenFile(inbox, os.O_WRONLY|os.O_APPEND, 0); err == nil {
				_, _ = file.WriteString("word\n")
				file.Close()
			}
		}
	}
}
