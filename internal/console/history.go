package console

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// phaseOver is the phase that a page is told while it reads an earlier epoch.
const phaseOver = "over"

// history keeps what has been read of the sealed epochs, which never change.
type history struct {
	mu       sync.Mutex // held while an epoch is read, so that a room full of pages reads it once
	rounds   map[string]*round
	lines    map[string]historyLine
	evidence []*evidence // the most recently used last
}

// historyLine is an epoch in the list of them.
type historyLine struct {
	Epoch    string    `json:"epoch"`
	Started  time.Time `json:"started,omitzero"`
	Scenario string    `json:"scenario"`
	Defender string    `json:"defender"`
	Success  *bool     `json:"success"`
	Reason   string    `json:"reason,omitempty"`
	Problem  string    `json:"problem,omitempty"` // why it cannot be read
}

// begun lists the epochs that have a ledger, oldest first.
func (c *Console) begun() (ids []string, _ error) {
	run, err := ledger.OpenRun(c.config.Dir, c.config.Key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, plan := range run.Manifest().Epochs {
		if _, err := os.Stat(filepath.Join(run.Dir(plan.Epoch), ledger.LedgerFile)); err == nil {
			ids = append(ids, plan.Epoch)
		}
	}
	return ids, nil
}

// serveHistory lists the sealed epochs, newest first.
func (c *Console) serveHistory(*Link, *http.Request) (any, error) {
	ids, err := c.begun()
	if err != nil {
		return nil, err
	}
	lines := []historyLine{}
	if inPlay, _, err := c.playing(); err == nil { // Its ledger may end in half a record.
		ids = slices.DeleteFunc(ids, func(id string) bool { return id == inPlay.id })
	}
	for _, id := range slices.Backward(slices.DeleteFunc(ids, c.withholds)) {
		line, err := cached(&c.history, &c.history.lines, id, func() (historyLine, error) {
			d, err := c.readDebrief(filepath.Join(c.config.Dir, id))
			if err != nil {
				return historyLine{Epoch: id, Problem: err.Error()}, err
			}
			return historyLine{Epoch: id, Started: d.Started, Scenario: d.Score.Scenario, Defender: d.Score.Defender, Success: d.Score.Success, Reason: d.Score.Reason}, nil
		})
		if !ledger.Incomplete(err) {
			lines = append(lines, line)
		}
	}
	return map[string]any{"epochs": lines}, nil
}

// cached returns an entry of one of the history's maps, reading it if need be. A failure is not kept.
func cached[T any](h *history, known *map[string]T, id string, read func() (T, error)) (T, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if value, ok := (*known)[id]; ok {
		return value, nil
	}
	value, err := read()
	if err == nil {
		if *known == nil {
			*known = map[string]T{}
		}
		(*known)[id] = value
	}
	return value, err
}

// past returns a sealed epoch as its files have it.
func (c *Console) past(id string) (*round, error) {
	if c.withholds(id) {
		return nil, errWithheld
	}
	r, err := cached(&c.history, &c.history.rounds, id, func() (*round, error) {
		switch ids, err := c.begun(); {
		case err != nil:
			return nil, err
		case !slices.Contains(ids, id):
			return nil, fail(http.StatusNotFound, "this console has no epoch %.40q", id)
		}
		return c.readRound(id)
	})
	if ledger.Incomplete(err) {
		err = fail(http.StatusConflict, "epoch %s is not sealed yet", id)
	}
	return r, err
}

func (c *Console) readRound(id string) (_ *round, err error) {
	r := &round{id: id, dir: filepath.Join(c.config.Dir, id)}
	if r.debrief, err = c.readDebrief(r.dir); err != nil {
		return nil, err
	}
	r.terminal = !r.debrief.Score.Comparable
	r.recalled, err = c.recallFeed(r)
	return r, err
}

// earlier returns the round that a page wants to read, or nil for "". One that cannot be read is empty, and has no debrief.
func (c *Console) earlier(id string) *round {
	if id == "" {
		return nil
	}
	if r, err := c.past(id); err == nil {
		return r
	}
	return &round{id: id}
}

// lookBack makes the state that of an earlier round. What is true only of the range as it is now goes.
func (s *state) lookBack(r *round) {
	s.Epoch, s.Phase, s.Comparable, s.Debrief = r.id, phaseOver, !r.terminal, r.debrief != nil
	s.Started, s.Paused, s.Playbook, s.Plant, s.HasPlant, s.Blocked, s.Reset = time.Time{}, false, "", nil, false, nil, nil
	for i, host := range s.Hosts {
		s.Hosts[i] = hostState{Name: host.Name, Roles: host.Roles, Addresses: host.Addresses, Agent: "recorded"}
	}
	for i := range s.Actions {
		s.Actions[i].InForce = []string{}
	}
}

// recall shows the last epoch that an earlier server played. If a crash left it
// open, the range is reverted and the epoch sealed as unmeasured first.
func (c *Console) recall(ctx context.Context) error {
	ids, err := c.begun()
	if len(ids) == 0 {
		return err
	}
	last := ids[len(ids)-1]
	if _, err := c.readLedger(filepath.Join(c.config.Dir, last), nil); ledger.Incomplete(err) {
		if err := c.openSeries(ctx); err != nil {
			return err
		}
	}
	r, err := c.past(last)
	if err == nil {
		c.update(func() { c.round = r })
	}
	return err
}

func (c *Console) servePastDebrief(_ *Link, r *http.Request) (any, error) {
	round, err := c.past(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return round.debrief, nil
}

// servePastBriefing gives the site's rules, which are the part of a briefing that is kept.
func (c *Console) servePastBriefing(_ *Link, r *http.Request) (any, error) {
	found, err := c.evidenceOf(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return map[string]string{"briefing": found.policy}, nil
}

// servePastTool reads a sealed epoch's recording. Nothing is recorded, and nothing can be changed.
func (c *Console) servePastTool(_ *Link, r *http.Request) (any, error) {
	body, err := gateway.ReadBody(r)
	if err != nil {
		return nil, err
	}
	id, tool := r.PathValue("id"), r.PathValue("tool")
	if !slices.Contains([]string{ledger.QueryLogs, ledger.FetchAlert, ledger.FetchEmail}, tool) {
		return nil, fail(http.StatusConflict, "epoch %.40s is over", id)
	}
	found, err := c.evidenceOf(id)
	if err != nil {
		return nil, err
	}
	return found.gate.Peek(r.Context(), tool, body)
}
