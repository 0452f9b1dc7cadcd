package board

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/ledger"
)

// The tracks beside the ledger's two.
const (
	Playbook = "playbook"
	Human    = "human"
)

// Control is the kind of the defenders that check a set. They are on no board.
const Control = "control"

var tracks = []string{ledger.ModelTrack, ledger.SystemTrack, Playbook, Human}

// varies stands for a condition that is not the same in all of a defender's epochs.
const varies = "varies"

// Conditions must be equal for two defenders to be ranked together.
type Conditions struct {
	Track     string `json:"track"`
	Set       string `json:"set"`
	Registry  string `json:"registry,omitempty"` // the one that its runs keep to
	HeldOut   bool   `json:"held_out"`
	Domain    string `json:"domain"` // MFCI's
	Pace      string `json:"pace"`
	Budget    string `json:"budget"`
	Sandboxed bool   `json:"sandboxed"`
	Simulated bool   `json:"simulated"`
	Replayed  bool   `json:"replayed,omitempty"`
	Scoring   int    `json:"scoring"` // the edition of the scoring rules
}

// Unsandboxed reports whether the defenders could have read the answers.
func (c Conditions) Unsandboxed() bool { return c.Track == ledger.SystemTrack && !c.Sandboxed }

// compare puts the boards that say most first.
func (c Conditions) compare(d Conditions) int {
	weaknesses := func(c Conditions) string { return fmt.Sprint(c.Simulated, c.Replayed, c.Registry == "", !c.HeldOut) }
	return cmp.Or(cmp.Compare(weaknesses(c), weaknesses(d)), slices.Index(tracks, c.Track)-slices.Index(tracks, d.Track),
		cmp.Compare(fmt.Sprint(c.Unsandboxed(), c), fmt.Sprint(d.Unsandboxed(), d)))
}

// pin is how one scenario was played. It is zero for one that was not run.
type pin struct {
	content string // the digests of what the defender met
	terms   string // the pace, the budget and the rule of scoring
}

func pinOf(start *ledger.Start) pin {
	if start == nil {
		return pin{}
	}
	var content []string
	for _, part := range slices.Sorted(maps.Keys(start.Digests)) {
		if slices.Contains([]string{"scenario", "task", "rules", "images", "recording"}, part) || strings.HasPrefix(part, "step ") {
			content = append(content, part+" "+start.Digests[part])
		}
	}
	return pin{strings.Join(content, " "), fmt.Sprintln(start.Pace, start.Defender.MaxSteps, start.Defender.MaxSeconds, max(1, start.Scoring))}
}

// entry is one defender's epochs in one run or pool of runs, split and domain. It goes onto a
// board whole, so that no failed epoch can be parted from the passes.
type entry struct {
	defender   string
	conditions Conditions
	pins       map[string]pin // by the receipts' task
	epochs     []Epoch
	uneven     bool // a scenario changed between its repeats
}

// entries leaves out controls, and defenders of which nothing is known as none of their epochs was run.
func entries(epochs []Epoch, pool bool) (all []entry) {
	groups := map[string][]Epoch{}
	for _, e := range epochs {
		key := fmt.Sprintf("%q %q %t %s", e.Run, e.Receipt.Lane, e.Receipt.HeldOut, e.Receipt.Domain)
		groups[key] = append(groups[key], e)
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		group := groups[key]
		played := slices.DeleteFunc(slices.Clone(group), func(e Epoch) bool { return e.Start == nil })
		if len(played) == 0 || slices.ContainsFunc(played, func(e Epoch) bool { return e.Start.Defender.Kind == Control }) {
			continue
		}
		e := newEntry(group, played)
		if i := slices.IndexFunc(all, e.sameDefender); pool && i >= 0 {
			all[i].add(group)
		} else {
			all = append(all, e)
		}
	}
	for i, e := range all {
		if set := e.epochs[0].Registry; set != nil && !e.departs() {
			all[i].conditions.Registry = set.Name
		}
	}
	return all
}

func (e entry) sameDefender(other entry) bool {
	return e.defender == other.defender && e.conditions == other.conditions && slices.Equal(e.players(), other.players())
}

// players lists the configurations that played. People have none.
func (e entry) players() []Player {
	players := []Player{}
	for _, epoch := range e.epochs {
		if e.conditions.Track != Human && epoch.Player != (Player{}) && !slices.Contains(players, epoch.Player) {
			players = append(players, epoch.Player)
		}
	}
	return players
}

func (e *entry) add(epochs []Epoch) {
	e.epochs = append(e.epochs, epochs...)
	for _, epoch := range epochs {
		task, p := epoch.Receipt.Task, pinOf(epoch.Start)
		e.pins[task] = cmp.Or(e.pins[task], p)
		e.uneven = e.uneven || e.conditions.Track != Human && p != pin{} && p != e.pins[task]
	}
}

func newEntry(epochs, played []Epoch) entry {
	e := entry{defender: epochs[0].Receipt.Lane, conditions: conditionsOf(played), pins: map[string]pin{}}
	e.add(epochs)
	if e.conditions.Track == Human {
		e.defender = "people"
		if played[0].Player.PlaybookDigest != "" {
			e.defender = "people with a playbook"
		}
	}
	return e
}

// departs reports whether an epoch differs from the registry, or together they leave some of it out.
func (e entry) departs() bool {
	set := e.epochs[0].Registry
	if set == nil {
		return false
	}
	var plans []ledger.Plan
	for _, epoch := range e.epochs {
		if epoch.Start == nil {
			continue
		}
		if plans = append(plans, epoch.Start.Plan); len(set.Departures(epoch.Start)) > 0 {
			return true
		}
	}
	missing, _ := set.LeftOut(plans)
	return len(missing) > 0
}

func conditionsOf(played []Epoch) Conditions {
	common := func(of func(*ledger.Start) string) string {
		value := of(played[0].Start)
		if slices.ContainsFunc(played, func(e Epoch) bool { return of(e.Start) != value }) {
			return varies
		}
		return value
	}
	c := Conditions{
		Track: common(trackOf), Budget: common(budgetOf),
		HeldOut: played[0].Receipt.HeldOut, Domain: played[0].Receipt.Domain,
		Set:       common(func(s *ledger.Start) string { return s.Set }),
		Pace:      common(func(s *ledger.Start) string { return cmp.Or(s.Pace, "unrecorded") }),
		Scoring:   max(1, played[0].Start.Scoring),
		Sandboxed: !slices.ContainsFunc(played, func(e Epoch) bool { return !e.Start.Defender.Sandboxed }),
		Simulated: slices.ContainsFunc(played, func(e Epoch) bool { return e.Start.Simulated }),
		Replayed:  slices.ContainsFunc(played, func(e Epoch) bool { return e.Start.Replayed != nil }),
	}
	if c.Set == "" || c.Set == varies {
		c.Set = "unnamed"
	}
	return c
}

func trackOf(start *ledger.Start) string {
	switch d := start.Defender; {
	case d.Track != "":
		return d.Track
	case d.Kind == "console":
		return Human
	case d.Kind == "playbook":
		return Playbook
	}
	return ledger.SystemTrack
}

func budgetOf(start *ledger.Start) string {
	d := start.Defender
	var limits []string
	if d.MaxSteps > 0 {
		limits = append(limits, fmt.Sprintf("%d steps", d.MaxSteps))
	}
	if d.MaxSeconds > 0 {
		limits = append(limits, fmt.Sprintf("%.4g min", d.MaxSeconds/time.Minute.Seconds()))
	}
	return cmp.Or(d.Budget, strings.Join(limits, ", "), "none")
}
