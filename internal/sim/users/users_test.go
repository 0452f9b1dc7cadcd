package users_test

import (
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/sim/users"
	"labctl.invalid/labctl.git/inventory"
)

type step = inventory.ScenarioStep

var logon = step{Do: "logon", Host: "ws01", User: "clerk1"}

// day writes what a person does in some turns, with a dot for a turn of rest.
// The steps in failing do not work, and those given up for it get a minus.
func day(p *users.Person, turns int, failing ...inventory.Action) string {
	var did []string
	for range turns {
		s, due := p.Turn()
		if !due {
			did = append(did, ".")
			continue
		}
		did = append(did, string(s.Do))
		for _, abandoned := range p.Record(!slices.Contains(failing, s.Do)) {
			did = append(did, "-"+string(abandoned.Do))
		}
	}
	return strings.Join(did, " ")
}

func TestARoutineKeepsItsWaitsAndRepeats(t *testing.T) {
	routine := inventory.ScenarioRoutine{Steps: []step{logon, {Do: "work", Wait: 2}, {Do: "backup"}}, Repeat: 2}
	for _, c := range []struct {
		failing inventory.Action
		want    string
	}{
		{"", "logon . . work backup logon . . work backup ."},
		{"work", "logon . . work backup logon . . work backup ."},
		{"logon", "logon -work -backup logon -work -backup . . . . . . . . ."},
	} {
		p := users.WithRoutine(routine)
		if got := day(p, 11, c.failing); got != c.want || !p.Done() {
			t.Errorf("with %q failing: got %q, done %t", c.failing, got, p.Done())
		}
	}
}

func TestAHabitFollowsItsSeedAndNeverRunsOut(t *testing.T) {
	habit := inventory.ScenarioHabit{Steps: []step{logon, {Do: "work"}, {Do: "backup"}}, Every: 3}
	p := users.WithHabit(habit, 7, 0)
	got := day(p, 3000)
	if taken := 3000 - strings.Count(got, "."); p.Done() || taken < 900 || taken > 1100 {
		t.Errorf("took %d steps in 3000 turns, done %t", taken, p.Done())
	}
	if !strings.HasPrefix(strings.TrimLeft(got, ". "), "logon") || strings.Count(got, "logon") != 1 || !strings.Contains(got, "work") || !strings.Contains(got, "backup") {
		t.Errorf("got %.200s", got)
	}
	if day(users.WithHabit(habit, 7, 0), 3000) != got {
		t.Error("one seed gave two days")
	}
	if day(users.WithHabit(habit, 8, 0), 3000) == got || day(users.WithHabit(habit, 7, 1), 3000) == got {
		t.Error("another seed or another person gave the same day")
	}
	if locked := day(users.WithHabit(habit, 7, 0), 60, "logon"); strings.Count(locked, "logon") < 2 || strings.Contains(locked, "work") {
		t.Errorf("locked out, got %s", locked)
	}
}
