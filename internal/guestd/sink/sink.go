// Package sink stands in for every web server outside the range. It takes any
// request, keeps nothing of its body and reports it.
package sink

import (
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

// Handler answers every request with 200 and a line of text.
func Handler(report func(ecs.Event)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, err := io.Copy(io.Discard, r.Body)
		domain := r.Host
		if host, _, err := net.SplitHostPort(domain); err == nil {
			domain = host
		}
		event := ecs.New(time.Now(), "network", "network", "http_request")
		event.Succeeded(err == nil)
		event.Source(r.RemoteAddr)
		event["network.transport"] = "tcp"
		event["url.domain"], event["url.path"] = strings.ToLower(domain), r.URL.Path
		event["http.request.method"], event["http.request.bytes"] = r.Method, size
		event["user_agent.original"] = r.UserAgent()
		report(event)
		w.Write([]byte("# labctl sink\n"))
	})
}
