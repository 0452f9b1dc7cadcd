package console

import (
	"net/http"
	"slices"

	"labctl.invalid/labctl.git/internal/gateway"
)

// session returns a person's session in the epoch in play.
func (c *Console) session(link *Link) (*gateway.Session, error) {
	if !link.Role.includes(Analyst) {
		return nil, fail(http.StatusForbidden, "an %s may not do this", link.Role)
	}
	round, gate, err := c.playing()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if round.sessions[link] == nil {
		round.sessions[link] = gate.Admit(gateway.Grant{Principal: link.Name, Approver: true})
	}
	return round.sessions[link], nil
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
	round, gate, err := c.playing()
	if err != nil {
		return nil, err
	}
	// A page that has missed the start of an epoch must not act in it.
	if meant := r.URL.Query().Get("epoch"); meant != "" && meant != round.id {
		return nil, fail(http.StatusConflict, "epoch %.40s is over", meant)
	}
	if link.Role == Observer {
		return gate.Peek(r.Context(), r.PathValue("tool"), body)
	}
	session, err := c.session(link)
	if err != nil {
		return nil, err
	}
	return session.CallJSON(r.PathValue("tool"), body)
}

// noteTopics are the notes that people write on alerts.
var noteTopics = []string{"claim", "unclaim", "comment"}

func (c *Console) serveNote(link *Link, r *http.Request) (any, error) {
	var note struct{ Topic, About, Text string }
	if err := gateway.DecodeBody(r, &note); err != nil {
		return nil, err
	}
	_, gate, err := c.playing()
	if err != nil {
		return nil, err
	}
	items, _ := gate.Feed(0)
	switch {
	case !slices.Contains(noteTopics, note.Topic):
		return nil, fail(http.StatusBadRequest, "topic: got %.40q, want claim, unclaim or comment", note.Topic)
	case !slices.ContainsFunc(items, func(item gateway.Item) bool { return item.Alert != nil && item.Alert.ID == note.About }):
		return nil, fail(http.StatusBadRequest, "there is no alert %.80q in this epoch", note.About)
	}
	session, err := c.session(link)
	if err != nil {
		return nil, err
	}
	return done, session.Note(note.Topic, note.About, note.Text)
}

func (c *Console) serveDecision(link *Link, r *http.Request) (any, error) {
	session, err := c.session(link)
	if err != nil {
		return nil, err
	}
	return session.DecideRequest(r)
}
