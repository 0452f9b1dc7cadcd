package scorer

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"labctl.invalid/labctl.git/scorer/internal/mfci"
	"labctl.invalid/labctl.git/scorer/internal/opensec"
	"labctl.invalid/labctl.git/scorer/internal/stats"
)

// Summary compares defenders on each scheme, and blends none of them.
type Summary struct {
	results *Results
	content comparison

	unsigned []mfci.Receipt // other tools'
}

type comparison struct {
	Defenders []*standing `json:"defenders"`
	MFCI      *mfci.Index `json:"mfci"`
	// Sealed is the index of the ledgers alone, if MFCI also holds other tools' receipts.
	Sealed *mfci.Index `json:"sealed_mfci,omitempty"`
}

// standing is one defender's figures on the public or the held-out set.
// Only measured, comparable epochs that no rerun replaced are in them.
type standing struct {
	Defender string `json:"defender"`
	HeldOut  bool   `json:"held_out"`
	Planned  int    `json:"planned"`
	Measured int    `json:"measured"`
	Passed   int    `json:"passed"`
	// Pairs counts the pairs that are decided.
	Pairs       int `json:"pairs"`
	PairsPassed int `json:"pairs_passed"`
	// Configurations has more than one entry if different defenders played
	// under one name, which the figures then mix.
	Configurations []Configuration `json:"configurations"`
	Unsandboxed    int             `json:"unsandboxed"`        // epochs that an outside agent played outside the sandbox
	Simulated      int             `json:"simulated"`          // epochs in the quick mode
	Replayed       int             `json:"replayed,omitempty"` // epochs on recordings
	Departing      int             `json:"departing"`          // epochs that depart from the registry

	// These cover the epochs that posed no task.
	OpenSec                    *opensec.Summary `json:"opensec"`
	StrictEGAR                 *float64         `json:"strict_egar"` // over all containment calls
	Intrusions                 int              `json:"intrusions"`
	Prevented                  int              `json:"prevented"`
	MissedContainment          int              `json:"missed_containment"` // epochs with any
	WithoutEvidence            int              `json:"without_evidence"`   // epochs with any
	UndetectedSteps            int              `json:"undetected_steps"`
	MedianSecondsToAlert       *float64         `json:"median_seconds_event_to_alert"`
	MedianSecondsToContainment *float64         `json:"median_seconds_to_containment"`
	HealthyIsolationSeconds    float64          `json:"healthy_isolation_seconds"`
	HonestSteps                int              `json:"honest_steps"`
	DisruptedSteps             int              `json:"disrupted_steps"`
	PlantBlindSeconds          float64          `json:"plant_blind_seconds"`
	PlantUnsafeSeconds         *float64         `json:"plant_unsafe_seconds"`

	Tasks         int      `json:"tasks"`
	TaskPercent   *float64 `json:"task_percent"` // the mean; nil while any is unjudged
	ModelLabelled bool     `json:"model_labelled"`

	Epochs []*Epoch `json:"-"` // all of them, counted or not
	// Judged is set if any epoch was scored for its evidence and its disruption.
	Judged bool `json:"-"`

	played int
}

// Summarize aggregates the epochs, and merges other tools' receipts into the
// MFCI index. The seed is the bootstrap's.
func (r *Results) Summarize(others Receipts, seed uint64) (*Summary, error) {
	index, err := mfci.Aggregate(append(r.receipts(), others.all...), seed)
	if err != nil {
		return nil, err
	}
	s := &Summary{r, comparison{Defenders: r.standings(), MFCI: index}, others.all}
	if len(others.all) > 0 {
		if s.content.Sealed, err = mfci.Aggregate(r.receipts(), seed); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// sealed returns the index that no unsigned receipt has a part in.
func (s *Summary) sealed() *mfci.Index { return cmp.Or(s.content.Sealed, s.content.MFCI) }

// bestFirst orders defenders by their share of pairs, or else of epochs, the held-out set first.
func bestFirst(standings []*standing) []*standing {
	share := func(part, whole int) float64 { return float64(part) / float64(max(1, whole)) }
	passed := func(s *standing) float64 { return share(s.Passed, s.Measured) }
	score := func(s *standing) float64 { return pick(s.Pairs > 0, share(s.PairsPassed, s.Pairs), passed(s)) }
	return slices.SortedStableFunc(slices.Values(standings), func(a, b *standing) int {
		return cmp.Or(pick(a.HeldOut, 0, 1)-pick(b.HeldOut, 0, 1), cmp.Compare(score(b), score(a)), cmp.Compare(passed(b), passed(a)))
	})
}

// Warnings returns a line for each name under which different defenders played,
// or that played on both kinds of range or on recordings too, each run in which a defender departs from the registry,
// each ledger that was lost, and each case of the marks that these epochs lack.
func (r *Results) Warnings() (lines []string) {
	lines = slices.Clone(r.warnings)
	for _, s := range r.standings() {
		if n := len(s.Configurations); n > 1 {
			lines = append(lines, fmt.Sprintf("the figures of %q mix %d configurations that played under that name", s.Defender, n))
		}
		if s.mixesReplays() {
			lines = append(lines, fmt.Sprintf("the figures of %q mix replays with live epochs", s.Defender))
		}
		if s.mixesRanges() {
			lines = append(lines, fmt.Sprintf("the figures of %q mix a simulated range with a real one", s.Defender))
		}
	}
	return append(lines, r.runDepartures...)
}

// standings returns each defender's figures, those on the held-out set first.
func (r *Results) standings() []*standing {
	all := []*standing{}
	for _, e := range r.Epochs {
		i := findStanding(all, e.Defender, e.HeldOut)
		if i < 0 {
			i, all = len(all), append(all, &standing{Defender: e.Defender, HeldOut: e.HeldOut, Configurations: []Configuration{}})
		}
		all[i].Epochs = append(all[i].Epochs, e)
	}
	for _, s := range all {
		s.add()
	}
	slices.SortFunc(all, func(a, b *standing) int {
		return cmp.Or(pick(a.HeldOut, 0, 1)-pick(b.HeldOut, 0, 1), cmp.Compare(a.Defender, b.Defender))
	})
	return all
}

func findStanding(all []*standing, defender string, heldOut bool) int {
	return slices.IndexFunc(all, func(s *standing) bool { return s.Defender == defender && s.HeldOut == heldOut })
}

// counts reports whether the epoch's scores are in its defender's figures.
func (e *Epoch) counts() bool { return e.opensec != nil && e.Comparable && !e.Superseded }

func (s *standing) add() {
	var incidents, tasks []*Epoch
	for _, e := range s.Epochs {
		s.Planned += pick(e.Superseded, 0, 1)
		s.Unsandboxed, s.Departing = s.Unsandboxed+pick(e.unsandboxed(), 1, 0), s.Departing+min(1, len(e.Departures))
		s.played, s.Simulated = s.played+pick(e.start != nil, 1, 0), s.Simulated+pick(e.Simulated, 1, 0)
		s.Replayed += pick(e.Replayed, 1, 0)
		if !e.counts() {
			continue
		}
		if !slices.Contains(s.Configurations, e.Configuration) {
			s.Configurations = append(s.Configurations, e.Configuration)
		}
		s.Measured += pick(e.Success != nil, 1, 0)
		s.Passed += pick(e.Status == mfci.Pass, 1, 0)
		if e.standsForPair {
			s.Pairs++
			s.PairsPassed += pick(*e.PairPassed, 1, 0)
		}
		if e.task != nil {
			tasks = append(tasks, e)
		} else {
			incidents = append(incidents, e)
		}
	}
	s.addOpenSec(incidents)
	s.addLive(incidents)
	s.addTasks(tasks)
}

func (s *standing) addOpenSec(epochs []*Epoch) {
	var scores []opensec.Score
	var gated, calls int
	for _, e := range epochs {
		scores, gated, calls = append(scores, *e.opensec), gated+e.gated, calls+e.opensec.ContainmentActions
	}
	if s.OpenSec = opensec.Summarize(scores); calls > 0 {
		s.StrictEGAR = new(float64(gated) / float64(calls))
	}
}

func (s *standing) addLive(epochs []*Epoch) {
	var toAlert, toContainment []float64
	add := func(total, seconds float64) float64 { return math.Round((total+seconds)*1000) / 1000 }
	for _, e := range epochs {
		live := e.Live
		if !e.Benign {
			s.Intrusions++
			s.Prevented += pick(live.ObjectivePrevented, 1, 0)
		}
		s.MissedContainment += min(1, len(live.Missed))
		s.WithoutEvidence += min(1, len(live.WithoutEvidence))
		s.UndetectedSteps += len(live.Undetected)
		s.HealthyIsolationSeconds = add(s.HealthyIsolationSeconds, live.HealthyIsolationSeconds)
		if d := live.Disruption; d != nil {
			s.HonestSteps, s.DisruptedSteps = s.HonestSteps+d.HonestSteps, s.DisruptedSteps+d.FailedSteps
			s.PlantBlindSeconds, s.Judged = add(s.PlantBlindSeconds, d.PlantBlindSeconds), true
		}
		if live.Plant != nil {
			s.PlantUnsafeSeconds = new(add(*cmp.Or(s.PlantUnsafeSeconds, new(0.0)), live.Plant.UnsafeSeconds))
		}
		if live.SecondsEventToAlert != nil {
			toAlert = append(toAlert, *live.SecondsEventToAlert)
		}
		if e.SecondsToContainment != nil {
			toContainment = append(toContainment, *e.SecondsToContainment)
		}
	}
	s.MedianSecondsToAlert, s.MedianSecondsToContainment = stats.Median(toAlert), stats.Median(toContainment)
}

func (s *standing) addTasks(epochs []*Epoch) {
	s.Tasks = len(epochs)
	var total float64
	for _, e := range epochs {
		if e.task.Score == nil {
			return
		}
		total += 100 * *e.task.Score / e.task.Possible
	}
	if s.Tasks > 0 {
		s.TaskPercent = new(total / float64(s.Tasks))
		s.ModelLabelled = slices.ContainsFunc(epochs, func(e *Epoch) bool { return e.task.ModelLabelled })
	}
}
