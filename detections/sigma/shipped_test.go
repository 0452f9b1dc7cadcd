package sigma_test

import (
	"errors"
	"testing"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/detections/sigma/internal/layout"
)

func TestShippedRulesAreValidAndPassTheirTests(t *testing.T) {
	set := shippedRules(t)
	if err := set.Err(); err != nil {
		t.Fatal(err)
	}
	if len(set.Rules) < 25 {
		t.Errorf("%d rules ship, want at least 25", len(set.Rules))
	}
	var layouts []*sigma.Layout
	for _, name := range layout.Names() {
		layouts = append(layouts, loadLayout(t, name))
	}
	for _, r := range set.Rules {
		cases, failures := r.Test()
		if cases < 2 && !r.Silent || failures != nil {
			t.Errorf("%s: %d cases, failures %v", r.Path, cases, failures)
		}
		compiles := false
		for _, l := range layouts {
			_, err := l.Compile(r)
			if compiles = compiles || err == nil; l.Name() == "audit" && err != nil && !errors.Is(err, sigma.ErrNoLogSource) {
				t.Error(err)
			}
		}
		if !compiles {
			t.Errorf("%s compiles for no layout", r.Path)
		}
	}
}

func TestShippedRulesPassTheirTestsOnTheCluster(t *testing.T) {
	rules := shippedRules(t).Rules
	for _, name := range layout.Names() {
		l := loadLayout(t, name)
		results, err := cluster(t, l).Test(t.Context(), compiling(l, rules))
		if check(t, err); len(results) < 5 {
			t.Errorf("%s: only %d rules ran", name, len(results))
		}
		for _, failures := range results {
			if failures != nil {
				t.Errorf("%s: %v", name, failures)
			}
		}
	}
}

func shippedRules(t *testing.T) *sigma.Set {
	t.Helper()
	set, err := sigma.Load("shipped")
	if err != nil {
		t.Fatal(err)
	}
	return set
}
