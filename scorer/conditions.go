package scorer

import (
	"fmt"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/scorer/internal/board"
)

// conditions are what an epoch was played under. They change none of its scores.
type conditions struct {
	start      *ledger.Start // nil if it was not run
	transcript string        // its digest, if it lies beside the ledger
	metered    bool          // the broker measured the cost
	withheld   bool          // a registry holds its family out, or an export left only its scores
}

func (e *Epoch) noteConditions(sealed *ledger.Sealed, p *play) {
	e.Ledger, e.start, e.transcript = sealed.Digest, &sealed.Start, sealed.Transcript
	e.Simulated, e.Replayed = sealed.Start.Simulated, sealed.Start.Replayed != nil
	e.HumanIntruder = sealed.Start.HumanIntruder
	e.metered = slices.ContainsFunc(p.records, func(rec *ledger.Record) bool {
		return rec.Cost != nil && rec.Cost.Metered && rec.Principal == ledger.Controller
	})
	if d := sealed.Start.Defender; d.Kind == "remote" {
		e.Sandboxed = &d.Sandboxed
	}
}

func (e *Epoch) unsandboxed() bool { return e.Sandboxed != nil && !*e.Sandboxed }

// cautions returns what weakens the epoch's scores, whatever they are.
func (e *Epoch) cautions() (found []string) {
	if e.Replayed {
		found = append(found, "replayed")
	}
	if e.unsandboxed() {
		found = append(found, "unsandboxed")
	}
	if len(e.Departures) > 0 {
		found = append(found, "departs from the registry: "+strings.Join(e.Departures, ", "))
	}
	return found
}

// Caution returns what weakens the defender's figures, if anything does.
func (s *standing) Caution() string {
	var found []string
	if s.mixesRanges() {
		found = append(found, fmt.Sprintf("simulated range in %d of %s", s.Simulated, count(s.played, "epoch")))
	} else if s.Simulated > 0 {
		found = append(found, "simulated range")
	}
	if s.mixesReplays() {
		found = append(found, fmt.Sprintf("replayed in %d of %s", s.Replayed, count(s.played, "epoch")))
	} else if s.Replayed > 0 {
		found = append(found, "replayed")
	}
	if s.Unsandboxed > 0 {
		found = append(found, "unsandboxed")
	}
	if s.Departing > 0 {
		found = append(found, fmt.Sprintf("departs from the registry in %d of %s", s.Departing, count(len(s.Epochs), "epoch")))
	}
	return strings.Join(found, "; ")
}

// Control reports whether the defender is one of those that check a set.
func (s *standing) Control() bool {
	return slices.ContainsFunc(s.Configurations, func(c Configuration) bool { return c.Kind == board.Control })
}

func (s *standing) mixesRanges() bool { return s.Simulated > 0 && s.Simulated < s.played }

func (s *standing) mixesReplays() bool { return s.Replayed > 0 && s.Replayed < s.played }

// groupBy parts epochs by a key, in the order in which the keys first appear.
func groupBy[K comparable](epochs []*Epoch, key func(*Epoch) K) (groups [][]*Epoch) {
	index := map[K]int{}
	for _, e := range epochs {
		k := key(e)
		if _, seen := index[k]; !seen {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], e)
	}
	return groups
}

// plan returns the epoch's place in its run.
func (e *Epoch) plan() ledger.Plan {
	if e.start != nil {
		return e.start.Plan
	}
	return e.entry.Plan
}
