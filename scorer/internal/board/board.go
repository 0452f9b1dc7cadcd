// Package board sorts the defenders of many runs into boards, on each of which
// all played the same scenarios under the same conditions, and ranks each board.
package board

import (
	"cmp"
	"maps"
	"slices"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/ledger/registry"
	"labctl.invalid/labctl.git/scorer/internal/mfci"
)

// Epoch is what a leaderboard needs of a scored epoch.
type Epoch struct {
	Run     string
	Start   *ledger.Start // nil if it was not run
	Receipt mfci.Receipt
	Player  Player
	Metered bool
	// PairPassed is set on one epoch of each pair that is decided.
	PairPassed *bool
	Registry   *registry.Registry // the one that it should keep to, if any
}

// Player is the configuration that played under a defender's name.
type Player struct {
	Model          string `json:"model,omitempty"`
	Harness        string `json:"harness,omitempty"`
	PromptDigest   string `json:"prompt_digest,omitempty"`
	PlaybookDigest string `json:"playbook_digest,omitempty"`
}

// Board is the defenders that can be compared with each other, best first.
type Board struct {
	Conditions
	// SetDigest covers the scenarios, rules and images, so two draws of one set differ in it.
	SetDigest string `json:"set_digest"`
	Scenarios int    `json:"scenarios"`
	Rows      []*Row `json:"rows"`

	pins    map[string]pin
	entries []entry
}

// Build returns the boards. The seed is the bootstrap's. With pool, a
// defender's runs are parts of one set, and otherwise each is a set of its own.
func Build(epochs []Epoch, seed uint64, pool bool) ([]*Board, error) {
	boards := []*Board{}
	for _, e := range entries(epochs, pool) {
		i := slices.IndexFunc(boards, func(b *Board) bool { return b.admits(e) })
		if i < 0 {
			i, boards = len(boards), append(boards, &Board{Conditions: e.conditions, pins: map[string]pin{}})
		}
		boards[i].add(e)
	}
	for _, b := range boards {
		b.SetDigest, b.Scenarios = b.digest(), len(b.pins)
		if err := b.rank(seed); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(boards, func(a, b *Board) int {
		return cmp.Or(a.compare(b.Conditions), b.Scenarios-a.Scenarios, cmp.Compare(a.SetDigest, b.SetDigest))
	})
	return boards, nil
}

// Paired reports whether any of its defenders has a pair that is decided.
func (b *Board) Paired() bool {
	return slices.ContainsFunc(b.Rows, func(r *Row) bool { return r.Pairs > 0 })
}

func (b *Board) admits(e entry) bool {
	if b.Conditions != e.conditions {
		return false
	}
	// People play a few scenarios each, and are pooled and not ranked.
	return b.Track == Human || maps.EqualFunc(b.pins, e.pins, func(a, b pin) bool { return a == b || a == pin{} || b == pin{} })
}

func (b *Board) add(e entry) {
	b.entries = append(b.entries, e)
	for task, p := range e.pins {
		b.pins[task] = cmp.Or(b.pins[task], p)
	}
}

func (b *Board) digest() string {
	var all []byte
	for _, task := range slices.Sorted(maps.Keys(b.pins)) {
		all = append(all, task+"\n"+b.pins[task].content+"\n"...)
	}
	return ledger.Digest(all)
}
