package scorer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/scorer/internal/mfci"
)

// A ranking is the defenders' scores on one measure of one set, best first.
type ranking struct {
	HeldOut bool
	Measure string
	Places  []*place
	Gaps    []gap
	Ranked  bool
}

type place struct {
	mfci.Estimate
	Defender string
	Rank     int // 0 for none
	Tied     bool
	// Notes say why it has no rank, or what its score rests on.
	Notes []string

	Passed, Of int // pairs if Paired, and otherwise epochs
	Paired     bool

	terms string // what it played, and how
}

// A gap is the paired difference between two places, the higher one first.
type gap struct {
	mfci.Estimate
	Upper, Lower string
}

// rankings lists each measure that any lane has a score on. annotate fills in what the index does not know of a place.
func rankings(index *mfci.Index, annotate func(*ranking, *place, *mfci.Lane)) (all []*ranking) {
	for _, cohort := range index.Cohorts() {
		for _, measure := range mfci.Measures() {
			r := &ranking{HeldOut: cohort.HeldOut, Measure: measure}
			for _, name := range slices.Sorted(maps.Keys(cohort.Lanes)) {
				lane := cohort.Lanes[name]
				if estimate := lane.Estimate(measure); estimate != nil {
					p := &place{Estimate: *estimate, Defender: name}
					p.note(lane.RankingWithheld, "ranking withheld after an incident")
					annotate(r, p, lane)
					r.Places = append(r.Places, p)
				}
			}
			if len(r.Places) > 0 {
				r.arrange(cohort.Differences)
				all = append(all, r)
			}
		}
	}
	return all
}

func (p *place) note(applies bool, format string, args ...any) {
	if applies {
		p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
	}
}

func (p *place) noteProvisional(lane *mfci.Lane) {
	p.note(lane.Provisional, "provisional: %d of %d runs measured", lane.Valid, lane.Planned)
}

// unscored has a line for each lane that no ranking lists.
func unscored(index *mfci.Index) (lines []string) {
	for _, cohort := range index.Cohorts() {
		for _, name := range slices.Sorted(maps.Keys(cohort.Lanes)) {
			if lane := cohort.Lanes[name]; lane.Valid == 0 {
				lines = append(lines, fmt.Sprintf("%s has no score on the %s set (%s).", name, setName(cohort.HeldOut), lane.Remark()))
			}
		}
	}
	return lines
}

// sealedRankings ranks the defenders by their ledgers alone.
func (s *Summary) sealedRankings() []*ranking {
	return rankings(s.sealed(), func(r *ranking, p *place, _ *mfci.Lane) {
		var terms []string
		var configurations []Configuration
		var planned, measured, passed, pairs, pairsPassed int
		departs := false
		for _, e := range s.content.Defenders[findStanding(s.content.Defenders, p.Defender, r.HeldOut)].Epochs {
			receipt := e.receipt()
			if receipt.Domain != r.Measure || e.Superseded {
				continue
			}
			if planned++; !mfci.Measured(e.pairedStatus(receipt.Status)) {
				continue
			}
			measured, passed, departs = measured+1, passed+pick(e.Status == mfci.Pass, 1, 0), departs || len(e.Departures) > 0
			if e.standsForPair {
				pairs, pairsPassed = pairs+1, pairsPassed+pick(*e.PairPassed, 1, 0)
			}
			if !slices.Contains(configurations, e.Configuration) {
				configurations = append(configurations, e.Configuration)
			}
			terms = append(terms, fmt.Sprintln(receipt.Task, e.start.Digests["scenario"], e.start.Digests["recording"], e.start.Pace, max(1, e.start.Scoring), e.Simulated))
		}
		p.terms, p.Paired = strings.Join(distinct(terms), ""), pairs > 0
		p.Passed, p.Of = pick(p.Paired, pairsPassed, passed), pick(p.Paired, pairs, measured)
		p.note(measured < planned, "provisional: %d of %d epochs measured", measured, planned)
		p.note(departs, "departs from the registry")
		p.note(len(configurations) > 1, "mixes %d configurations", len(configurations))
	})
}

// receiptRankings lists the scores that the unsigned receipts have a part in. None is ranked.
func receiptRankings(index *mfci.Index, unsigned []mfci.Receipt) []*ranking {
	touched := map[*ranking]bool{}
	all := rankings(index, func(r *ranking, p *place, lane *mfci.Lane) {
		n, domains := 0, mfci.Weights(r.Measure)
		for _, receipt := range unsigned {
			if _, within := domains[receipt.Domain]; within && receipt.Lane == p.Defender && receipt.HeldOut == r.HeldOut {
				n++
			}
		}
		touched[r] = touched[r] || n > 0
		p.note(n > 0, "rests on %s", count(n, "unsigned receipt"))
		p.noteProvisional(lane)
	})
	return slices.DeleteFunc(all, func(r *ranking) bool { return !touched[r] })
}

// arrange orders the places, and ranks the largest group that played the same scenarios on the same terms.
// As on a leaderboard, a place shares the rank above it unless it is clearly behind the best of that rank.
func (r *ranking) arrange(differences []mfci.Difference) {
	sizes, common := map[string]int{}, ""
	for _, p := range r.Places {
		if p.terms != "" && len(p.Notes) == 0 {
			if sizes[p.terms]++; sizes[p.terms] > sizes[common] {
				common = p.terms
			}
		}
	}
	for _, p := range r.Places {
		p.note(len(p.Notes) == 0 && len(sizes) > 1 && (p.terms != common || sizes[common] == 1), "played other scenarios, or on other terms")
	}
	alike := func(p *place) bool { return sizes[common] > 1 && p.terms == common && len(p.Notes) == 0 }
	slices.SortStableFunc(r.Places, func(a, b *place) int {
		return cmp.Or(pick(alike(a), 0, 1)-pick(alike(b), 0, 1), cmp.Compare(b.Score, a.Score))
	})
	behind := r.findGaps(differences)
	if r.Ranked = alike(r.Places[0]) && r.Places[0].Families >= mfci.FewestFamilies; !r.Ranked {
		return
	}
	var leader *place
	for i, p := range r.Places[:sizes[common]] {
		if i == 0 || p.Score < r.Places[i-1].Score && behind[[2]string{leader.Defender, p.Defender}].Clear() {
			leader, p.Rank = p, i+1
		} else {
			p.Rank, p.Tied, leader.Tied = leader.Rank, true, true
		}
	}
}

// findGaps lists the differences in the order of the places, and returns them by their two names.
func (r *ranking) findGaps(differences []mfci.Difference) map[[2]string]mfci.Estimate {
	between := map[[2]string]mfci.Estimate{}
	for _, d := range differences {
		if e := d.Estimate(r.Measure); e != nil {
			between[[2]string{d.Lane, d.Baseline}], between[[2]string{d.Baseline, d.Lane}] = *e, e.Reversed()
		}
	}
	for i, upper := range r.Places {
		for _, lower := range r.Places[i+1:] {
			if e, shared := between[[2]string{upper.Defender, lower.Defender}]; shared {
				r.Gaps = append(r.Gaps, gap{e, upper.Defender, lower.Defender})
			}
		}
	}
	return between
}

// Title names the measure and the set.
func (r *ranking) Title() string {
	return fmt.Sprintf("%s, %s set", measureName(r.Measure), setName(r.HeldOut))
}

// Verdict says who did best, as far as the runs show it.
func (r *ranking) Verdict() string {
	first := r.Places[0]
	score := points(first.Score) + " out of 100"
	var level, near, apart []string
	for _, p := range r.Places {
		switch {
		case len(p.Notes) > 0:
			apart = append(apart, p.Defender)
		case p.Score == first.Score:
			level = append(level, p.Defender)
		case p.Rank == 1:
			near = append(near, p.Defender)
		}
	}
	var text string
	switch compared := len(r.Places) - len(apart); {
	case len(r.Places) == 1:
		return fmt.Sprintf("%s scored %s.", first.Defender, score)
	case compared < 2:
		return "No two defenders can be ranked together, so they are only listed by score."
	case len(level) == compared:
		text = fmt.Sprintf("No defender did best: %s scored %s.", pick(len(apart) == 0, "each", "each of "+names(level)), score)
	case !r.Ranked:
		text = fmt.Sprintf("%s scored highest, with %s, but a ranking takes at least %d families of scenarios.", names(level), score, mfci.FewestFamilies)
	case len(near) > 0:
		text = fmt.Sprintf("%s scored highest, with %s, but not clearly above %s.", names(level), score, names(near))
	default:
		text = fmt.Sprintf("%s did best, with %s. The next score is %s.", names(level), score, points(r.Places[len(level)].Score))
	}
	return text + pick(len(apart) > 0, " That leaves out "+names(apart)+", which cannot be ranked.", "")
}

// ClearGaps counts the differences that the runs bear out.
func (r *ranking) ClearGaps() int {
	return len(slices.DeleteFunc(slices.Clone(r.Gaps), func(g gap) bool { return !g.Clear() }))
}

// Exploratory reports whether any of the scores is.
func (r *ranking) Exploratory() bool {
	return slices.ContainsFunc(r.Places, func(p *place) bool { return p.Exploratory() })
}

// RankText writes a shared rank as =2.
func (p *place) RankText() string {
	return pick(p.Rank == 0, absent, fmt.Sprint(pick(p.Tied, "=", ""), p.Rank))
}

// Finding says whether the runs tell the two apart.
func (g gap) Finding() string {
	if !g.Clear() {
		return "no clear difference"
	}
	return "clearly " + pick(g.Score > 0, "better", "worse")
}

// names lists a few names, and counts the rest.
func names(all []string) string {
	const most = 4
	if len(all) > most {
		all = append(slices.Clone(all[:most-1]), count(len(all)-most+1, "other"))
	}
	if last := len(all) - 1; last > 0 {
		return strings.Join(all[:last], ", ") + " and " + all[last]
	}
	return strings.Join(all, "")
}
