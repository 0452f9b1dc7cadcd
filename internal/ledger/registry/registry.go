// Package registry pins a set of scenarios: their digests and splits, and the
// range, rules and images that they are played with. A registry holds names
// and digests and no scenario's text, so one with a held-out split can be published.
//
// docs/leaderboard.md specifies the file.
package registry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/ledger"
)

// Version is the format version of registries.
const Version = 1

// The splits of a set.
const (
	Public  = "public"
	HeldOut = "held-out"
)

// Registry is a pinned set.
type Registry struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Digests holds the "range", "rules" and "images" that every scenario is played with.
	Digests   map[string]string `json:"digests"`
	Simulated bool              `json:"simulated,omitempty"`
	Scenarios []Scenario        `json:"scenarios"`

	// Digest and Signer describe the file, once it has been read.
	Digest string `json:"-"`
	Signer string `json:"-"`
}

// Scenario is one member of a set: a scenario, or a task posed on one.
type Scenario struct {
	Name   string `json:"name"`
	Task   string `json:"task,omitempty"`
	Family string `json:"family"`
	Pair   string `json:"pair,omitempty"`
	Split  string `json:"split"`
	// Digests holds "scenario", and "step NAME" for each step that came from a file.
	Digests map[string]string `json:"digests"`
}

// ID names the scenario within its set.
func (s Scenario) ID() string {
	if s.Task == "" {
		return s.Name
	}
	return s.Task + "/" + s.Name
}

// sharedParts are the digests of a ledger's first record that a whole set has in common.
var sharedParts = []string{"range", "rules", "images"}

func planned(plan ledger.Plan) Scenario {
	s := Scenario{Name: plan.Scenario, Task: plan.Task, Family: cmp.Or(plan.Family, plan.Scenario), Pair: plan.Pair, Split: Public}
	if plan.HeldOut {
		s.Split = HeldOut
	}
	return s
}

// played returns the scenario that a ledger's first record pins.
func played(start *ledger.Start) Scenario {
	s := planned(start.Plan)
	s.Digests = map[string]string{}
	for part, digest := range start.Digests {
		if part == "scenario" || part == "task" || strings.HasPrefix(part, "step ") {
			s.Digests[part] = digest
		}
	}
	return s
}

// New returns an empty registry, to which [Registry.Add] adds scenarios.
func New(name string) (*Registry, error) {
	return &Registry{Version: Version, Name: name}, checkName(name)
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

func checkName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the registry's name: got %.80q, want up to 64 letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

// Add pins what an epoch was played with. It refuses an epoch that contradicts an earlier one.
func (r *Registry) Add(start *ledger.Start) error {
	s := played(start)
	if s.Digests["scenario"] == "" {
		return errors.New("its first record has no digest of its scenario")
	}
	if r.Digests == nil {
		r.Digests, r.Simulated = map[string]string{}, start.Simulated
		for _, part := range sharedParts {
			if digest := start.Digests[part]; digest != "" {
				r.Digests[part] = digest
			}
		}
	}
	i, known := r.find(s.ID())
	if !known {
		r.Scenarios = slices.Insert(r.Scenarios, i, s)
	}
	if departures := r.Departures(start); len(departures) > 0 {
		return fmt.Errorf("it was not played like the epochs before it: %s", strings.Join(departures, "; "))
	}
	return nil
}

func (r *Registry) find(id string) (int, bool) {
	return slices.BinarySearchFunc(r.Scenarios, id, func(s Scenario, id string) int { return strings.Compare(s.ID(), id) })
}

func (r *Registry) validate() error {
	if err := checkName(r.Name); err != nil {
		return err
	}
	if len(r.Scenarios) == 0 {
		return errors.New("the registry pins no scenario")
	}
	first := map[string]Scenario{} // of each family
	for i, s := range r.Scenarios {
		other, seen := first[s.Family]
		switch {
		case s.Name == "" || s.Family == "" || s.Digests["scenario"] == "":
			return fmt.Errorf("scenarios[%d]: want a name, a family and a digest", i)
		case s.Split != Public && s.Split != HeldOut:
			return fmt.Errorf("scenarios[%d].split: got %.80q, want %s or %s", i, s.Split, Public, HeldOut)
		case i > 0 && r.Scenarios[i-1].ID() >= s.ID():
			return fmt.Errorf("scenarios[%d]: %q is listed twice or out of order", i, s.ID())
		case seen && other.Split != s.Split:
			return fmt.Errorf("the family %q is in both splits: %q is %s and %q is %s; hold out whole families", s.Family, other.ID(), other.Split, s.ID(), s.Split)
		case !seen:
			first[s.Family] = s
		}
	}
	return nil
}

// HoldsOut reports whether the registry holds out the family of a planned epoch, whatever the plan says.
func (r *Registry) HoldsOut(plan ledger.Plan) bool {
	got := planned(plan)
	return slices.ContainsFunc(r.Scenarios, func(s Scenario) bool {
		return s.Split == HeldOut && (s.Family == got.Family || s.Name == got.Name)
	})
}

// Departures lists how an epoch's first record differs from the registry.
func (r *Registry) Departures(start *ledger.Start) (found []string) {
	got := played(start)
	if i, known := r.find(got.ID()); known {
		found = r.Scenarios[i].differences(got)
	} else {
		found = []string{"the scenario is not in the set"}
	}
	for _, part := range sharedParts {
		if start.Digests[part] != r.Digests[part] {
			found = append(found, "another digest of the "+part)
		}
	}
	if start.Replayed != nil {
		found = append(found, "replayed from a recording")
	}
	if start.Simulated && !r.Simulated {
		found = append(found, "played on a simulated range")
	} else if !start.Simulated && r.Simulated {
		found = append(found, "not played on a simulated range")
	}
	return found
}

func (s Scenario) differences(got Scenario) (found []string) {
	parts := maps.Clone(s.Digests)
	maps.Copy(parts, got.Digests)
	for _, part := range slices.Sorted(maps.Keys(parts)) {
		if got.Digests[part] != s.Digests[part] {
			found = append(found, "another digest of the "+part)
		}
	}
	if got.Split != s.Split {
		found = append(found, fmt.Sprintf("played as %s, pinned as %s", got.Split, s.Split))
	}
	if got.Family != s.Family || got.Pair != s.Pair {
		found = append(found, "another family or pair")
	}
	return found
}

// LeftOut returns the scenarios that plans lack, of the splits that they
// touch, and how many those splits hold. Splits are scored apart, so one may be played alone.
func (r *Registry) LeftOut(plans []ledger.Plan) (missing []string, of int) {
	covered, touched := map[string]bool{}, map[string]bool{}
	for _, plan := range plans {
		s := planned(plan)
		if i, known := r.find(s.ID()); known {
			s = r.Scenarios[i]
		}
		covered[s.ID()], touched[s.Split] = true, true
	}
	for _, s := range r.Scenarios {
		if !touched[s.Split] {
			continue
		}
		if of++; !covered[s.ID()] {
			missing = append(missing, s.ID())
		}
	}
	return missing, of
}
