package detect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/telemetry/kibana"
	"labctl.invalid/labctl.git/inventory"
)

// Loaded is the outcome of loading rules.
type Loaded struct {
	Digest  string `json:"digest"` // the SHA-256 of the stored set
	Rules   int    `json:"rules"`  // how many are active
	Added   int    `json:"added"`
	Changed int    `json:"changed"`
	Removed int    `json:"removed"`
	// Skipped are the rules that are invalid, or cannot fire on the range's sources.
	Skipped []Skipped `json:"skipped"`
	// Warnings are the faults that left a rule usable, and the files that hold none.
	Warnings []string `json:"warnings"`
	Kibana   int      `json:"kibana"` // how many detection rules Kibana holds for the range
	// KibanaRefused are active rules that Kibana did not take.
	KibanaRefused []kibana.Refusal `json:"kibana_refused,omitempty"`
}

// Skipped is a rule that was not loaded.
type Skipped struct {
	Path   string `json:"path"`
	ID     string `json:"id"`
	Reason string `json:"reason"`
	// Foreign says that no source collects the rule's log source at all.
	Foreign bool `json:"foreign"`
	// Invalid says that the rule could run in no range.
	Invalid bool `json:"invalid"`
}

// LoadRules makes the rules at paths the range's active set: by default those
// that the range file names. Rules that cannot run are skipped. Any failure
// leaves the earlier set active. Loading the same rules again changes nothing.
func (s *Store) LoadRules(ctx context.Context, paths ...string) (Loaded, error) {
	if len(paths) == 0 {
		paths = s.rng.Rules
	}
	set, err := readRules(paths)
	if err != nil {
		return Loaded{}, err
	}
	entries, loaded, err := s.compile(set)
	if err != nil {
		return Loaded{}, err
	}
	if loaded.Kibana, loaded.KibanaRefused, err = s.loadKibana(ctx, entries); err == nil {
		err = s.storeRules(ctx, entries, &loaded)
	}
	if err != nil {
		return Loaded{}, errors.Join(fmt.Errorf("loading rules: %w", err), s.restoreKibana(ctx))
	}
	s.loaded.Store(&loaded.Digest)
	return loaded, nil
}

func readRules(paths []string) (*sigma.Set, error) {
	if len(paths) == 0 {
		paths = []string{inventory.Shipped}
	}
	set, err := sigma.Load(paths...)
	if err != nil {
		return nil, err
	}
	// Half a file of placeholders would change what rules mean.
	if i := slices.IndexFunc(set.Problems(), func(p sigma.Problem) bool { return !isTests(p.Path) }); i >= 0 {
		return nil, set.Problems()[i]
	}
	return set, nil
}

func isTests(path string) bool {
	return strings.HasSuffix(strings.TrimSuffix(path, filepath.Ext(path)), ".test")
}

// compile returns the generation that holds the set for the range's sources.
func (s *Store) compile(set *sigma.Set) ([]entry, Loaded, error) {
	layouts, err := sigma.LayoutsOf(s.rng)
	if err != nil {
		return nil, Loaded{}, err
	}
	var entries []entry
	loaded := Loaded{Skipped: []Skipped{}, Warnings: []string{}}
	loaded.warn(set.Warnings(), set.Problems())
	queries, refusals := layouts.CompileAll(set.Rules)
	taken := map[string]*sigma.Rule{}
	for i, rule := range set.Rules {
		switch first := taken[rule.Key()]; {
		case refusals[i] != nil:
			loaded.skip(rule, refusals[i])
		case first != nil:
			reason := fmt.Sprintf("%s: %s has the same id or name, and is loaded", placeOf(rule), placeOf(first))
			loaded.Skipped = append(loaded.Skipped, Skipped{Path: rule.Path, ID: rule.Key(), Reason: reason, Invalid: true})
		default:
			if loaded.warn(rule.Problems(), rule.Warnings()); rule.Kind != sigma.Filter {
				taken[rule.Key()], entries = rule, append(entries, entry{Position: len(entries), Rule: newStoredRule(set, rule, queries[i]), Place: placeOf(rule)})
			}
		}
	}
	if loaded.Rules = len(entries); loaded.Rules == 0 {
		return nil, Loaded{}, loaded.nothingLeft()
	}
	for _, file := range sources(set, taken) {
		entries = append(entries, entry{Position: len(entries), File: &storedFile{file.Path, file.Data}})
	}
	hash := sha256.New()
	for _, e := range entries {
		if e.Place = ""; e.File != nil { // Where a file lies is no part of the set.
			e.File = &storedFile{Data: e.File.Data}
		}
		json.NewEncoder(hash).Encode(e)
	}
	loaded.Digest = hex.EncodeToString(hash.Sum(nil))
	return entries, loaded, nil
}

// sources returns the files that the active rules can be rebuilt from: theirs,
// and those of filters and placeholders.
func sources(set *sigma.Set, active map[string]*sigma.Rule) []sigma.File {
	needed := map[string]bool{}
	for _, rule := range set.Rules {
		needed[rule.Path] = needed[rule.Path] || active[rule.Key()] == rule || rule.Kind == sigma.Filter || rule.Correlated
	}
	return slices.DeleteFunc(slices.Clone(set.Files), func(file sigma.File) bool {
		need, holdsRules := needed[file.Path]
		return holdsRules && !need || isTests(file.Path)
	})
}

func (l *Loaded) warn(lists ...[]sigma.Problem) {
	for _, problem := range slices.Concat(lists...) {
		l.Warnings = append(l.Warnings, problem.Error())
	}
}

// skip lists a rule that does not compile. A filter is listed only if it is invalid, since its rules are listed anyway.
func (l *Loaded) skip(rule *sigma.Rule, refusal error) {
	problem, _ := errors.AsType[sigma.Problem](refusal)
	if invalid := slices.Contains(rule.Problems(), problem); invalid || rule.Kind != sigma.Filter {
		l.Skipped = append(l.Skipped, Skipped{rule.Path, rule.Key(), refusal.Error(), errors.Is(refusal, sigma.ErrNoLogSource), invalid})
	}
}

func (l *Loaded) nothingLeft() error {
	err := fmt.Errorf("none of the %d rules can fire in this range: see labctl rules validate --layout range", len(l.Skipped))
	if len(l.Skipped) > 0 {
		err = fmt.Errorf("%w; the first reason is %s", err, l.Skipped[0].Reason)
	}
	return err
}

// newStoredRule returns a rule of the set with a query for each layout that can run it.
func newStoredRule(set *sigma.Set, rule *sigma.Rule, queries []sigma.Query) *storedRule {
	stored := &storedRule{
		ID: rule.Key(), Title: rule.Title, Level: cmp.Or(rule.Level, "medium"), Description: strings.TrimSpace(rule.Description),
		Author: rule.Author, License: rule.License, References: rule.References, Tags: rule.Tags,
		Silent: rule.Silent, Correlated: rule.Correlated,
	}
	if rule.Kind == sigma.Correlation {
		file := set.Files[slices.IndexFunc(set.Files, func(f sigma.File) bool { return f.Path == rule.Path })]
		stored.Revision = digest("", string(file.Data))
		return stored
	}
	for _, query := range queries {
		stored.Queries = append(stored.Queries, storedQuery{query.Layout, query.Index, query.Clause})
	}
	return stored
}

// storeRules activates the entries unless they are active, and counts the differences.
func (s *Store) storeRules(ctx context.Context, entries []entry, loaded *Loaded) error {
	current, err := s.readManifest(ctx)
	if err != nil {
		return err
	}
	var before []entry
	if current.SeqNo != nil {
		before, err = s.readEntries(ctx, current.Manifest)
		if err == nil && current.Manifest.Digest == loaded.Digest {
			return nil
		} else if err != nil && !errors.Is(err, errIncomplete) {
			return err
		}
	}
	old := fingerprints(before)
	for id, sum := range fingerprints(entries) {
		if was, ok := old[id]; !ok {
			loaded.Added++
		} else if was != sum {
			loaded.Changed++
		}
		delete(old, id)
	}
	loaded.Removed = len(old)
	return s.activate(ctx, current, loaded.Digest, entries)
}

func fingerprints(entries []entry) map[string][sha256.Size]byte {
	sums := map[string][sha256.Size]byte{}
	for _, e := range entries {
		if e.Rule != nil {
			data, _ := json.Marshal(e.Rule)
			sums[e.Rule.ID] = sha256.Sum256(data)
		}
	}
	return sums
}
