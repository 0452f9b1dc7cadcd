package console

import (
	"net/http"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/gateway"
)

// In each request's query, a page names the "person" and the "epoch" that it shows.
// It may be out of date on both: the tabs of a browser share one cookie, and a page may have missed an epoch's start.

// anyEpoch holds the beginnings of the paths that do not depend on the epoch in play.
var anyEpoch = []string{"/api/live", "/api/state", "/api/links", "/api/epochs"}

// checkMeant refuses a request that was meant for another person or another epoch.
func (c *Console) checkMeant(r *http.Request, link *Link) error {
	if meant := r.URL.Query().Get("person"); meant != "" && meant != link.Name {
		return fail(http.StatusPreconditionFailed, "this browser has since opened the link of %s, so this page can do nothing more", link.Name)
	}
	if slices.ContainsFunc(anyEpoch, func(prefix string) bool { return strings.HasPrefix(r.URL.Path, prefix) }) {
		return nil
	}
	latest, _ := c.current()
	return checkEpoch(r, latest)
}

func checkEpoch(r *http.Request, latest *round) error {
	if meant := r.URL.Query().Get("epoch"); meant != "" && (latest == nil || meant != latest.id) {
		return fail(http.StatusConflict, "epoch %.40s is over", meant)
	}
	return nil
}

// playingFor returns the epoch in play, if the request was meant for it. That may have changed while its body arrived.
func (c *Console) playingFor(r *http.Request) (*round, *gateway.Gateway, error) {
	round, gate, err := c.playing()
	if err == nil {
		err = checkEpoch(r, round)
	}
	return round, gate, err
}
