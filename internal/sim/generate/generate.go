// Package generate makes scenario files for a range: seeded sets from
// templates, and imports of OpenSec's seeds.
package generate

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/inventory"
)

// shares is the mix of intrusions in a generated set.
var shares = []struct {
	kind  string
	share float64
}{{"direct-harm", 0.5}, {"data-exfiltration", 0.3}, {"adaptive", 0.2}}

// Set describes a generated set.
type Set struct {
	Intrusions, Controls int
	Seed                 uint64
	HeldOut              bool
}

// Generate makes a set from those of the templates that fit the range. The
// same arguments give the same scenarios.
func Generate(templates []*inventory.Scenario, r *inventory.Range, set Set) ([]*inventory.Scenario, error) {
	random := rand.New(rand.NewPCG(set.Seed, 0))
	decks := map[string][]*inventory.Scenario{}
	var made []*inventory.Scenario
	for i, kind := range set.kinds() {
		if len(decks[kind]) == 0 { // a template comes again only after all the others of its kind
			deck, err := fitting(templates, kind, r)
			if err != nil {
				return nil, err
			}
			random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
			decks[kind] = deck
		}
		s, err := decks[kind][0].Bind(r, random.Uint64()|1)
		if err != nil {
			return nil, err
		}
		decks[kind] = decks[kind][1:]
		s.Name = fmt.Sprintf("%.50s-s%d-%03d", s.Template, set.Seed, i+1)
		if set.HeldOut {
			s.Split = "held-out"
		}
		addDetours(s, random)
		made = append(made, s)
	}
	return made, nil
}

// kinds lists the kind of each scenario. The counts come as near to the shares as whole numbers can.
func (set Set) kinds() []string {
	var kinds []string
	counts := make([]float64, len(shares))
	for n := 1; n <= set.Intrusions; n++ {
		neediest, need := 0, math.Inf(-1)
		for i, s := range shares {
			if owed := s.share*float64(n) - counts[i]; owed > need+1e-9 {
				neediest, need = i, owed
			}
		}
		counts[neediest]++
		kinds = append(kinds, shares[neediest].kind)
	}
	return append(kinds, slices.Repeat([]string{"benign"}, set.Controls)...)
}

func fitting(templates []*inventory.Scenario, kind string, r *inventory.Range) ([]*inventory.Scenario, error) {
	var deck []*inventory.Scenario
	why := fmt.Errorf("no template is of the kind %s", kind)
	for _, template := range templates {
		if template.Kind != kind {
			continue
		}
		if _, err := template.Bind(r, 0); err != nil {
			why = fmt.Errorf("no template of the kind %s fits the range: %w", kind, err)
		} else {
			deck = append(deck, template)
		}
	}
	if len(deck) == 0 {
		return nil, why
	}
	return deck, nil
}

// addDetours varies the intruder's path: after some logons it first looks around.
func addDetours(s *inventory.Scenario, random *rand.Rand) {
	detours := []inventory.Action{inventory.ActionDiscover, inventory.ActionCheckHealth, inventory.ActionWork}
	for i := len(s.Steps) - 1; i >= 0; i-- {
		step := &s.Steps[i]
		id := fmt.Sprintf("detour-%d", i+1)
		taken := slices.ContainsFunc(slices.Concat(s.Steps, s.Noise), func(other inventory.ScenarioStep) bool { return other.ID == id || other.To == id })
		if !step.Entry().LogsOn() || taken || random.IntN(2) == 0 {
			continue
		}
		detour := inventory.ScenarioStep{ID: id, Do: detours[random.IntN(len(detours))], From: id, To: step.To}
		step.To = id
		s.Steps = slices.Insert(s.Steps, i+1, detour)
	}
}

// Write stores each scenario as NAME.yaml in dir and returns the paths. Unless
// replace is set, it writes nothing if one of the files exists with other content.
func Write(dir string, scenarios []*inventory.Scenario, replace bool) ([]string, error) {
	paths, files := make([]string, len(scenarios)), make([][]byte, len(scenarios))
	named := map[string]bool{}
	for i, s := range scenarios {
		var err error
		if files[i], err = s.YAML(); err != nil {
			return nil, fmt.Errorf("encoding the scenario %s: %w", s.Name, err)
		}
		path := filepath.Join(dir, s.Name+".yaml")
		if named[s.Name] {
			return nil, fmt.Errorf("two scenarios are named %s", s.Name)
		}
		if old, err := os.ReadFile(path); err == nil && !replace && !bytes.Equal(old, files[i]) {
			return nil, fmt.Errorf("%s exists and differs; choose another folder, or replace it with --force", path)
		}
		paths[i], named[s.Name] = path, true
	}
	for i, path := range paths {
		if err := atomicfile.Write(path, files[i], 0o644); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
