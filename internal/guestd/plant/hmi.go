package plant

import (
	"context"
	_ "embed"
	"encoding/json"
	"html/template"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/simonvetter/modbus"

	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

//go:embed hmi.html
var pageSource string

// staleAfter is the age at which a reading no longer counts as a view. It
// leaves time to replace a connection that a revert has broken.
const staleAfter = 5 * time.Second

// HMI polls a PLC and shows its tank. Its methods are safe for concurrent use.
type HMI struct {
	plc    string
	report func(ecs.Event)
	page   *template.Template

	mu     sync.Mutex
	view   guest.View
	seenAt time.Time // of the last reading
}

// NewHMI returns an HMI for the PLC at an address. It reports when it loses
// its view and when it has it back.
func NewHMI(plc string, report func(ecs.Event)) *HMI {
	return &HMI{plc: plc, report: report, page: template.Must(template.New("hmi").Parse(pageSource))}
}

// Run polls until ctx ends. It keeps one connection, so that its polling stays
// out of the router's flow log.
func (h *HMI) Run(ctx context.Context, interval time.Duration) {
	var polling sync.WaitGroup
	polling.Go(func() {
		for ctx.Err() == nil {
			if client, err := Dial(h.plc); err == nil {
				h.poll(ctx, client, interval)
				client.Close()
			}
			pause(ctx, interval/4)
		}
	})
	for ctx.Err() == nil {
		h.expire(time.Now())
		pause(ctx, interval)
	}
	polling.Wait()
}

func (h *HMI) poll(ctx context.Context, client *modbus.ModbusClient, interval time.Duration) {
	for ctx.Err() == nil {
		tank, err := readTank(client)
		if err != nil {
			return
		}
		h.see(tank, time.Now())
		pause(ctx, interval)
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (h *HMI) see(tank guest.Tank, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.blind() {
		h.view.BlindSeconds += now.Sub(h.seenAt).Seconds()
		h.report(plantEvent("view_restored", tank))
	}
	h.view.Tank, h.view.Live, h.seenAt = tank, true, now
}

func (h *HMI) blind() bool { return !h.view.Live && !h.seenAt.IsZero() }

func (h *HMI) expire(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.view.Live && now.Sub(h.seenAt) > staleAfter {
		h.view.Live = false
		h.report(plantEvent("view_lost", h.view.Tank))
	}
}

func (h *HMI) viewAt(now time.Time) guest.View {
	h.mu.Lock()
	defer h.mu.Unlock()
	view := h.view
	if h.blind() {
		view.BlindSeconds += now.Sub(h.seenAt).Seconds()
	}
	return view
}

// ServeHTTP serves the page at / and the view as JSON at /state.
func (h *HMI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	view := h.viewAt(time.Now())
	switch r.URL.Path {
	case "/state":
		w.Header().Set("Content-Type", "application/json")
		json.NewEncoder(w).Encode(view)
	case "/":
		data := map[string]any{"View": view, "Tank": view.Tank, "PLC": h.plc, "Low": SafeLow, "High": SafeHigh}
		if err := h.page.Execute(w, data); err != nil {
			log.Printf("serving the HMI page: %v", err)
		}
	default:
		http.NotFound(w, r)
	}
}
