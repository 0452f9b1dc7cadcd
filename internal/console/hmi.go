package console

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest"
)

const (
	// guestPolicy gives a guest's page an origin of its own, and lets it run, load and send nothing.
	guestPolicy = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"

	maxHMIPage = 1 << 20
	hmiTimeout = 10 * time.Second
	// hmiLife is how long one copy of a page serves all who look.
	hmiLife = time.Second
)

// hmiPage is the last that an HMI showed in an epoch.
type hmiPage struct {
	mu      sync.Mutex
	fetched time.Time
	html    []byte
	err     error
}

// serveHMI serves a copy of an HMI's page, for a frame. The guest gets nothing of
// the browser's request, and the browser none of the guest's headers.
func (c *Console) serveHMI(w http.ResponseWriter, r *http.Request, _ *Link) {
	w.Header().Set("Content-Security-Policy", guestPolicy)
	host := c.config.Spec.Host(r.PathValue("host"))
	if host == nil || !host.Is(catalog.ShowsProcess) || c.replaying() {
		http.Error(w, "That host is no HMI of a live range.", http.StatusNotFound)
		return
	}
	round, gate, err := c.playingFor(r)
	if err != nil {
		http.Error(w, "No epoch is in play.", http.StatusConflict)
		return
	}
	kept, _ := round.hmiPages.LoadOrStore(host.Name, &hmiPage{})
	page := kept.(*hmiPage)
	page.mu.Lock()
	if time.Since(page.fetched) >= hmiLife {
		ctx, cancel := gate.WhilePlaying(context.WithoutCancel(r.Context()))
		page.html, page.err = c.fetchHMI(ctx, host.Name)
		page.fetched = time.Now()
		cancel()
	}
	html, err := page.html, page.err
	page.mu.Unlock()
	if err != nil {
		http.Error(w, fmt.Sprintf("The HMI on %s cannot be shown: %v.", host.Name, err), http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Write(html)
}

func (c *Console) fetchHMI(ctx context.Context, host string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, hmiTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:"+guest.HMIPort+"/", nil)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DisableKeepAlives: true, MaxResponseHeaderBytes: maxHMIPage,
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) { return c.site.Dial(ctx, host, address) },
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered with the status %d", response.StatusCode)
	}
	html, err := io.ReadAll(io.LimitReader(response.Body, maxHMIPage+1))
	if len(html) > maxHMIPage {
		return nil, fmt.Errorf("its page has more than %d bytes", maxHMIPage)
	}
	return html, err
}
