package console

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/ledger"
)

// replayState is what a page knows of a console that serves recordings.
type replayState struct {
	// Simulated says that a recording on offer comes from the quick mode.
	Simulated bool `json:"simulated"`
	// Keys are those of the report that the task in play reads, beside the usual ones.
	Keys []string `json:"keys"`
}

func (c *Console) replaying() bool { return len(c.config.Replays) > 0 }

func (c *Console) replayLocked() *replayState {
	if !c.replaying() {
		return nil
	}
	s := &replayState{Simulated: slices.ContainsFunc(c.config.Replays, func(t *epoch.Task) bool { return t.Recording.Simulated }), Keys: []string{}}
	if c.round == nil || c.round.task == nil {
		return s
	}
	// Which of the usual keys a task reads would tell an intrusion from a quiet day.
	s.Keys = append(s.Keys, ownKeys(askedBy(c.round.task.Task))...)
	return s
}

// replayChoice names no scenario, since the operator may be who investigates.
func replayChoice(task *epoch.Task) choice {
	r := task.Recording
	return choice{r.Epoch + " " + task.ID, fmt.Sprintf("recorded %s, while %s defended", r.Opened.UTC().Format(time.DateTime+" MST"), r.Ledger.Start.Lane)}
}

func (c *Console) replaySetup(order startOrder) (epoch.Setup, error) {
	tasks := c.config.Replays
	i := slices.IndexFunc(tasks, func(task *epoch.Task) bool { return replayChoice(task).Name == order.Scenario })
	if order.Scenario == "" {
		i = rand.IntN(len(tasks))
	}
	switch {
	case i < 0:
		return epoch.Setup{}, fail(http.StatusBadRequest, "there is no recording %.80q", order.Scenario)
	case order.Playbook != "":
		return epoch.Setup{}, fail(http.StatusBadRequest, "a replay has no playbook")
	}
	scenario := *tasks[i].Scenario()
	scenario.MaxSteps, scenario.MaxTime = 0, 0 // People have no budget.
	return epoch.Setup{Scenario: &scenario, Task: tasks[i], Defender: epoch.Defender{Name: team, Config: ledger.Defender{Kind: "console"}}, Server: c.gateways}, nil
}

var errReplay = fail(http.StatusConflict, "this console replays recordings, and has no range")
