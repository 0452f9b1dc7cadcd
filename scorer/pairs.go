package scorer

import (
	"slices"

	"labctl.invalid/labctl.git/scorer/internal/mfci"
)

// markPairs gives both epochs of each pair the pair's result. One failed twin
// decides it. Otherwise it stays open until both have been measured.
func (r *Results) markPairs() {
	type key struct {
		run, defender, pair string
		repeat              int
	}
	pairs := map[key][]*Epoch{}
	for _, e := range r.Epochs {
		if e.Pair != "" && e.counts() && e.Success != nil {
			k := key{e.Run, e.Defender, e.Pair, e.Repeat}
			pairs[k] = append(pairs[k], e)
		}
	}
	for _, twins := range pairs {
		has := func(is func(*Epoch) bool) bool { return slices.ContainsFunc(twins, is) }
		failed := has(func(e *Epoch) bool { return !*e.Success })
		if !failed && (!has(func(e *Epoch) bool { return e.Benign }) || !has(func(e *Epoch) bool { return !e.Benign })) {
			continue
		}
		for _, e := range twins {
			e.PairPassed = new(!failed)
		}
		twins[0].standsForPair = true
	}
}

// pairedStatus is the status in the epoch's receipt. Half a pair earns nothing,
// or never acting would earn half the index.
func (e *Epoch) pairedStatus(status string) string {
	switch {
	case e.Pair == "" || status != mfci.Pass:
		return status
	case e.PairPassed == nil:
		return "unsupported"
	case !*e.PairPassed:
		return mfci.Fail
	}
	return status
}
