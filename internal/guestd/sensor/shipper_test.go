package sensor

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

// post is a request that waits for the test to choose its status.
type post struct {
	body   string
	status chan<- int
}

func startShipper(t *testing.T) (*Shipper, <-chan post) {
	posts := make(chan post)
	intake := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/events" || r.Header.Get("Authorization") != "Bearer secret" {
			t.Errorf("got a request for %s with the headers %v", r.URL, r.Header)
		}
		body, _ := io.ReadAll(r.Body)
		status := make(chan int)
		select {
		case posts <- post{string(body), status}:
		case <-t.Context().Done():
		}
		select {
		case code := <-status:
			w.WriteHeader(code)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(intake.Close)
	shipper := NewShipper(intake.Listener.Addr().String(), "secret", map[string]string{"10.10.20.11": "ws01"})
	go shipper.Run(t.Context())
	return shipper, posts
}

func sample(action string) ecs.Event { return ecs.New(time.Now(), "dns", "network", action) }

func TestShipperSendsTheSameBatchUntilItIsTaken(t *testing.T) {
	shipper, posts := startShipper(t)
	event := sample("dns_query")
	event.Source("10.10.20.11:5353")
	shipper.Report(event)

	first := <-posts
	first.status <- http.StatusServiceUnavailable
	if again := <-posts; again.body != first.body {
		t.Errorf("sent %s, then %s", first.body, again.body)
	}
	var document struct {
		Event       struct{ ID string }
		Source      struct{ Domain string }
		Destination any
	}
	if err := json.Unmarshal([]byte(first.body), &document); err != nil || document.Event.ID == "" || document.Source.Domain != "ws01" || document.Destination != nil {
		t.Errorf("got %s (%v), want an id, the source's name and no destination", first.body, err)
	}
}

func TestShipperGoesOnPastAHungRequest(t *testing.T) {
	shipper, posts := startShipper(t)
	shipper.Report(sample("caught by a snapshot"))
	<-posts
	shipper.Report(sample("fresh"))
	if next := <-posts; !strings.Contains(next.body, "fresh") {
		t.Errorf("got %s, want the fresh event", next.body)
	}
}

func TestReportNeverBlocks(t *testing.T) {
	shipper := NewShipper("", "", nil)
	shipper.queue = make(chan []byte, 2)
	for range 5 {
		shipper.Report(sample("dns_query"))
	}
	if got := shipper.dropped.Load(); got != 3 {
		t.Errorf("dropped %d events, want 3", got)
	}
}

func TestHugeCommandsFitTheIntake(t *testing.T) {
	shipper := NewShipper("", "", nil)
	event, huge := sample("exec"), strings.Repeat("\x01", 1<<20)
	event["process.args"] = []string{huge, huge}
	event["process.command_line"], event["process.parent.command_line"] = huge, huge
	shipper.Report(event)
	if size := len(<-shipper.queue); size > 256<<10 {
		t.Errorf("the event has %d bytes", size)
	}
}
