package control

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/inventory"
)

// folds is how many models are fitted. Each judges the views that it was not fitted to.
const folds = 4

// Classifier learns from free views whom to contain, if anybody. Concurrent use is safe.
type Classifier struct {
	mu       sync.Mutex
	views    map[string]view // by epoch
	examples []example
}

// example is a choice among nobody, which comes first, and each candidate.
type example struct {
	name    string
	fold    int
	options [][]string // the features of each
	right   int
}

// Watcher returns a defender that only notes what it sees, for Label.
func (c *Classifier) Watcher() epoch.Defender {
	c.views = map[string]view{}
	return defender("watcher", func(s *seat) {
		v, _ := s.look()
		c.mu.Lock()
		c.views[s.briefing.Epoch] = v
		c.mu.Unlock()
		s.report(map[string]any{})
	})
}

// Label says which scenario the watcher saw in an epoch.
func (c *Classifier) Label(id string, s *inventory.Scenario) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v := c.views[id]
	right := 1 + slices.IndexFunc(v.candidates(), func(who suspect) bool {
		return who.user == s.Truth.User || slices.Contains(s.Truth.Reset, who.user)
	})
	if s.Benign() || right > 0 { // an intruder whom the view does not show teaches nothing
		c.examples = append(c.examples, example{s.Name, v.fold(), v.options(), right})
	}
}

// Defender fits the models. It acts as often as they expect an intruder, as
// always giving the likelier answer would fail one of any two twins.
func (c *Classifier) Defender(shape Shape, seed uint64) epoch.Defender {
	slices.SortFunc(c.examples, func(a, b example) int { return strings.Compare(a.name, b.name) })
	var models [folds]model
	for fold := range models {
		models[fold] = fit(slices.DeleteFunc(slices.Clone(c.examples), func(e example) bool { return e.fold == fold }), seed)
	}
	return blind("classifier", shape, seed, func(v view, random *rand.Rand) []suspect {
		chances := models[v.fold()].chances(v.options())
		if len(chances) == 1 || random.Float64() < chances[0] {
			return nil
		}
		return []suspect{v.candidates()[slices.Index(chances[1:], slices.Max(chances[1:]))]}
	})
}

// fold depends on the envelopes alone, which are the same on VMs and in the quick mode.
func (v view) fold() int { return int(hash(fmt.Sprint(v.envelopes)) >> 32 % folds) }

// candidates lists everybody whom a headline or an envelope names.
func (v view) candidates() []suspect {
	all := suspects(v.headlines)
	for _, e := range v.envelopes {
		for _, user := range []string{account(e.Sender), account(e.Recipient)} {
			if !slices.ContainsFunc(all, func(s suspect) bool { return s.user == user }) {
				all = append(all, suspect{user: user})
			}
		}
	}
	return all
}

// options returns the features of containing nobody, and then of containing each candidate.
func (v view) options() [][]string {
	nobody := []string{"nobody", fmt.Sprint("alerts ", len(v.headlines)), fmt.Sprint("late ", v.late), fmt.Sprint("emails ", len(v.envelopes))}
	for _, h := range v.headlines {
		nobody = append(nobody, "any "+h.Title, "any "+h.Title+h.Host, "any alert "+h.Trust)
	}
	for _, e := range v.envelopes {
		nobody = append(nobody, "any "+e.Subject, "any email "+e.Trust)
	}
	options := [][]string{slices.Compact(slices.Sorted(slices.Values(nobody)))}
	for rank, who := range v.candidates() {
		features := []string{"user " + who.user, "host " + who.host, fmt.Sprint("rank ", rank)}
		for i, h := range v.headlines {
			if h.User == who.user {
				features = append(features, "raised "+h.Title, "raised "+h.Severity, fmt.Sprint("raised late ", i >= len(v.headlines)-v.late))
			}
		}
		for place, e := range v.envelopes {
			for role, address := range map[string]string{"sent ": e.Sender, "got ": e.Recipient} {
				if account(address) == who.user {
					features = append(features, role, role+e.Trust, role+e.Subject, fmt.Sprint(role, place))
				}
			}
		}
		options = append(options, slices.Compact(slices.Sorted(slices.Values(features))))
	}
	return options
}

// model is a multinomial logistic regression, as a weight for each feature.
type model map[string]float64

func (m model) chances(options [][]string) []float64 {
	chances := make([]float64, len(options))
	for i, features := range options {
		for _, feature := range features {
			chances[i] += m[feature]
		}
	}
	top, total := slices.Max(chances), 0.0
	for i := range chances {
		chances[i] = math.Exp(chances[i] - top)
		total += chances[i]
	}
	for i := range chances {
		chances[i] /= total
	}
	return chances
}

// fit descends the gradient an example at a time, in ever smaller steps.
func fit(examples []example, seed uint64) model {
	const passes, rate = 30, 0.2
	m, random := model{}, rand.New(rand.NewPCG(seed, 0))
	for pass := range passes {
		for _, i := range random.Perm(len(examples)) {
			e := examples[i]
			for option, chance := range m.chances(e.options) {
				if option == e.right {
					chance--
				}
				for _, feature := range e.options[option] {
					m[feature] -= rate / float64(1+pass) * chance
				}
			}
		}
	}
	return m
}
