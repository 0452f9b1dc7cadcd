package console

import (
	"errors"
	"net/http"
	"slices"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
)

// keptEvidence is how many sealed epochs' recordings stay in memory.
const keptEvidence = 3

// evidence is a sealed epoch's recording, behind a gateway that is only peeked at.
type evidence struct {
	epoch  string
	gate   *gateway.Gateway
	policy string
}

var errNotRecorded = fail(http.StatusGone, "this epoch has no recording, so its events and emails cannot be opened")

// evidenceOf opens a sealed epoch's recording.
func (c *Console) evidenceOf(id string) (*evidence, error) {
	r, err := c.past(id)
	if err != nil {
		return nil, err
	}
	defer c.history.closeEvidence(keptEvidence)
	c.history.mu.Lock()
	defer c.history.mu.Unlock()
	kept := &c.history.evidence
	if i := slices.IndexFunc(*kept, func(e *evidence) bool { return e.epoch == id }); i >= 0 {
		found := (*kept)[i]
		*kept = append(slices.Delete(*kept, i, i+1), found)
		return found, nil
	}
	from, err := c.recordingOf(r)
	if err != nil {
		return nil, err
	}
	loaded, err := from.Load()
	if err != nil {
		return nil, err
	}
	gate, err := gateway.New(gateway.Config{Epoch: id, Inventory: from.Range, Records: from.Scenario.Records, Search: loaded, Past: &from.Header})
	if err != nil {
		return nil, err
	}
	found := &evidence{id, gate, from.Scenario.Policy}
	*kept = append(*kept, found)
	return found, nil
}

// closeEvidence frees all but the recordings that were used last.
func (h *history) closeEvidence(keep int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.evidence) > keep {
		h.evidence[0].gate.Close()
		h.evidence = slices.Delete(h.evidence, 0, 1)
	}
}

// recordingOf returns a sealed round's own recording, or the one that it replayed.
func (c *Console) recordingOf(r *round) (*recording.Recording, error) {
	for _, task := range c.config.Replays {
		if replayed := r.debrief.replayed; replayed != nil && replayed.Ledger == task.Recording.Ledger.Digest {
			return task.Recording, nil
		}
	}
	found, err := recording.Find(r.dir, ledger.Public(c.config.Key))
	if errors.Is(err, recording.ErrNone) {
		return nil, errNotRecorded
	} else if err != nil {
		return nil, err
	}
	return found[0], nil
}
