package recording

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
)

// Act is one attempt at a step, by the intruder or by an honest user.
type Act struct {
	Step       string   `json:"step"` // its id in the scenario, and its name in the ledger
	Do         string   `json:"do"`
	Hostile    bool     `json:"hostile,omitempty"`
	OK         bool     `json:"ok"`
	Techniques []string `json:"techniques,omitempty"`
	// Started and Ended are by the controller's clock.
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended"`
	// Hosts and Users are those that it went through or was aimed at.
	Hosts []string `json:"hosts,omitempty"`
	Users []string `json:"users,omitempty"`
	// Terms are the names of its file and its domain.
	Terms []string `json:"terms,omitempty"`
}

// clockSlack allows for a guest's clock, and for an agent that stamps an event late.
const clockSlack = 3 * time.Second

// MeasureClocks finds how far each guest's clock was behind the controller's, for [Header.Cause].
// A revert leaves it behind by up to the length of a short step. The sensor's quickest delivery is the measure.
func (r *Recording) MeasureClocks() error {
	r.behind = map[string]time.Duration{}
	if r.Simulated {
		return nil
	}
	return r.Read(func(e *Entry) error {
		var stored struct{ Event struct{ Ingested time.Time } }
		if index := r.IndexOf(e); e.Event == nil || index == nil || Layout(index) != "audit" || json.Unmarshal(e.Document, &stored) != nil {
			return nil //nolint:nilerr // Such an entry tells nothing of a clock.
		}
		delay := stored.Event.Ingested.Sub(e.Event.Time)
		if least, known := r.behind[e.Event.Host]; delay.Abs() < clockSlack && (!known || delay < least) {
			r.behind[e.Event.Host] = delay
		}
		return nil
	})
}

// Cause returns the act behind an event, or nil if there was none, as for what
// the systems do by themselves.
//
// The quick mode knows the cause. On VMs it is inferred: of the acts under way
// on the event's host, as its user, the one whose file or domain it names, or
// else the nearest in time. sure is false if an act of the other side fits as well.
func (h *Header) Cause(e *Entry) (act *Act, sure bool) {
	switch {
	case e.Act > 0 && e.Act <= len(h.Acts):
		return &h.Acts[e.Act-1], true
	case h.Simulated || e.Event == nil || e.Event.Source != "telemetry":
		return nil, true
	}
	var best fit
	sure = true
	for i := range h.Acts {
		candidate := &h.Acts[i]
		f, fits := h.fit(candidate, e.Event)
		if !fits {
			continue
		}
		switch order := f.compare(best); {
		case act == nil || order < 0:
			act, best, sure = candidate, f, true
		case order == 0 && candidate.Hostile != act.Hostile:
			sure = false
		}
	}
	return act, sure
}

// fit is how far an event is from an act. The least is the best.
type fit struct {
	unnamed int           // 0 if the event has one of the act's terms
	outside time.Duration // from the act's span
}

func (f fit) compare(other fit) int {
	return cmp.Or(f.unnamed-other.unnamed, cmp.Compare(f.outside, other.outside))
}

func (h *Header) fit(act *Act, e *detect.Event) (f fit, fits bool) {
	at := e.Time.Add(h.behind[e.Host])
	f = fit{unnamed: 1, outside: max(0, act.Started.Sub(at), at.Sub(act.Ended))}
	if f.outside > clockSlack || !slices.Contains(act.Hosts, e.Actor()) && !slices.Contains(act.Hosts, e.SourceHost) {
		return f, false
	}
	if h.isPerson(e.User) && !slices.Contains(act.Users, e.User) {
		return f, false
	}
	text := strings.ToLower(e.CommandLine + " " + e.ParentCommandLine + " " + e.FilePath + " " + e.Domain)
	if slices.ContainsFunc(act.Terms, func(term string) bool { return strings.Contains(text, strings.ToLower(term)) }) {
		f.unnamed = 0
	}
	return f, true
}

func (h *Header) isPerson(user string) bool {
	if h.Range.Domain == nil {
		return false
	}
	for _, account := range h.Range.Domain.Users {
		if account.Name == user {
			return true
		}
	}
	return false
}
