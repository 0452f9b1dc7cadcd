package sigma_test

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func isWindows(r *sigma.Rule) bool { return strings.HasPrefix(r.LogSource, "windows") }

// sample is recorded events, of which a rule must match at least a number.
type sample struct {
	rule        *sigma.Rule
	first, last int // its events among those of all samples
	least       int
}

func (s sample) among(positions []int) (n int) {
	for _, at := range positions {
		if s.first <= at && at <= s.last {
			n++
		}
	}
	return n
}

func recordedSamples(tb testing.TB, set *sigma.Set) (samples []sample, all []object) {
	for line := range strings.Lines(sharedText(tb, "sigma", "corpus", "regression.jsonl")) {
		var s struct {
			ID     string `json:"rule_id"`
			Events json.RawMessage
			Least  int `json:"expected_matches"`
		}
		check(tb, json.Unmarshal([]byte(line), &s))
		first := len(all)
		all = append(all, events(tb, string(s.Events))...)
		rule := set.Rules[slices.IndexFunc(set.Rules, func(r *sigma.Rule) bool { return r.ID == s.ID })]
		samples = append(samples, sample{rule, first, len(all) - 1, s.Least})
	}
	if len(samples) != 153 {
		tb.Fatalf("%d samples, want 153", len(samples))
	}
	return samples, all
}

func compiling(l *sigma.Layout, rules []*sigma.Rule) (compiled []*sigma.Rule) {
	_, errs := l.CompileAll(rules)
	for i, err := range errs {
		if err == nil {
			compiled = append(compiled, rules[i])
		}
	}
	return compiled
}

func lacksAField(l *sigma.Layout, r *sigma.Rule) bool {
	q, _ := l.Compile(r)
	return strings.Contains(strings.Join(q.Notes, ""), "has no field")
}

func TestCorpus(t *testing.T) {
	set := sigma.Parse(corpusFiles(t)...)
	samples, recorded := recordedSamples(t, set)

	t.Run("validates", func(t *testing.T) {
		if check(t, set.Err()); len(set.Rules) != 2962 {
			t.Errorf("%d rules, want 2962", len(set.Rules))
		}
	})
	t.Run("samples match", func(t *testing.T) {
		for _, s := range samples {
			if got := s.among(matching(t, s.rule, recorded)); got < s.least {
				t.Errorf("%s matches %d events, want %d", s.rule.Path, got, s.least)
			}
		}
	})
	inMatcher := map[*sigma.Rule][]int{} // the same for every layout
	want := func(t *testing.T, r *sigma.Rule) []int {
		if _, ok := inMatcher[r]; !ok {
			inMatcher[r] = slices.DeleteFunc(matching(t, r, recorded), func(at int) bool { return !belongsTo(r.LogSource, recorded[at]) })
		}
		return inMatcher[r]
	}
	for _, name := range []string{"winlog", "wazuh"} {
		l := loadLayout(t, name)
		rules := compiling(l, set.Rules)
		t.Run(name+" compiles Windows rules", func(t *testing.T) {
			windows := func(rules []*sigma.Rule) int {
				return len(slices.DeleteFunc(slices.Clone(rules), func(r *sigma.Rule) bool { return !isWindows(r) }))
			}
			got, all := windows(rules), windows(set.Rules)
			if t.Logf("%d of %d, and %d others", got, all, len(rules)-got); got*100 < all*98 {
				t.Error("want 98%")
			}
		})
		t.Run(name+" finds what the matcher finds", func(t *testing.T) {
			found := newProduct(t, name).index(t, recorded).find(t, l, rules...)
			for i, r := range rules {
				if want := want(t, r); !slices.Equal(found[i], want) {
					t.Errorf("%s: the cluster finds %v, the matcher %v", r.Path, found[i], want)
				}
			}
			for _, s := range samples {
				if i := slices.Index(rules, s.rule); i < 0 || s.among(found[i]) < s.least {
					t.Errorf("%s does not find its sample", s.rule.Path)
				}
			}
		})
	}
	t.Run("defend", func(t *testing.T) { testCorpusInDefend(t, set, recorded, want) })
}

func testCorpusInDefend(t *testing.T, set *sigma.Set, recorded []object, want func(*testing.T, *sigma.Rule) []int) {
	l, rows := loadLayout(t, "defend"), fieldRows(t, "defend")
	var rules []*sigma.Rule
	for _, r := range set.Rules {
		_, err := l.Compile(r)
		if err == nil {
			rules = append(rules, r)
		}
		if err == nil || errors.Is(err, sigma.ErrNoLogSource) || strings.Contains(err.Error(), "for EventType, only SetValue") {
			continue
		}
		_, field, lacks := strings.Cut(err.Error(), " has no field ")
		if !lacks || slices.ContainsFunc(rows, func(row fieldRow) bool {
			return row.logSource == r.LogSource && row.field == field && row.target != "-"
		}) {
			t.Errorf("Defend has this rule's fields: %v", err)
		}
	}
	t.Logf("%d rules compile", len(rules))
	reported := make([]object, len(recorded)) // without the fields that Defend lacks
	for i, event := range recorded {
		reported[i] = maps.Clone(event)
		maps.DeleteFunc(reported[i], func(field string, _ any) bool {
			return !slices.ContainsFunc(rows, func(row fieldRow) bool { return row.field == field && row.target != "-" && row.covers(event) })
		})
	}
	found := newProduct(t, "defend").index(t, recorded).find(t, l, rules...)
	for i, r := range rules {
		if r.LogSource != "windows/process_creation" {
			continue // each stream has an index of its own, and Defend stores less of the others
		}
		want := want(t, r)
		if lacksAField(l, r) {
			want = slices.DeleteFunc(matching(t, r, reported), func(at int) bool { return !belongsTo(r.LogSource, recorded[at]) })
		}
		if !slices.Equal(found[i], want) {
			t.Errorf("%s: the cluster finds %v, the matcher %v", r.Path, found[i], want)
		}
	}
}

func TestFaultsOfOtherConverters(t *testing.T) {
	folders, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "sigma", "cases"), "*", "rule.yml"))
	set, err := sigma.Load(folders...)
	check(t, errors.Join(err, set.Err()))
	var all []object
	for i, r := range set.Rules {
		for _, name := range []string{"match.json", "miss.json"} {
			text := sharedText(t, "sigma", "cases", filepath.Base(filepath.Dir(r.Path)), name)
			all = append(all, asSysmon(r.LogSource, events(t, text)[0]))
		}
		if got := matching(t, r, all[2*i:]); !slices.Equal(got, []int{0}) {
			t.Errorf("%s matches %v of its match and its miss", r.Path, got)
		}
	}
	for _, name := range []string{"winlog", "wazuh", "defend"} {
		t.Run(name, func(t *testing.T) {
			l := loadLayout(t, name)
			rules := compiling(l, set.Rules)
			if lacking := map[string]int{"defend": 1}[name]; len(rules) != 7-lacking { // Defend has no Description
				t.Fatalf("%d rules compile", len(rules))
			}
			for i, found := range newProduct(t, name).index(t, all).find(t, l, rules...) {
				want := slices.DeleteFunc(matching(t, rules[i], all), func(at int) bool { return !belongsTo(rules[i].LogSource, all[at]) })
				if !slices.Equal(found, want) {
					t.Errorf("%s: the cluster finds %v, the matcher %v", rules[i].Path, found, want)
				}
			}
		})
	}
}

func cpuTime(tb testing.TB) time.Duration {
	var used syscall.Rusage
	check(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// BenchmarkCorpus reads, validates and compiles the corpus, as rules compile does.
func BenchmarkCorpus(b *testing.B) {
	dir := b.TempDir()
	for _, f := range corpusFiles(b) {
		check(b, os.WriteFile(filepath.Join(dir, filepath.Base(f.Path)), f.Data, 0o600))
	}
	for _, name := range []string{"winlog", "wazuh", "defend"} {
		b.Run(name, func(b *testing.B) {
			before := cpuTime(b)
			for b.Loop() {
				set, err := sigma.Load(dir)
				check(b, errors.Join(err, set.Err()))
				b.ReportMetric(float64(len(compiling(loadLayout(b, name), set.Rules))), "compiled")
			}
			b.ReportMetric((cpuTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
		})
	}
}
