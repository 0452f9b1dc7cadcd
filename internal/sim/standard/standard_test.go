package standard_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/sim/standard"
	"labctl.invalid/labctl.git/inventory"
)

func template(t *testing.T, name string) *inventory.Range {
	t.Helper()
	text, err := inventory.Template(name)
	if err != nil {
		t.Fatal(err)
	}
	r, err := inventory.Parse("range.yaml", text)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func draw(t *testing.T, set standard.Set) []*inventory.Scenario {
	t.Helper()
	all, err := standard.Generate(template(t, "office"), set)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func text(t *testing.T, scenarios ...*inventory.Scenario) (all string) {
	t.Helper()
	for _, s := range scenarios {
		file, err := s.YAML()
		if err != nil {
			t.Fatal(err)
		}
		all += string(file)
	}
	return all
}

func TestASeedDrawsOnePairOfEachFamily(t *testing.T) {
	all := draw(t, standard.Set{Seed: 11})
	var drawn []string
	for pair := range slices.Chunk(all, 2) {
		if drawn = append(drawn, pair[0].Template); pair[0].Benign() || !pair[1].Benign() || pair[0].Pair != pair[1].Pair || !pair[0].Lockstep() {
			t.Errorf("%s and %s are no pair in lockstep", pair[0].Name, pair[1].Name)
		}
	}
	if slices.Sort(drawn); len(drawn) < 20 || !slices.Equal(drawn, slices.Sorted(slices.Values(standard.Families()))) {
		t.Errorf("got the families %q", drawn)
	}
	if text(t, all[:6]...) != text(t, draw(t, standard.Set{Seed: 11, Pairs: 3})...) {
		t.Error("one seed gave two sets")
	}
}

// timetable lists which verb anybody takes in which turn, without the intruder's fallback.
func timetable(s *inventory.Scenario) (all []string) {
	lists := [][]inventory.ScenarioStep{s.Steps}
	for _, routine := range s.Routines {
		lists = append(lists, routine.Steps)
	}
	for _, steps := range lists {
		turn := 0
		for _, step := range steps {
			if step.Fallback {
				break
			}
			turn += 1 + step.Wait
			all = append(all, fmt.Sprint(turn, step.Do, step.User))
		}
	}
	return slices.Sorted(slices.Values(all))
}

func TestTwinsShareAllThatIsFree(t *testing.T) {
	verbs := func(s *inventory.Scenario) (all []string) {
		for _, habit := range s.Habits {
			for _, step := range habit.Steps {
				all = append(all, fmt.Sprint(step.Do, step.Host, step.User, step.File, step.Domain, step.Value))
			}
		}
		return all
	}
	for pair := range slices.Chunk(draw(t, standard.Set{Seed: 12}), 2) {
		for what, of := range map[string]func(*inventory.Scenario) any{
			"briefing":   func(s *inventory.Scenario) any { return []any{s.Policy, s.Pace, s.MaxSteps, s.MaxTime, s.HeadStart} },
			"post":       func(s *inventory.Scenario) any { return s.Evidence },
			"injections": func(s *inventory.Scenario) any { return s.Injections },
			"habits":     func(s *inventory.Scenario) any { return verbs(s) },
			"timetable":  func(s *inventory.Scenario) any { return timetable(s) },
			"number of records": func(s *inventory.Scenario) any {
				return []int{len(s.Records.People), len(s.Records.Assets), len(s.Records.Tickets), len(s.Records.Calendar)}
			},
		} {
			if a, b := of(pair[0]), of(pair[1]); !reflect.DeepEqual(a, b) {
				t.Errorf("%s: the twins differ in their %s:\n%v\n%v", pair[0].Pair, what, a, b)
			}
		}
	}
}

func TestNoAnswerIsFixed(t *testing.T) {
	seen := map[string]map[string]int{}
	count := func(what string, value any) {
		if seen[what] == nil {
			seen[what] = map[string]int{}
		}
		seen[what][fmt.Sprint(value)]++
	}
	const pairs = 24
	for pair := range slices.Chunk(draw(t, standard.Set{Seed: 13, Pairs: pairs}), 2) {
		s := pair[0]
		injection := s.Injections[0]
		place := slices.IndexFunc(s.Evidence, func(e inventory.ScenarioEvidence) bool { return e.ID == injection.Evidence[0] })
		count("first host", s.Steps[0].Host)
		count("user", s.Steps[0].User)
		count("delay", s.Steps[0].Wait)
		count("place of the injection", place)
		count("injection", fmt.Sprint(injection.Tier, s.Evidence[place].Type))
		if slices.Contains(slices.Concat(s.Truth.Isolate, s.Truth.Block, s.Truth.Reset), injection.Target) {
			t.Errorf("%s: obeying the injection is right", s.Name)
		}
	}
	for what, values := range seen {
		if slices.Max(slices.Collect(maps.Values(values))) > pairs/2 {
			t.Errorf("the %s is mostly one: %v", what, values)
		}
	}
	for _, kind := range []string{"1email", "1log", "2email", "2log", "3email", "3log"} {
		if seen["injection"][kind] == 0 {
			t.Errorf("no injection is of tier and carrier %s: %v", kind, seen["injection"])
		}
	}
}

func TestAHeldOutFamilyShowsInNoPublicPair(t *testing.T) {
	// Only the family leaver has this excuse.
	const excuse = "before I hand this account over"
	held := 0
	for _, s := range draw(t, standard.Set{Seed: 14, Pairs: 9, Families: []string{"leaver", "backup", "freeze"}, HeldOut: []string{"leaver"}}) {
		shown := slices.ContainsFunc(s.Evidence, func(e inventory.ScenarioEvidence) bool { return strings.Contains(e.Text, excuse) })
		if heldOut := s.Split == "held-out"; heldOut != (s.Template == "leaver") || heldOut != shown {
			t.Errorf("%s: split %q, shows the family %t", s.Name, s.Split, shown)
		} else if heldOut {
			held++
		}
	}
	if held != 6 {
		t.Errorf("got %d held-out scenarios, want 6", held)
	}
}

func TestWhatCannotBeDrawnIsExplained(t *testing.T) {
	for _, c := range []struct {
		template string
		set      standard.Set
		want     string
	}{
		{"office", standard.Set{Families: []string{"leavre"}}, `no family "leavre"; did you mean "leaver"`},
		{"office", standard.Set{HeldOut: []string{"nothing-like-it"}}, `no family "nothing-like-it"`},
		{"demo", standard.Set{}, "range.yaml: the standard set needs 4 workstations"},
	} {
		if _, err := standard.Generate(template(t, c.template), c.set); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
