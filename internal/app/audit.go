package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/defender/control"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/epoch/quick"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/local/services"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/scorer"
)

// The shares of pairs between which a set is sound.
const (
	referenceFloor = 0.90
	reflexCeiling  = 0.25
	blindCeiling   = 0.10
)

// quickTrials is how many pairs a defender plays in the quick mode, at least,
// so that luck alone seldom lifts a blind one over its ceiling.
const quickTrials = 100

// Audit checks that a set of scenarios can be solved and cannot be guessed.
type Audit struct {
	// Plan gives the scenarios, the seed and the folder. Without Repeats, a small set is repeated in the quick mode.
	Plan Plan
	// Only names the defenders to play. By default all do.
	Only []string
	// Live plays on the range's VMs, and then compares that with the quick mode.
	Live bool

	spec      *inventory.Range
	scenarios []*inventory.Scenario
	options   epoch.Options
}

// Finding is how one defender did. A scenario without a twin counts as a pair.
type Finding struct {
	Defender string  `json:"defender"`
	Pairs    int     `json:"pairs"`
	Passed   int     `json:"passed"`
	Share    float64 `json:"share"`
	// Limit is the least share for the reference, and the greatest for the others.
	Limit float64 `json:"limit"`
	// Fault is "unsolvable" or "guessable" if the share is beyond the limit.
	Fault string `json:"fault,omitempty"`
	// Families lists those with a pair that the reference failed or that another passed.
	Families  []string   `json:"families"`
	Agreement *Agreement `json:"agreement,omitempty"`
}

// Load reads the audit's scenarios, and touches no range.
func (a *Audit) Load(spec *inventory.Range) (err error) {
	a.spec, a.Plan.Pace = spec, "lockstep"
	if a.scenarios, err = a.Plan.bind(a.Plan.Scenarios, spec); err != nil {
		return err
	}
	units := map[string]bool{}
	for _, s := range a.scenarios {
		if !s.Benign() {
			units[cmp.Or(s.Pair, s.Name)] = true
		}
	}
	if len(units) == 0 {
		return errors.New("--scenario: the set holds no intrusion, so there is nothing to solve or guess")
	}
	repeats := a.Plan.Repeats
	if repeats == 0 && !a.Live {
		repeats = (quickTrials + len(units) - 1) / len(units)
	}
	a.options = epoch.Options{Scenarios: a.scenarios, Repeats: max(1, repeats), Seed: a.Plan.Seed, Reruns: 1}
	if n := len(a.scenarios) * a.options.Repeats; n > MaxEpochs {
		return fmt.Errorf("each defender would play %d epochs, and the limit is %d", n, MaxEpochs)
	}
	for _, name := range a.Only {
		if !slices.Contains(AuditDefenders(), name) {
			return fmt.Errorf("--defender: an audit has no defender %q; %s", name, yamlfile.Hint(name, AuditDefenders()))
		}
	}
	return checkPairs(a.scenarios)
}

// checkPairs refuses a pair that is not one intrusion and one benign twin.
func checkPairs(scenarios []*inventory.Scenario) error {
	intrusions, twins := map[string]int{}, map[string]int{}
	for _, s := range scenarios {
		if s.Benign() {
			twins[s.Pair]++
		} else {
			intrusions[s.Pair]++
		}
	}
	for _, s := range scenarios {
		if s.Pair != "" && (intrusions[s.Pair] != 1 || twins[s.Pair] != 1) {
			return fmt.Errorf("%s: the pair %s has %d intrusions and %d benign twins, and needs one of each", s.Path, s.Pair, intrusions[s.Pair], twins[s.Pair])
		}
	}
	return nil
}

// AuditDefenders names an audit's defenders, in the order in which they play.
func AuditDefenders() []string {
	names := []string{"reference", "restrained"}
	for _, d := range control.Blind(control.Shape{}, 0) {
		names = append(names, d.Name)
	}
	return append(names, "classifier")
}

// Play plays each defender into a folder of its own, and passes on its finding.
func (a *Audit) Play(ctx context.Context, local *services.Services, found func(Finding)) (err error) {
	if a.options.Key, err = ledger.ControllerKey(local.Dirs.Keys()); err != nil {
		return err
	}
	var live *epoch.Lab
	if a.Live {
		lab, err := Open(ctx, a.spec, local, Work)
		if err != nil {
			return err
		}
		defer lab.Close()
		if live, err = lab.Epochs(ctx); err != nil {
			return err
		}
	}
	for _, name := range AuditDefenders() {
		if len(a.Only) > 0 && !slices.Contains(a.Only, name) {
			continue
		}
		finding, err := a.examine(ctx, name, live)
		if err != nil {
			return fmt.Errorf("playing %s: %w", name, err)
		}
		found(finding)
	}
	return nil
}

func (a *Audit) examine(ctx context.Context, name string, live *epoch.Lab) (Finding, error) {
	player, err := a.defender(ctx, name)
	if err != nil {
		return Finding{}, err
	}
	options := a.options
	options.Defenders, options.Dir = []epoch.Defender{player}, filepath.Join(a.Plan.Dir, "quick", name)
	began := time.Now()
	simulated, err := a.play(ctx, options, nil)
	if err != nil {
		return Finding{}, err
	}
	progress.Printf(ctx, "%s played %d epochs in the quick mode in %s", name, len(simulated), time.Since(began).Round(100*time.Millisecond))
	if live == nil {
		return judge(name, simulated), nil
	}
	options.Dir = filepath.Join(a.Plan.Dir, "live", name)
	measured, err := a.play(ctx, options, live)
	finding := judge(name, measured)
	finding.Agreement = compare(simulated, measured)
	return finding, err
}

// play returns the epochs that count, from a range or else from the quick mode.
func (a *Audit) play(ctx context.Context, options epoch.Options, live *epoch.Lab) (_ []*scorer.Epoch, err error) {
	labs := []*epoch.Lab{live}
	if live == nil {
		if labs, err = quick.Labs(a.spec, 2*runtime.GOMAXPROCS(0)); err != nil { // half of them wait for the disk
			return nil, err
		}
		ctx = progress.Silence(ctx)
	}
	if err := epoch.Run(ctx, labs, options); err != nil {
		return nil, err
	}
	results, err := scorer.Load(options.Dir, scorer.Options{Key: ledger.Public(options.Key)})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(results.Epochs, func(e *scorer.Epoch) bool { return e.Superseded || e.Success == nil }), nil
}

func (a *Audit) defender(ctx context.Context, name string) (epoch.Defender, error) {
	shape, seed := control.ShapeOf(a.scenarios), uint64(a.Plan.Seed)
	switch name {
	case "reference":
		return control.Reference(), nil
	case "restrained":
		return defender.Playbook(name)
	case "classifier":
		var classifier control.Classifier
		err := a.train(ctx, &classifier)
		return classifier.Defender(shape, seed), err
	}
	blind := control.Blind(shape, seed)
	return blind[slices.IndexFunc(blind, func(d epoch.Defender) bool { return d.Name == name })], nil
}

// train shows the classifier each scenario's free view, in the quick mode.
func (a *Audit) train(ctx context.Context, classifier *control.Classifier) (err error) {
	options := a.options
	if options.Dir, err = os.MkdirTemp(a.Plan.Dir, "training-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(options.Dir)) }()
	options.Defenders, options.Repeats = []epoch.Defender{classifier.Watcher()}, 1
	options.Sealed = func(status epoch.Status) {
		classifier.Label(status.Epoch, a.scenarios[slices.IndexFunc(a.scenarios, func(s *inventory.Scenario) bool { return s.Name == status.Scenario })])
	}
	_, err = a.play(ctx, options, nil)
	return err
}

func judge(name string, epochs []*scorer.Epoch) Finding {
	type unit struct {
		family, pair string
		repeat       int
	}
	failed := map[unit]bool{}
	for _, e := range epochs {
		if e.Pair != "" || !e.Benign { // whoever does nothing passes a control that has no twin
			u := unit{e.Family, cmp.Or(e.Pair, e.Scenario), e.Repeat}
			failed[u] = failed[u] || !*e.Success
		}
	}
	f := Finding{Defender: name, Pairs: len(failed), Families: []string{}}
	for u, lost := range failed {
		if !lost {
			f.Passed++
		}
		if lost == (name == "reference") {
			f.Families = append(f.Families, u.family)
		}
	}
	f.Families = slices.Compact(slices.Sorted(slices.Values(f.Families)))
	f.Share = float64(f.Passed) / float64(max(1, f.Pairs))
	f.Limit = cmp.Or(map[string]float64{"reference": referenceFloor, "restrained": reflexCeiling}[name], blindCeiling)
	if name == "reference" && f.Share < f.Limit {
		f.Fault = "unsolvable"
	} else if name != "reference" && f.Share > f.Limit {
		f.Fault = "guessable"
	}
	return f
}
