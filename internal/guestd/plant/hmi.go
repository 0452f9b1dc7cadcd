package plant

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"log"
	"math"
	"net/http"
	"strings"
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

// HMI polls a PLC and shows its plant. Its methods are safe for concurrent use.
type HMI struct {
	plc    string
	plant  *guest.Plant
	report func(ecs.Event)
	page   *template.Template

	mu     sync.Mutex
	view   guest.View
	seen   process
	seenAt time.Time // of the last reading
}

// NewHMI returns an HMI for the PLC at an address. It reports when it loses
// its view and when it has it back.
func NewHMI(plc string, plant *guest.Plant, report func(ecs.Event)) *HMI {
	return &HMI{plc: plc, plant: plant, seen: newProcess(plant), report: report, page: template.Must(template.New("hmi").Parse(pageSource))}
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
		seen, err := readProcess(client, h.plant)
		if err != nil {
			return
		}
		h.see(seen, time.Now())
		pause(ctx, interval)
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (h *HMI) see(seen process, now time.Time) {
	tank, tags := seen.summary(), map[string]float64{}
	for i, tag := range seen.Tags {
		if len(tag.Modbus) > 0 {
			tags[tag.Name] = seen.values[i]
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.blind() {
		h.view.BlindSeconds += now.Sub(h.seenAt).Seconds()
		h.report(plantEvent("view_restored", tank))
	}
	h.view.Tank, h.view.Tags, h.view.Live, h.seen, h.seenAt = tank, tags, true, seen, now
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

func (h *HMI) pageData() map[string]any {
	h.mu.Lock()
	defer h.mu.Unlock()
	p, main := h.seen, &h.plant.Tags[h.plant.Main]
	height := func(value float64) float64 {
		return math.Round(1000*(value-main.Limits[0])/(main.Limits[1]-main.Limits[0])) / 10
	}
	data := map[string]any{"Name": p.Name, "PLC": h.plc, "Live": h.view.Live, "Height": height(p.values[p.Main])}
	if main.Safe != nil {
		data["Marks"] = []float64{height(main.Safe[0]), height(main.Safe[1])}
	}
	if i := p.unsafeTag(); i >= 0 {
		data["Unsafe"] = p.Tags[i]
	}
	var rows [][2]string
	for i, tag := range p.Tags {
		text := strings.TrimSpace(fmt.Sprintf("%.6g %s", p.values[i], tag.Unit))
		if tag.Switch {
			text = map[bool]string{true: "on", false: "off"}[p.values[i] != 0]
		}
		if len(tag.Modbus) > 0 {
			rows = append(rows, [2]string{tag.Name, text})
		}
	}
	data["Rows"] = rows
	return data
}

// ServeHTTP serves the page at / and the view as JSON at /state.
func (h *HMI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	view := h.viewAt(time.Now())
	switch r.URL.Path {
	case "/state":
		w.Header().Set("Content-Type", "application/json")
		json.NewEncoder(w).Encode(view)
	case "/":
		if err := h.page.Execute(w, h.pageData()); err != nil {
			log.Printf("serving the HMI page: %v", err)
		}
	default:
		http.NotFound(w, r)
	}
}
