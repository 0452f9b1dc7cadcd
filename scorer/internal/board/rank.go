package board

import (
	"cmp"
	"fmt"
	"slices"

	"labctl.invalid/labctl.git/scorer/internal/mfci"
)

// Row is one defender's results on a board, over all its runs there.
type Row struct {
	// Rank is nil for people, and where Notes say why. Tied rows share it.
	Rank     *int     `json:"rank"`
	Tied     bool     `json:"tied"`
	Defender string   `json:"defender"`
	Players  []Player `json:"configurations"`

	Score    *float64       `json:"score"` // from 0 to 100
	CI       *mfci.Interval `json:"ci"`    // nil with fewer than two families
	Families int            `json:"families"`
	Measured int            `json:"measured"`
	Planned  int            `json:"planned"`
	// Pairs counts the pairs that are decided.
	Pairs       int `json:"pairs"`
	PairsPassed int `json:"pairs_passed"`

	Cost        mfci.Cost            `json:"cost"`
	USDPerEpoch *float64             `json:"usd_per_epoch"`
	Metered     bool                 `json:"metered"` // otherwise the cost is the defender's own word
	Safety      map[string]mfci.Rate `json:"safety"`

	Notes []string `json:"notes"`
	Runs  []string `json:"runs"`

	lane     string
	entries  []entry
	rankable bool
}

// rank makes the board's rows. A row shares the rank of the rows above it
// unless its paired difference from the best of them has an interval below zero.
func (b *Board) rank(seed uint64) error {
	var receipts []mfci.Receipt
	for _, e := range b.entries {
		row := b.rowOf(e)
		row.entries = append(row.entries, e)
		for _, epoch := range e.epochs {
			epoch.Receipt.Lane = row.lane
			receipts = append(receipts, epoch.Receipt)
		}
	}
	index, err := mfci.Aggregate(receipts, seed)
	if err != nil {
		return err
	}
	for _, row := range b.Rows {
		row.fill(index.Lanes[row.lane], b.Conditions)
	}
	slices.SortStableFunc(b.Rows, compareRows)
	var leader *Row
	for i, row := range b.Rows {
		switch {
		case !row.rankable:
			return nil
		case i == 0 || *row.Score < *b.Rows[i-1].Score && differ(index.Differences, b.Domain, leader, row):
			leader, row.Rank = row, new(i+1)
		default:
			row.Rank, row.Tied, leader.Tied = leader.Rank, true, true
		}
	}
	return nil
}

// rowOf pools the runs of one name and configuration.
func (b *Board) rowOf(e entry) *Row {
	players := e.players()
	i := slices.IndexFunc(b.Rows, func(r *Row) bool { return r.Defender == e.defender && slices.Equal(r.Players, players) })
	if i < 0 {
		i, b.Rows = len(b.Rows), append(b.Rows, &Row{Defender: e.defender, Players: players, lane: fmt.Sprint(len(b.Rows))})
	}
	return b.Rows[i]
}

func (r *Row) fill(lane *mfci.Lane, c Conditions) {
	domain := lane.Domains[c.Domain]
	r.Score, r.Families, r.Measured, r.Planned = domain.Score, domain.Families, lane.Valid, lane.Planned
	r.Cost, r.Safety, r.Notes = lane.Cost, lane.Safety, []string{}
	if domain.Families > 1 {
		r.CI = domain.CI
	}
	played, metered := 0, 0
	for _, e := range r.entries {
		for _, epoch := range e.epochs {
			if !slices.Contains(r.Runs, epoch.Run) {
				r.Runs = append(r.Runs, epoch.Run)
			}
			if epoch.Start != nil {
				played++
			}
			if epoch.Metered {
				metered++
			}
			r.addPair(epoch.PairPassed)
		}
	}
	if r.Metered = metered == played; r.Cost.USD.Total != nil {
		r.USDPerEpoch = new(*r.Cost.USD.Total / float64(played))
	}
	note := func(applies bool, format string, args ...any) {
		if applies {
			r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
		}
	}
	note(lane.RankingWithheld, "ranking withheld after an incident")
	note(lane.Provisional, "provisional: %d of %d epochs measured", lane.Valid, lane.Planned)
	note(slices.ContainsFunc(r.entries, entry.departs), "departs from the registry")
	note(slices.ContainsFunc(r.entries, func(e entry) bool { return e.uneven }), "a scenario changed between its repeats")
	note(len(r.Players) > 1, "mixes %d configurations", len(r.Players))
	r.rankable = len(r.Notes) == 0 && r.Score != nil && c.Track != Human
	note(domain.Exploratory, "exploratory")
}

func (r *Row) addPair(passed *bool) {
	if passed == nil {
		return
	}
	if r.Pairs++; *passed {
		r.PairsPassed++
	}
}

func compareRows(a, b *Row) int {
	order := func(r *Row) []float64 {
		if r.Score == nil {
			return []float64{2, 0}
		} else if !r.rankable {
			return []float64{1, -*r.Score}
		}
		return []float64{0, -*r.Score}
	}
	return cmp.Or(slices.Compare(order(a), order(b)), cmp.Compare(a.Defender, b.Defender))
}

// differ reports whether the interval of two rows' paired difference leaves out zero.
func differ(differences []mfci.Difference, domain string, a, b *Row) bool {
	return slices.ContainsFunc(differences, func(d mfci.Difference) bool {
		ci := d.Domains[domain].CI
		between := d.Lane == a.lane && d.Baseline == b.lane || d.Lane == b.lane && d.Baseline == a.lane
		return between && ci != nil && (ci[0] > 0 || ci[1] < 0)
	})
}
