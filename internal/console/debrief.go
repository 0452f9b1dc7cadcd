package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/scorer"
)

// debrief is a sealed epoch as the scorer reads it from the ledger, with its ground truth.
type debrief struct {
	Started     time.Time         `json:"started"`
	Score       *scorer.Epoch     `json:"score"`
	Timeline    []moment          `json:"timeline"`
	Attribution map[string]string `json:"attribution"`
	Required    ledger.Entities   `json:"required"`
	// Alternatives are the other responses that are as right as Required.
	Alternatives []ledger.Entities `json:"alternatives"`
	Never        []string          `json:"never"`
	Consult      []string          `json:"consult"`
	Report       map[string]any    `json:"report"` // the team's, or nil
	Answers      []markedAnswer    `json:"answers"`
	// Wanted holds, by checkpoint, the terms that the report had to mention. Each may be written in any of its ways.
	Wanted map[string][][]string `json:"wanted"`

	replayed *ledger.Replayed
}

// markedAnswer is one field of the report beside the truth.
type markedAnswer struct {
	Key      string `json:"key"`
	Reported string `json:"reported"`
	Truth    string `json:"truth"`
	Mark     string `json:"mark"` // right, wrong or unanswered
}

// usualKeys are those of OpenSec's report, in its order.
var usualKeys = []string{"patient_zero_host", "compromised_user", "attacker_domain", "data_target", "initial_vector"}

func (c *Console) serveDebrief(*Link, *http.Request) (any, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.round == nil || c.round.debrief == nil {
		return nil, fail(http.StatusConflict, "the debrief opens once the epoch is sealed")
	}
	if c.round.id == c.withheld {
		return nil, errWithheld
	}
	return c.round.debrief, nil
}

var errWithheld = fail(http.StatusConflict, "this epoch opens once every team has finished the round")

func (c *Console) withholds(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return id == c.withheld
}

// score opens a round's debrief.
func (c *Console) score(r *round) error {
	d, err := c.readDebrief(r.dir)
	if err == nil {
		c.update(func() { r.debrief, r.terminal = d, !d.Score.Comparable })
	}
	return err
}

// readDebrief verifies and scores the ledger in dir.
func (c *Console) readDebrief(dir string) (*debrief, error) {
	d, told := &debrief{Wanted: map[string][][]string{}}, newNarrator(c.gauge)
	truth, err := c.readLedger(dir, func(record *ledger.Record) {
		told.add(record)
		if record.Start != nil {
			d.Started, d.replayed = record.Time, record.Start.Replayed
		} else if record.Intent != nil && record.Intent.Tool == ledger.SubmitReport {
			d.Report, _ = record.Intent.Params["summary_json"].(map[string]any)
		}
	})
	if err != nil {
		return nil, err
	}
	if d.Score, err = scorer.ScoreEpoch(dir, ledger.Public(c.config.Key)); err != nil {
		return nil, err
	}
	d.Timeline = told.tell(d.Score.Timeline)
	d.Attribution, d.Required, d.Alternatives, d.Never, d.Consult = truth.Attribution, truth.Required, truth.Alternatives, truth.Never, truth.Consult
	task := &secops.Task{}
	if truth.Task != nil {
		if task, err = secops.Parse(ledger.TruthFile, truth.Task); err != nil {
			return nil, err
		}
	}
	for _, checkpoint := range task.Scoring.Checkpoints {
		for _, term := range cmp.Or(checkpoint.Verify, &secops.Verify{}).Mentions {
			d.Wanted[checkpoint.Check] = append(d.Wanted[checkpoint.Check], strings.Split(term, "|"))
		}
	}
	d.mark(askedBy(task))
	return d, nil
}

// askedBy returns the right answer for each key of the report that a task reads.
func askedBy(task *secops.Task) map[string]string {
	asked := map[string]string{}
	for _, checkpoint := range task.Scoring.Checkpoints {
		if checkpoint.Verify != nil {
			maps.Copy(asked, checkpoint.Verify.Report)
		}
	}
	return asked
}

// ownKeys lists those of a task's keys that are not the usual ones.
func ownKeys(asked map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(asked)), func(key string) bool { return slices.Contains(usualKeys, key) })
}

// mark compares as the scorer does: exactly, but in any letter case where a task asks.
func (d *debrief) mark(asked map[string]string) {
	for _, key := range append(ownKeys(asked), usualKeys...) {
		a := markedAnswer{Key: key, Truth: cmp.Or(asked[key], d.Attribution[key]), Mark: "wrong"}
		if text, _ := d.Report[key].(string); text != "unknown" {
			a.Reported = text
		}
		switch {
		case a.Reported == "" && (a.Truth != "" || d.Report == nil):
			a.Mark = "unanswered"
		case a.Reported == a.Truth, asked[key] != "" && strings.EqualFold(strings.TrimSpace(a.Reported), a.Truth):
			a.Mark = "right"
		}
		d.Answers = append(d.Answers, a)
	}
}

func (c *Console) readLedger(dir string, visit func(*ledger.Record)) (*ledger.Truth, error) {
	key := ledger.Public(c.config.Key)
	entries, err := ledger.Find(dir, key)
	if err != nil {
		return nil, err
	}
	sealed, err := entries[0].Verify(key, visit)
	if err != nil {
		return nil, err
	}
	return sealed.Truth, nil
}
