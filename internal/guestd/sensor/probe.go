package sensor

import (
	"context"
	"fmt"
	"os"
	"time"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

// WatchProbes makes an empty file at path, and reports each line that is added
// to it until ctx ends. That shows the controller that the sensor's events arrive.
func WatchProbes(ctx context.Context, path string, report func(ecs.Event)) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return fmt.Errorf("making the inbox for probes: %w", err)
	}
	return Follow(ctx, path, probeEvent, report)
}

func probeEvent(word string, now time.Time) ecs.Event {
	event := ecs.New(now, "probe", "host", "probe")
	event.Housekeeping(true)
	event["process.command_line"] = word
	return event
}
