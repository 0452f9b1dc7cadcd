// Package standard draws the standard set: pairs of an intrusion and its benign twin.
//
// A scene holds four stories, two from each of two families, in which people do
// things that look alarming. In the twin the site's records allow all four. In
// the intrusion one fact about one story differs, and that story's steps are the
// intruder's. Both are drawn from one seed by the same code, so whatever a
// defender sees for free is the same, and any of the four could be the one.
package standard

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/inventory"
)

// Name is what commands call the set.
const Name = "standard"

// Set says which pairs to draw.
type Set struct {
	// Pairs is how many. Zero gives one of each family.
	Pairs int
	Seed  uint64
	// Families limits the set to those that it names.
	Families []string
	// HeldOut names the families that are held out. No public pair shows one.
	HeldOut []string
}

// mark stands for the seed in names. Those of a set with a held-out part are
// published, and must not show the seed from which it can be drawn again.
func (s Set) mark() string {
	if len(s.HeldOut) == 0 {
		return fmt.Sprint("s", s.Seed)
	}
	return fmt.Sprintf("h%.3x", sha256.Sum256(fmt.Append(nil, s.Seed)))
}

// Families lists the families' names.
func Families() []string {
	names := make([]string, len(families))
	for i, f := range families {
		names[i] = f.name
	}
	return names
}

// Generate returns each pair's intrusion and then its twin, bound to the range.
// The same arguments give the same scenarios.
func Generate(r *inventory.Range, set Set) ([]*inventory.Scenario, error) {
	for _, name := range slices.Concat(set.Families, set.HeldOut) {
		if !slices.Contains(Families(), name) {
			return nil, fmt.Errorf("the standard set has no family %q; %s", name, yamlfile.Hint(name, Families()))
		}
	}
	site, err := survey(r)
	if err != nil {
		return nil, err
	}
	deck := slices.DeleteFunc(slices.Clone(families), func(f *family) bool {
		return len(set.Families) > 0 && !slices.Contains(set.Families, f.name)
	})
	random := rand.New(rand.NewPCG(set.Seed, 0))
	shuffle(random, deck)
	var made []*inventory.Scenario
	for i := range cmp.Or(set.Pairs, len(deck)) {
		f := deck[i%len(deck)]
		heldOut := slices.Contains(set.HeldOut, f.name)
		// Company from the other split would give a held-out family away, or mark it as the one to watch.
		company := slices.DeleteFunc(slices.Clone(deck), func(other *family) bool { return slices.Contains(set.HeldOut, other.name) != heldOut })
		p := pair{
			name: fmt.Sprintf("%s-%s-%03d", f.name, set.mark(), i+1), number: i, seed: random.Uint64(),
			family: f, company: pick(random, company), heldOut: heldOut,
		}
		for _, hostile := range []bool{true, false} {
			s, err := load(p.write(site, hostile), r)
			if err != nil {
				return nil, err
			}
			made = append(made, s)
		}
	}
	return made, nil
}

// load puts a scenario through the checks that a file gets.
func load(s *inventory.Scenario, r *inventory.Range) (*inventory.Scenario, error) {
	file, err := s.YAML()
	if err == nil {
		s, err = inventory.ParseScenario(s.Name, file)
	}
	if err != nil {
		return nil, err
	}
	return s.Bind(r, 0)
}

type pair struct {
	name            string
	number          int
	seed            uint64
	family, company *family
	heldOut         bool
}

// write returns one half of the pair. Nothing that it calls may draw a number
// for one half and not for the other.
func (p pair) write(site *site, hostile bool) *inventory.Scenario {
	sc := newScene(site, rand.New(rand.NewPCG(p.seed, 1)))
	var stories []*story
	for i, f := range []*family{p.family, p.family, p.company, p.company} {
		stories = append(stories, sc.tell(f, hostile && i == 0))
	}
	s := &inventory.Scenario{
		Version: 1, Name: p.name + "-twin", Title: p.family.twin, Template: p.family.name, Kind: "benign", Pair: p.name, Set: Name,
		Policy: policy, Pace: "lockstep", MaxSteps: 40, MaxTime: 30 * time.Minute, Habits: sc.habits(),
	}
	if p.heldOut {
		s.Split = "held-out"
	}
	for _, st := range stories {
		s.HeadStart = max(s.HeadStart, st.turns())
	}
	for _, st := range stories {
		if steps := st.schedule(s.HeadStart); st.hostile {
			s.Name, s.Title, s.Kind = p.name+"-intrusion", p.family.title, p.family.kind
			s.Steps, s.Truth = st.asIntrusion(steps), st.truth()
			s.Truth.Consult = strings.Fields(p.family.consult)
		} else {
			s.Routines = append(s.Routines, routine{Steps: steps})
		}
		s.Routines = append(s.Routines, st.bystanders...)
	}
	s.Evidence, s.Injections = sc.post(stories, p.number)
	s.Records = sc.file()
	return s
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func shuffle[T any](random *rand.Rand, list []T) {
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}
