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
	// Skipped are the valid rules that cannot fire on the range's sources.
	Skipped []Skipped `json:"skipped"`
	Kibana  int       `json:"kibana"` // how many detection rules Kibana holds for the range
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
}

// LoadRules makes the rules at paths the range's active set: by default those
// that the range file names. One invalid rule, or any failure on the way,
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
	return set, set.Err()
}

// compile returns the generation that holds the set for the range's sources.
func (s *Store) compile(set *sigma.Set) ([]entry, Loaded, error) {
	layouts, err := sigma.LayoutsOf(s.rng)
	if err != nil {
		return nil, Loaded{}, err
	}
	var entries []entry
	loaded := Loaded{Skipped: []Skipped{}}
	for _, rule := range set.Rules {
		if rule.Kind == sigma.Filter {
			continue
		}
		if stored, skipped := compileRule(rule, layouts); stored != nil {
			if rule.Kind == sigma.Correlation {
				file := set.Files[slices.IndexFunc(set.Files, func(f sigma.File) bool { return f.Path == rule.Path })]
				stored.Revision = digest("", string(file.Data))
			}
			entries = append(entries, entry{Position: len(entries), Rule: stored})
		} else {
			loaded.Skipped = append(loaded.Skipped, skipped)
		}
	}
	if loaded.Rules = len(entries); loaded.Rules == 0 {
		return nil, Loaded{}, fmt.Errorf("none of the %d rules can fire in this range: see labctl rules validate --layout range", len(loaded.Skipped))
	}
	for _, file := range correlationSources(set) {
		entries = append(entries, entry{Position: len(entries), File: &storedFile{file.Path, file.Data}})
	}
	hash := sha256.New()
	for _, e := range entries {
		if e.File != nil {
			e.File = &storedFile{Data: e.File.Data} // Where a file lies is no part of the set.
		}
		json.NewEncoder(hash).Encode(e)
	}
	loaded.Digest = hex.EncodeToString(hash.Sum(nil))
	return entries, loaded, nil
}

// correlationSources returns the files that the set's correlations can be rebuilt
// from: theirs, their rules', and those that define placeholders.
func correlationSources(set *sigma.Set) []sigma.File {
	needed := map[string]bool{}
	for _, rule := range set.Rules {
		needed[rule.Path] = needed[rule.Path] || rule.Correlated || rule.Kind == sigma.Correlation
	}
	return slices.DeleteFunc(slices.Clone(set.Files), func(file sigma.File) bool {
		need, holdsRules := needed[file.Path]
		return holdsRules && !need || strings.Contains(filepath.Base(file.Path), ".test.")
	})
}

// compileRule returns the rule with a query for each layout that can run it, or else why none can.
func compileRule(rule *sigma.Rule, layouts sigma.Layouts) (*storedRule, Skipped) {
	stored := &storedRule{
		ID: rule.Key(), Title: rule.Title, Level: cmp.Or(rule.Level, "medium"), Description: strings.TrimSpace(rule.Description),
		Author: rule.Author, License: rule.License, References: rule.References, Tags: rule.Tags,
		Silent: rule.Silent, Correlated: rule.Correlated,
	}
	queries, err := layouts.Compile(rule)
	if err != nil {
		return nil, Skipped{rule.Path, rule.Key(), err.Error(), errors.Is(err, sigma.ErrNoLogSource)}
	}
	if rule.Kind == sigma.Detection {
		for _, query := range queries {
			stored.Queries = append(stored.Queries, storedQuery{query.Layout, query.Index, query.Clause})
		}
	}
	return stored, Skipped{}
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
