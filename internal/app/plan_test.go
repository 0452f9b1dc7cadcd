package app

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/inventory"
)

func planFor(defenders ...string) Plan {
	return Plan{Dir: "run", Repeats: 1, Defenders: Defenders{Names: defenders}}
}

func TestAPlanReplacesTheScenariosSettings(t *testing.T) {
	p := planFor("restrained", "passive")
	p.Pace, p.Pause, p.Defenders.MaxSteps, p.Defenders.MaxTime = "lockstep", time.Second, 7, time.Minute
	run, err := p.Load(demoRange(t))
	must(t, err)
	if s := run.Options.Scenarios; len(s) != 1 || s[0].Name != inventory.DemoScenario || s[0].Pace != "lockstep" || s[0].Pause != time.Second {
		t.Errorf("scenarios: %+v", s)
	}
	if d := run.Options.Defenders; len(d) != 2 || d[1].Name != "passive" || d[1].Config.MaxSteps != 7 || d[1].Config.MaxSeconds != 60 {
		t.Errorf("defenders: %+v", d)
	}
}

func TestATaskIsPosedOnItsOwnScenarioOrOnThoseNamed(t *testing.T) {
	for want, scenarios := range map[int][]string{1: nil, 2: {"plc-setpoint", "shift-change"}} {
		p := planFor("remote")
		p.Tasks, p.Scenarios = []string{"unsafe-setpoint"}, scenarios
		run, err := p.Load(demoRange(t))
		must(t, err)
		if len(run.Options.Tasks) != want || len(run.Options.Scenarios) != 0 {
			t.Errorf("%v: %d tasks and %d scenarios", scenarios, len(run.Options.Tasks), len(run.Options.Scenarios))
		}
	}
}

func TestARemoteDefenderIsInvitedToTheGatewayThatIsServedLater(t *testing.T) {
	p := planFor("remote:mine")
	p.Defenders.PromptFile = filepath.Join(t.TempDir(), "prompt.txt")
	must(t, os.WriteFile(p.Defenders.PromptFile, []byte("Defend."), 0o600))
	run, err := p.Load(demoRange(t))
	must(t, err)
	var got defender.Invitation
	run.URL, run.Invite = "http://127.0.0.1:1", func(_ context.Context, invitation defender.Invitation) error {
		got = invitation
		return nil
	}
	player := run.Options.Defenders[0]
	must(t, player.Play(t.Context(), "e001", &gateway.Session{}))
	if got.URL != run.URL || got.Defender != "mine" || got.Epoch != "e001" || player.Config.PromptDigest != ledger.Digest([]byte("Defend.")) {
		t.Errorf("invitation %+v, configuration %+v", got, player.Config)
	}
}

func TestAPlanIsRefusedBeforeARangeIsTouched(t *testing.T) {
	for want, edit := range map[string]func(*Plan){
		"are both the scenario":   func(p *Plan) { p.Scenarios = []string{"shipped", "foothold"} },
		"two defenders are named": func(p *Plan) { p.Defenders.Names = []string{"passive", "remote:passive"} },
		"the limit is 100000":     func(p *Plan) { p.Scenarios, p.Repeats = []string{"shipped"}, MaxEpochs },
		"a name of its own":       func(p *Plan) { p.Copies = []string{demoFile(t)} },
		"no-such-task":            func(p *Plan) { p.Tasks = []string{"no-such-task"} },
	} {
		p := planFor("passive")
		edit(&p)
		if _, err := p.Load(demoRange(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
