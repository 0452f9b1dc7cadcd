package console

import (
	"net/http"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/gateway"
)

// session returns a person's session in the epoch in play.
func (c *Console) session(link *Link) (*gateway.Session, error) {
	if !link.Role.includes(Analyst) {
		return nil, fail(http.StatusForbidden, "an %s may not do this", link.Role)
	}
	round, _, err := c.playing()
	if err != nil {
		return nil, err
	}
	return c.sessionIn(round, link), nil
}

// sessionIn returns an analyst's session in a round whose play has begun.
func (c *Console) sessionIn(round *round, link *Link) *gateway.Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	if round.sessions[link] == nil {
		round.sessions[link] = round.gateway.Admit(gateway.Grant{Principal: link.Name, Approver: true, Bypass: link.Role.includes(c.config.Terminal)})
	}
	return round.sessions[link]
}

func (c *Console) serveBriefing(*Link, *http.Request) (any, error) {
	round, _, err := c.playing()
	if err != nil {
		return nil, err
	}
	return map[string]string{"briefing": round.epoch.Briefing()}, nil
}

// serveTool makes a tool call. What an observer reads is not the team's doing,
// so it leaves no trace in the score.
func (c *Console) serveTool(link *Link, r *http.Request) (any, error) {
	body, err := gateway.ReadBody(r)
	if err != nil {
		return nil, err
	}
	round, gate, err := c.playingFor(r)
	if err != nil {
		return nil, err
	}
	if !link.Role.includes(Analyst) {
		return gate.Peek(r.Context(), r.PathValue("tool"), body)
	}
	return c.sessionIn(round, link).CallJSON(r.PathValue("tool"), body)
}

// noteTopics are the notes that people write on alerts.
var noteTopics = []string{"claim", "unclaim", "comment"}

func (c *Console) serveNote(link *Link, r *http.Request) (any, error) {
	var note struct{ Topic, About, Text string }
	if err := gateway.DecodeBody(r, &note); err != nil {
		return nil, err
	}
	round, gate, err := c.playingFor(r)
	if err != nil {
		return nil, err
	}
	items, _ := gate.Feed(0)
	switch {
	case !slices.Contains(noteTopics, note.Topic):
		return nil, fail(http.StatusBadRequest, "topic: got %.40q, want claim, unclaim or comment", note.Topic)
	case !slices.ContainsFunc(items, func(item gateway.Item) bool { return item.Alert != nil && item.Alert.ID == note.About }):
		return nil, fail(http.StatusBadRequest, "there is no alert %.80q in this epoch", note.About)
	case note.Topic == "comment" && strings.TrimSpace(note.Text) == "":
		return nil, fail(http.StatusBadRequest, "the note is empty")
	}
	return done, c.sessionIn(round, link).Note(note.Topic, note.About, note.Text)
}

func (c *Console) serveDecision(link *Link, r *http.Request) (any, error) {
	round, _, err := c.playingFor(r)
	if err != nil {
		return nil, err
	}
	return c.sessionIn(round, link).DecideRequest(r)
}
