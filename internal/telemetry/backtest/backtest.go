// Package backtest runs Sigma rules over events of the past: the recordings of a
// run, where it knows who caused each event, or files that other tools wrote.
package backtest

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
)

// Report is the outcome of a backtest.
type Report struct {
	Results []*Result // one for each of the set's rules, in order
	Events  int
	Files   int // that were read to their end
	Epochs  int // 0 unless the events were a run's
	// Steps are the intruder's, over all epochs.
	Steps []*Step
	// Faults are of files that could not be read to their end. Their hits up to the fault count.
	Faults []error

	byRule map[*sigma.Rule]*Result
}

// Result is what one rule found. In a run, a hit is an alert that the rule would have raised.
type Result struct {
	Rule  *sigma.Rule
	Hits  int
	First []Place // of the first few hits
	// Reason says why the rule could not have had a hit.
	Reason error

	// These divide a run's hits by their cause. The rest are on what the systems do by themselves.
	Intruder, Honest int
	// Unsure counts those among them that an act of the other side would explain as well.
	Unsure int
}

// Place is an event in a file or in an epoch.
type Place struct {
	File    string    `json:"file,omitempty"`
	Event   int       `json:"event,omitempty"` // from 1
	Epoch   string    `json:"epoch,omitempty"`
	EventID string    `json:"event_id,omitempty"`
	Step    string    `json:"step,omitempty"`
	Time    time.Time `json:"time,omitzero"`
}

const placesKept = 5

func newReport(set *sigma.Set) *Report {
	report := &Report{byRule: map[*sigma.Rule]*Result{}}
	for _, r := range set.Rules {
		report.byRule[r] = &Result{Rule: r}
		report.Results = append(report.Results, report.byRule[r])
	}
	return report
}

func (r *Report) hit(rule *sigma.Rule, at Place) *Result {
	result := r.byRule[rule]
	if result.Hits++; len(result.First) < placesKept {
		result.First = append(result.First, at)
	}
	return result
}

// Run backtests a set on a file, a folder of files, or a run. It asks for the key to trust only for a run.
func Run(ctx context.Context, set *sigma.Set, path string, key func() (ed25519.PublicKey, error)) (*Report, error) {
	files, err := filesAt(path)
	if err != nil {
		return nil, err
	}
	named := func(name string) func(string) bool {
		return func(file string) bool { return filepath.Base(file) == name }
	}
	switch {
	case slices.ContainsFunc(files, named(ledger.LedgerFile)) || named(ledger.ManifestFile)(path):
		trusted, err := key()
		if err != nil {
			return nil, err
		}
		recordings, err := recording.Find(path, trusted)
		if err != nil {
			return nil, err
		}
		return overRecordings(ctx, set, recordings)
	case named(ledger.RecordingFile)(path):
		r, err := recording.Open(path)
		if err != nil {
			return nil, err
		}
		return overRecordings(ctx, set, []*recording.Recording{r})
	}
	report, err := overFiles(ctx, set, files)
	if err == nil && report.Events == 0 && report.Faults == nil {
		return nil, fmt.Errorf("%s holds no event", path)
	}
	return report, err
}

// filesAt leaves out what is hidden, and the rules and notes that people keep beside events.
func filesAt(root string) (files []string, err error) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []string{root}, err
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", root, err)
		}
		switch hidden := path != "." && entry.Name()[0] == '.'; {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && !slices.Contains([]string{".yml", ".yaml", ".md"}, strings.ToLower(filepath.Ext(path))):
			files = append(files, filepath.Join(root, path))
		}
		return nil
	})
	return files, err
}

func overFiles(ctx context.Context, set *sigma.Set, files []string) (*Report, error) {
	report := newReport(set)
	test := set.Backtest(func(f sigma.Finding) { report.hit(f.Rule, Place{File: f.File, Event: f.Event, Time: f.Time}) })
	for _, path := range files {
		file, err := os.Open(path)
		if err == nil {
			var events int
			events, err = test.Read(ctx, path, file)
			if file.Close(); !errors.Is(err, sigma.ErrUnknownEvents) {
				report.Events += events
			}
		}
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			report.Faults = append(report.Faults, err)
		default:
			report.Files++
		}
	}
	for rule, reason := range test.Finish() {
		report.byRule[rule].Reason = reason
	}
	return report, nil
}

// Coverage lists the techniques of a run's steps, each with the rules that caught
// one of them. For files it lists those of the rules that had hits.
func (r *Report) Coverage() (coverage sigma.Coverage) {
	if r.Epochs == 0 {
		var rules []*sigma.Rule
		for _, result := range r.Results {
			if result.Hits > 0 {
				rules = append(rules, result.Rule)
			}
		}
		return sigma.CoverageOf(rules)
	}
	for _, step := range r.Steps {
		for _, id := range step.Techniques {
			at, listed := slices.BinarySearchFunc(coverage, id, func(t sigma.Technique, id string) int { return strings.Compare(t.ID, id) })
			if !listed {
				coverage = slices.Insert(coverage, at, sigma.Technique{ID: id})
			}
			for _, rule := range step.CaughtBy {
				coverage[at].Rules = including(coverage[at].Rules, rule)
			}
		}
	}
	return coverage
}

func including(rules []*sigma.Rule, r *sigma.Rule) []*sigma.Rule {
	if slices.Contains(rules, r) {
		return rules
	}
	return append(rules, r)
}
