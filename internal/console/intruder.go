package console

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/playbooks"
)

// Intruder picks the intruder's steps. It includes no other role, and no other includes it.
const Intruder Role = "intruder"

// choiceTimeout is how long an intruder may think before the script takes over.
const choiceTimeout = 2 * time.Minute

func (c *Console) routeIntruder(mux *http.ServeMux) {
	mux.Handle("GET /api/intruder", c.allow(Intruder, answer(c.serveIntruder)))
	mux.Handle("POST /api/intruder/choose", c.allow(Intruder, answer(c.serveChoice)))
	mux.Handle("POST /api/intruder/hold", c.allow(Intruder, answer(c.serveHold)))
}

// pageOf names the page that a link opens.
func pageOf(link *Link) string {
	if link.Role == Intruder {
		return "intruder.html"
	}
	return "index.html"
}

func (c *Console) hasIntruder() bool {
	return !c.replaying() && slices.ContainsFunc(c.config.Links.list(), func(link Link) bool { return link.Role == Intruder })
}

// drawScenario returns the name of the order's scenario, drawn at random if it
// names none. For a person as the intruder it must be one that has an intruder.
func (c *Console) drawScenario(choice startOrder) (string, error) {
	var names []string
	for _, s := range c.config.Scenarios {
		if choice.Intruder && s.Benign() && s.Name == choice.Scenario {
			return "", fail(http.StatusBadRequest, "%s is a benign control, which has no intruder to play", s.Name)
		} else if !choice.Intruder || !s.Benign() {
			names = append(names, s.Name)
		}
	}
	if len(names) == 0 {
		return "", fail(http.StatusBadRequest, "none of the scenarios has an intruder to play")
	}
	return cmp.Or(choice.Scenario, names[rand.IntN(len(names))]), nil
}

// setupWithIntruder is setup, with a person as the intruder if the order asks for one.
func (c *Console) setupWithIntruder(choice startOrder) (setup epoch.Setup, playbook *playbooks.Playbook, err error) {
	if !choice.Intruder {
		return c.setup(choice)
	}
	if !c.hasIntruder() {
		return setup, nil, fail(http.StatusConflict, "nobody can play the intruder; issue a link with that role first")
	}
	if choice.Scenario, err = c.drawScenario(choice); err != nil {
		return setup, nil, err
	}
	setup, playbook, err = c.setup(choice)
	setup.Person = intruder.NewPerson(choiceTimeout)
	return setup, playbook, err
}

// intruderState is what the intruder's page shows. It holds nothing that the defenders do or see.
type intruderState struct {
	Me    Link   `json:"me"`
	Range string `json:"range"`
	Phase string `json:"phase"`

	// The rest is set if a person plays, or played, the latest epoch.
	Epoch     string        `json:"epoch,omitempty"`
	Title     string        `json:"title,omitempty"`
	Objective string        `json:"objective,omitempty"`
	Steps     []ledger.Step `json:"steps,omitempty"`
	Won       bool          `json:"won"`
	Stalled   bool          `json:"stalled"`
	Paused    bool          `json:"paused"`
	Away      bool          `json:"away"`

	Question    int      `json:"question,omitempty"` // the open one's number
	Options     []option `json:"options,omitempty"`
	SecondsLeft int      `json:"seconds_left,omitempty"`
}

// option is a step that the intruder may take.
type option struct {
	inventory.ScenarioStep
	Summary    string   `json:"summary"`
	Stage      string   `json:"stage"`
	Techniques []string `json:"techniques"`
}

func (c *Console) serveIntruder(link *Link, _ *http.Request) (any, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := intruderState{Me: link.public(), Range: c.config.Spec.Name, Phase: c.phaseLocked()}
	if c.round == nil || c.round.epoch == nil {
		return s, nil
	}
	person, scenario := c.round.epoch.Person()
	if person == nil {
		return s, nil
	}
	status := c.statusLocked()
	s.Epoch, s.Title, s.Objective = status.Epoch, cmp.Or(scenario.Title, scenario.Name), scenario.Objective
	s.Steps, s.Won, s.Paused, s.Stalled = status.Steps, status.Won, status.Paused, status.Stalled
	question, away := person.Status()
	if s.Away = away; question != nil {
		s.Question, s.SecondsLeft = question.Number, int(time.Until(question.Deadline).Seconds())
		for _, step := range question.Options {
			entry := step.Entry()
			s.Options = append(s.Options, option{step, entry.Summary, entry.Stage, entry.Techniques})
		}
	}
	return s, nil
}

// person returns the intruder of the epoch in play, if that is the one that the request names.
func (c *Console) person(r *http.Request) (*intruder.Person, error) {
	round, _, err := c.playing()
	if err != nil {
		return nil, err
	}
	if person, _ := round.epoch.Person(); person != nil && r.URL.Query().Get("epoch") == round.id {
		return person, nil
	}
	return nil, fail(http.StatusConflict, "the epoch in play is not the one that you were playing")
}

func (c *Console) serveChoice(link *Link, r *http.Request) (any, error) {
	var choice struct {
		Question int
		Step     string
	}
	if err := gateway.DecodeBody(r, &choice); err != nil {
		return nil, err
	}
	person, err := c.person(r)
	if err != nil {
		return nil, err
	}
	if err := person.Choose(link.Name, choice.Question, choice.Step); err != nil {
		return nil, failure{http.StatusConflict, err}
	}
	return done, nil
}

func (c *Console) serveHold(_ *Link, r *http.Request) (any, error) {
	person, err := c.person(r)
	if err == nil {
		person.Hold()
	}
	return done, err
}
