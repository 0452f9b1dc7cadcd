package console

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/playbooks"
)

// The phases that the console has besides an epoch's own.
const (
	phaseOpening = "opening"
	phaseIdle    = "idle"
)

// team is the lane in which the console's epochs are scored.
const team = "team"

// round is one epoch, as the console knows it.
type round struct {
	id       string
	dir      string
	epoch    *epoch.Epoch // nil for one that was read from its ledger
	playbook string
	task     *epoch.Task // set in a replay

	// Guarded by the console's mu.
	gateway  *gateway.Gateway // nil until play begins
	sessions map[*Link]*gateway.Session
	debrief  *debrief // nil until the seal
	terminal bool     // one was opened

	recalled []gateway.Item // the feed of one that was read from its ledger
	encoded  encodedFeed
	hmiPages sync.Map // of *hmiPage, by host
}

// startOrder is an operator's choice for the next epoch.
type startOrder struct {
	Scenario     string // "" picks one at random
	Playbook     string // "" leaves the people to themselves
	PauseSeconds int    `json:"pause_seconds"` // 0 keeps the scenario's
	Intruder     bool   // a person picks the intruder's steps
}

func (c *Console) serveControl(link *Link, r *http.Request) (any, error) {
	order := r.PathValue("order")
	if c.replaying() && slices.Contains([]string{"revert", "pause", "resume"}, order) {
		return nil, errReplay
	}
	switch order {
	case "start":
		var choice startOrder
		if err := gateway.DecodeBody(r, &choice); err != nil {
			return nil, err
		}
		setup, playbook, err := c.setupWithIntruder(choice)
		if err != nil {
			return nil, err
		}
		return done, c.order(epoch.Preparing, func(ctx context.Context) error { return c.play(ctx, setup, playbook, false) })
	case "revert":
		return done, c.order(epoch.Reverting, c.revert)
	case "pause", "resume", "end":
		round, gate, err := c.playingFor(r)
		if err != nil {
			return nil, err
		}
		if order != "end" {
			return done, round.epoch.Pause(link.Name, order == "pause")
		}
		defer round.epoch.End()
		return done, gate.Record(link.Name, ledger.Note{Topic: "end", Text: "the operator ended the epoch"})
	}
	return nil, fail(http.StatusNotFound, "the orders are start, pause, resume, end and revert")
}

func (c *Console) revert(ctx context.Context) error {
	err := c.lab.Range.Revert(ctx)
	if err == nil {
		c.update(func() { c.reverted = time.Now() })
	}
	return err
}

// order hands work on the range to Run, unless the range is occupied.
func (c *Console) order(phase epoch.Phase, work func(context.Context) error) (err error) {
	c.update(func() {
		if c.busy != "" {
			err = fail(http.StatusConflict, "the range is in use; end the epoch, or wait until it is idle")
			return
		}
		c.busy, c.problem, c.reverted = string(phase), "", time.Time{}
		c.orders <- func(ctx context.Context) { c.finishOrder(work(ctx)) }
	})
	return err
}

// finishOrder frees the range after a piece of work.
func (c *Console) finishOrder(err error) {
	c.update(func() {
		if c.busy = ""; err != nil {
			c.problem = err.Error()
		}
	})
	c.lookAgain()
}

func (c *Console) setup(choice startOrder) (setup epoch.Setup, playbook *playbooks.Playbook, err error) {
	if c.replaying() {
		setup, err = c.replaySetup(choice)
		return setup, nil, err
	}
	scenarios := c.config.Scenarios
	i := slices.IndexFunc(scenarios, func(s *inventory.Scenario) bool { return s.Name == choice.Scenario })
	j := slices.IndexFunc(c.config.Playbooks, func(p *playbooks.Playbook) bool { return p.Name() == choice.Playbook })
	if choice.Scenario == "" && len(scenarios) > 0 {
		i = rand.IntN(len(scenarios))
	}
	switch {
	case i < 0:
		return setup, nil, fail(http.StatusBadRequest, "there is no scenario %.80q", choice.Scenario)
	case j < 0 && choice.Playbook != "":
		return setup, nil, fail(http.StatusBadRequest, "there is no playbook %.80q", choice.Playbook)
	case choice.PauseSeconds < 0 || choice.PauseSeconds > 3600:
		return setup, nil, fail(http.StatusBadRequest, "the intruder's pause takes 1 to 3600 seconds, not %d", choice.PauseSeconds)
	}
	// People play by the clock and without a budget: a click must not move the intruder.
	scenario := *scenarios[i]
	scenario.Pace, scenario.MaxSteps, scenario.MaxTime = "clock", 0, 0
	if choice.PauseSeconds > 0 {
		scenario.Pause = time.Duration(choice.PauseSeconds) * time.Second
	}
	defender := epoch.Defender{Name: team, Config: ledger.Defender{Kind: "console"}}
	if j >= 0 {
		playbook = c.config.Playbooks[j]
		defender.Name, defender.Digest = team+"+"+playbook.Name(), playbook.Digest()
	}
	return epoch.Setup{Scenario: &scenario, Defender: defender, Seed: rand.Int64N(1 << 31), Server: c.gateways}, playbook, nil
}

func (c *Console) openSeries(ctx context.Context) error {
	if c.series != nil {
		return nil
	}
	series, err := epoch.OpenSeries(ctx, c.config.Dir, c.config.Key, c.lab)
	if err == nil {
		c.series = series
	}
	return err
}

// play runs one epoch, from its preparation to its debrief. With withhold, the debrief waits for the class to open it.
func (c *Console) play(ctx context.Context, setup epoch.Setup, playbook *playbooks.Playbook, withhold bool) error {
	if err := c.openSeries(ctx); err != nil {
		return err
	}
	e, err := c.series.Start(ctx, c.lab, setup)
	if err != nil {
		return err
	}
	status, _ := e.Status()
	r := &round{id: status.Epoch, dir: e.Dir(), epoch: e, task: setup.Task, sessions: map[*Link]*gateway.Session{}}
	if playbook != nil {
		r.playbook = playbook.Name()
	}
	c.update(func() {
		if c.round = r; withhold {
			c.withheld = r.id
		}
	})
	assisted := make(chan error, 1)
	if gate := e.Gateway(); gate != nil {
		c.update(func() { r.gateway = gate })
		go func() { assisted <- assist(ctx, gate, playbook) }()
	} else {
		assisted <- nil
	}
	c.follow(e)
	_, err = e.Wait()
	progress.Printf(ctx, "epoch %s is over; its ledger is in %s", r.id, r.dir)
	return errors.Join(err, <-assisted, c.score(r))
}

// follow tells the pages of each change in an epoch, until it is sealed.
func (c *Console) follow(e *epoch.Epoch) {
	for {
		status, changed := e.Status()
		if c.notify(); status.Phase == epoch.Sealed {
			return
		}
		<-changed
	}
}

// playing returns the epoch in play.
func (c *Console) playing() (*round, *gateway.Gateway, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.round == nil || c.round.gateway == nil || c.round.gateway.Ending() != "" {
		return nil, nil, fail(http.StatusConflict, "no epoch is in play")
	}
	return c.round, c.round.gateway, nil
}
