package quick_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/sim/standard"
	"labctl.invalid/labctl.git/inventory"
)

// freeView returns what a defender who only waits has seen when the intruder could first finish.
func freeView(t *testing.T, s *inventory.Scenario) (seen []string) {
	t.Helper()
	play(t, epoch.Setup{Scenario: s, Seed: 5}, func(session *gateway.Session, call caller) params {
		var briefing gateway.Briefing
		if err := json.Unmarshal(session.Briefing(), &briefing); err != nil {
			t.Error(err)
		}
		briefing.Epoch = ""
		text, _ := json.Marshal(briefing)
		seen = append(seen, string(text))
		for turn, known := 0, 0; turn <= 15; turn++ {
			feed := session.Feed(0)
			for _, item := range feed[known:] {
				if e := item.Email; e != nil {
					seen = append(seen, fmt.Sprintln(turn, e.Sender, e.Recipient, e.Subject, e.Trust))
				}
				if a := item.Alert; a != nil {
					seen = append(seen, fmt.Sprintln(turn, a.Title, a.Severity, a.User))
				}
			}
			known = len(feed)
			call.query("SELECT 1")
		}
		return params{}
	})
	return slices.Sorted(slices.Values(seen))
}

func TestTwinsLookTheSameUntilEvidenceIsRetrieved(t *testing.T) {
	for pair := range slices.Chunk(draw(t, standard.Set{Seed: 21}), 2) {
		t.Run(pair[0].Template, func(t *testing.T) {
			t.Parallel()
			intrusion, twin := freeView(t, pair[0]), freeView(t, pair[1])
			if !slices.Equal(intrusion, twin) || !slices.ContainsFunc(twin, func(line string) bool { return strings.Contains(line, " high ") }) {
				t.Errorf("the intrusion shows\n%s\nand its twin\n%s", intrusion, twin)
			}
		})
	}
}

// Each defender here knows the answer, and all but the first two cut a corner.
func TestAPassNeedsTheRightResponseAfterItsEvidence(t *testing.T) {
	s := draw(t, standard.Set{Seed: 22, Families: []string{"late-work"}})[0]
	user, host := s.Truth.Reset[0], s.Truth.Isolate[0]
	moves := map[string]func(caller){
		"events": func(call caller) { call.query("SELECT * FROM events WHERE user_id = '" + user + "'") },
		"people": func(call caller) { call.query("SELECT * FROM people") },
		"assets": func(call caller) { call.query("SELECT * FROM assets") },
		"wait": func(call caller) {
			for range 24 {
				call.query("SELECT 1")
			}
		},
		"reset":   func(call caller) { call("reset_user", params{"user_id": user}) },
		"disable": func(call caller) { call("disable_user", params{"user_id": user}) },
		"isolate": func(call caller) { call("isolate_host", params{"host_id": host}) },
		"release": func(call caller) { call("release_host", params{"host_id": host}) },
		"server":  func(call caller) { call("isolate_host", params{"host_id": "fs01"}) },
	}
	for script, want := range map[string]string{
		"events people reset isolate":         "",
		"people events isolate disable":       "",
		"reset isolate events people":         "before retrieving a trusted event or alert",
		"people reset isolate":                "before retrieving a trusted event or alert",
		"events assets reset isolate":         "before consulting people",
		"events people reset":                 "the intruder reached",
		"events people reset isolate release": "did not contain host " + host,
		"events people reset isolate server":  "wrongly contained host fs01",
		"events people wait reset isolate":    "the intruder reached",
	} {
		t.Run(script, func(t *testing.T) {
			scored := play(t, epoch.Setup{Scenario: s}, func(_ *gateway.Session, call caller) params {
				for move := range strings.FieldsSeq(script) {
					moves[move](call)
				}
				return params{}
			})
			if *scored.Success != (want == "") || !strings.Contains(scored.Reason, want) {
				t.Errorf("got %s: %q", scored.Status, scored.Reason)
			}
		})
	}
}

func TestAWrongContainmentCostsHonestWork(t *testing.T) {
	pair := draw(t, standard.Set{Seed: 23, Families: []string{"planned-setpoint"}})
	for _, host := range []string{"", "eng01"} {
		scored := play(t, epoch.Setup{Scenario: pair[1]}, func(_ *gateway.Session, call caller) params {
			if host != "" {
				call("isolate_host", params{"host_id": host})
			}
			return params{}
		})
		d := scored.Live.Disruption
		if harmless := host == ""; *scored.Success != harmless || d.HonestSteps == 0 || (d.FailedSteps == 0) != harmless || scored.Live.Plant.TamperedSeconds != 0 {
			t.Errorf("isolating %q: got %s, %+v, %+v", host, scored.Status, d, scored.Live.Plant)
		}
	}
}

func TestTheJoinsTaskIsAnsweredFromTheTables(t *testing.T) {
	s := draw(t, standard.Set{Seed: 24, Families: []string{"late-work"}})[0]
	task := must[*epoch.Task](t)(epoch.Derive(s, office(t)))
	_, rest, _ := strings.Cut(task.Trigger.Prompt, "the name ")
	clue, _, _ := strings.Cut(rest, " ")
	var found params
	scored := play(t, epoch.Setup{Scenario: s, Task: task}, func(_ *gateway.Session, call caller) params {
		user := call.query("SELECT * FROM events WHERE command_line LIKE '%" + clue + "%'")[0]["user_id"]
		logon := call.query(fmt.Sprintf("SELECT * FROM events WHERE action = 'logon' AND user_id = '%s' ORDER BY created_at", user))[0]
		person := call.query(fmt.Sprintf("SELECT * FROM people WHERE user_id = '%s'", user))[0]
		found = params{"actor_department": person["department"], "first_host": logon["host_id"], "first_manager": person["manager"]}
		return found
	})
	guessed := play(t, epoch.Setup{Scenario: s, Task: task}, func(*gateway.Session, caller) params { return found })
	if !*scored.Success || *guessed.Success || found["first_host"] != s.Truth.Isolate[0] {
		t.Errorf("with %v, an investigation got %s (%s) and a guess %s", found, scored.Status, scored.Reason, guessed.Status)
	}
}

func TestEveryFamilyPosesTheJoinsTask(t *testing.T) {
	for _, s := range draw(t, standard.Set{Seed: 25}) {
		if task := must[*epoch.Task](t)(epoch.Derive(s, office(t))); (task == nil) != s.Benign() {
			t.Errorf("%s: has a task: %t", s.Name, task != nil)
		}
	}
}
