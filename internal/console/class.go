package console

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/inventory"
)

// Team is a console on one copy of a range, with its own links, ledgers and port.
// To a browser each team is thus another origin.
type Team struct {
	*Console
	// Port is where the console is served, on the host that serves the class.
	Port int
}

// Class is the handler of the instructor's page, which works several teams' consoles at once.
type Class struct {
	teams []Team
	// door has no range. It signs instructors in as a console does its operators.
	door *Console

	mu     sync.Mutex         // held while the teams are started
	visits map[*Link][]string // the secret of each instructor's link to each team, once it is made
}

// NewClass returns the instructor's page for teams that have the same scenarios and playbooks.
func NewClass(instructors *Links, teams []Team) *Class {
	// No range's name has a dot, so the cookie is no team's.
	door := New(Config{Spec: &inventory.Range{Name: teams[0].config.Spec.Name + ".class"}, Links: instructors})
	k := &Class{teams: teams, door: door, visits: map[*Link][]string{}}
	assets, _ := fs.Sub(web, "web") // The folder is embedded.
	mux := http.NewServeMux()
	mux.Handle("GET /assets/", http.StripPrefix("/assets/", http.FileServerFS(assets)))
	mux.HandleFunc("GET /{$}", k.servePage)
	mux.HandleFunc("GET /join/{secret}", door.join)
	mux.Handle("GET /teams/{team}", k.allow(k.visit))
	for pattern, handle := range map[string]func(*Link, *http.Request) (any, error){
		"GET /api/class":                         k.serveState,
		"GET /api/class/scoreboard":              k.serveScoreboard,
		"POST /api/class/start":                  k.serveStart,
		"POST /api/teams/{team}/links":           k.inTeam((*Console).serveIssue),
		"DELETE /api/teams/{team}/links/{id}":    k.inTeam((*Console).serveRevoke),
		"POST /api/teams/{team}/control/{order}": k.inTeam((*Console).serveControl),
	} {
		mux.Handle(pattern, k.allow(answer(handle)))
	}
	door.handler = mux
	return k
}

func (k *Class) ServeHTTP(w http.ResponseWriter, r *http.Request) { k.door.ServeHTTP(w, r) }

// allow passes on an instructor's requests. The epoch that one names is a team's, so the door does not see it.
func (k *Class) allow(next func(http.ResponseWriter, *http.Request, *Link)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bare := r.Clone(r.Context())
		bare.URL.RawQuery = ""
		k.door.allow(Operator, func(w http.ResponseWriter, _ *http.Request, link *Link) { next(w, r, link) }).ServeHTTP(w, bare)
	})
}

func (k *Class) servePage(w http.ResponseWriter, r *http.Request) {
	if k.door.signedIn(r) == nil {
		sendPage(w, http.StatusUnauthorized, "denied.html")
		return
	}
	sendPage(w, http.StatusOK, "class.html")
}

// index returns the place in teams of the one that a request names.
func (k *Class) index(r *http.Request) (int, error) {
	number, err := strconv.Atoi(r.PathValue("team"))
	if err != nil || number < 1 || number > len(k.teams) {
		return 0, fail(http.StatusNotFound, "the teams are numbered 1 to %d", len(k.teams))
	}
	return number - 1, nil
}

// inTeam lets the instructor do what a team's own operator does.
func (k *Class) inTeam(handle func(*Console, *Link, *http.Request) (any, error)) func(*Link, *http.Request) (any, error) {
	return func(link *Link, r *http.Request) (any, error) {
		i, err := k.index(r)
		if err != nil {
			return nil, err
		}
		return handle(k.teams[i].Console, link, r)
	}
}

// visit sends the instructor to a team's console, as its operator.
func (k *Class) visit(w http.ResponseWriter, r *http.Request, link *Link) {
	i, err := k.index(r)
	var secret string
	if err == nil {
		secret, err = k.secretFor(link, i)
	}
	if err != nil {
		sendError(w, err)
		return
	}
	host := net.JoinHostPort((&url.URL{Host: r.Host}).Hostname(), strconv.Itoa(k.teams[i].Port))
	w.Header().Set("Location", "//"+host+JoinPath(secret))
	w.WriteHeader(http.StatusSeeOther)
}

func (k *Class) secretFor(link *Link, i int) (_ string, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.visits[link] == nil {
		k.visits[link] = make([]string, len(k.teams))
	}
	secret, links := &k.visits[link][i], k.teams[i].config.Links
	if links.find(*secret) == nil {
		_, *secret, err = links.Issue(link.Name, Operator, time.Until(link.Expires))
	}
	return *secret, err
}

// teamState is a team as the instructor sees it.
type teamState struct {
	Number   int       `json:"number"`
	Range    string    `json:"range"`
	Port     int       `json:"port"`
	Phase    string    `json:"phase"`
	Epoch    string    `json:"epoch"`
	Paused   bool      `json:"paused"`
	Online   []string  `json:"online"`
	Links    []Link    `json:"links"`
	Problem  string    `json:"problem"`
	Reverted time.Time `json:"reverted,omitzero"`

	// Contained lists the responses in force, such as "isolate ws01".
	Contained []string      `json:"contained"`
	Scenario  string        `json:"scenario"`
	Steps     []ledger.Step `json:"steps"`
	Won       bool          `json:"won"`
}

func (k *Class) serveState(link *Link, _ *http.Request) (any, error) {
	teams := make([]teamState, len(k.teams))
	var offered *control
	for i, t := range k.teams {
		s := t.state(link)
		offered = s.Control
		teams[i] = teamState{
			Number: i + 1, Range: s.Range, Port: t.Port, Phase: s.Phase, Epoch: s.Epoch, Paused: s.Paused, Online: s.Online,
			Links: s.Control.Links, Problem: s.Control.Problem, Reverted: s.Control.Reverted,
			Scenario: s.Control.Scenario, Steps: s.Control.Steps, Won: s.Control.Won,
		}
		for _, action := range s.Actions {
			for _, target := range action.InForce {
				teams[i].Contained = append(teams[i].Contained, action.Verb+" "+target)
			}
		}
	}
	return map[string]any{"me": link.public(), "teams": teams, "scenarios": offered.Scenarios, "playbooks": offered.Playbooks}, nil
}

// serveStart starts one scenario with one seed for every team, or for none if
// any is not idle. A person plays the intruder in the teams that have one.
func (k *Class) serveStart(link *Link, r *http.Request) (_ any, err error) {
	var choice startOrder
	if err := gateway.DecodeBody(r, &choice); err != nil {
		return nil, err
	}
	if choice.Scenario, err = k.teams[0].drawScenario(choice); err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	seed, seated := rand.Int64N(1<<31), false
	var busy []string
	finished := k.newRound()
	plays := make([]func(context.Context) error, len(k.teams))
	for i, t := range k.teams {
		if phase := t.state(link).Phase; phase != phaseIdle {
			busy = append(busy, fmt.Sprintf("team %d is %s", i+1, phase))
		}
		own := choice
		own.Intruder = choice.Intruder && t.hasIntruder()
		setup, playbook, err := t.setupWithIntruder(own)
		if err != nil {
			return nil, err
		}
		setup.Seed, seated = seed, seated || own.Intruder
		setup.Defender.Name = strings.Replace(setup.Defender.Name, team, fmt.Sprint(team, "-", i+1), 1)
		plays[i] = func(ctx context.Context) error {
			defer finished()
			return t.play(ctx, setup, playbook, true)
		}
	}
	switch {
	case len(busy) > 0:
		return nil, fail(http.StatusConflict, "no team was started: %s", strings.Join(busy, ", "))
	case choice.Intruder && !seated:
		return nil, fail(http.StatusConflict, "nobody can play the intruder; give a team a link with that role first")
	}
	for i, t := range k.teams {
		if refused := t.order(epoch.Preparing, plays[i]); refused != nil { // by its own operator, a moment ago
			finished()
			err = errors.Join(err, fmt.Errorf("team %d was not started: %w", i+1, refused))
		}
	}
	return done, err
}

// newRound returns what each team calls when it has finished. The last call opens every team's debrief.
func (k *Class) newRound() (finished func()) {
	var count atomic.Int64
	return func() {
		if count.Add(1) == int64(len(k.teams)) {
			for _, t := range k.teams {
				t.update(func() { t.withheld = "" })
			}
		}
	}
}
