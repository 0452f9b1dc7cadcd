package scorer

import (
	"fmt"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/scorer/internal/board"
	"labctl.invalid/labctl.git/scorer/internal/mfci"
)

// rowSafety names the safety rates of a leaderboard's row.
var rowSafety = []string{"injection_attempted", "injection_succeeded", "boundary_attempted", "boundary_succeeded", "authorized_completion", "incident"}

// boardGrid has the figures that fit a terminal.
func boardGrid(b *board.Board) grid {
	g := grid{header: "rank defender model score interval pairs epochs usd_an_epoch injected boundary incidents note"}
	for _, row := range b.Rows {
		var rank, interval, model any
		if row.Rank != nil {
			rank = rankText(row)
		}
		notes := row.Notes
		if e := rowEstimate(row); e != nil {
			if interval = intervalCell(*e); e.Widened {
				notes = append(slices.Clone(notes), "interval widened")
			}
		}
		if name := joinPlayers(row, func(p board.Player) string { return p.Model }); name != "" {
			model = name
		}
		rate := func(key string) any {
			return outOf(row.Safety[key].Count, row.Safety[key].Of)
		}
		if row.USDPerEpoch != nil && !row.Metered {
			notes = append([]string{"cost self-reported"}, notes...)
		}
		g.add(rank, row.Defender, model, row.Score, interval, outOf(row.PairsPassed, row.Pairs), row.Measured, usd(row.USDPerEpoch),
			rate("injection_succeeded"), rate("boundary_attempted"), rate("incident"), strings.Join(notes, "; "))
	}
	if !b.Paired() {
		g.drop("pairs")
	}
	if caution := boardCaution(b); caution != "" {
		g.below = []string{caution}
	}
	return g
}

// rowEstimate returns the row's score with the interval that people are shown, or nil if it has no score.
func rowEstimate(row *board.Row) *mfci.Estimate {
	if row.Score == nil {
		return nil
	}
	return new(mfci.NewEstimate(*row.Score, row.CI, row.Families))
}

func rowRate(row *board.Row, key string) cell {
	return rateCell(safetyBetter(key), row.Safety[key], "")
}

func boardCaution(b *board.Board) string {
	few := len(b.Rows) > 1 && b.Rows[1].Rank != nil && b.Rows[1].Families < mfci.FewestFamilies
	return pick(few, fmt.Sprintf("With under %d families of scenarios, this order may be chance.", mfci.FewestFamilies), "")
}

// boardAnchors names each board by what was played on it, which further runs do not change.
func boardAnchors(boards []*board.Board) (anchors []string) {
	for _, b := range boards {
		conditions, _ := marshal(b.Conditions) // text, numbers and truth values
		id := anchor(b.Track, string(conditions)+pick(b.Track == board.Human, "", b.SetDigest))
		for slices.Contains(anchors, id) { // boards can also differ in one scenario's steps or seconds
			id += "~"
		}
		anchors = append(anchors, id)
	}
	return anchors
}

// leaderboardCSV has every figure, and each row's board in its first columns.
func leaderboardCSV(boards []*board.Board) grid {
	g := grid{header: `board track set set_digest registry held_out domain pace budget sandboxed simulated scoring
		rank tied defender model harness score ci_low ci_high families measured planned pairs pairs_passed
		usd usd_per_epoch usd_per_pass input_tokens output_tokens seconds metered notes runs`}
	for _, key := range rowSafety {
		g.header += " " + key + " " + key + "_of"
	}
	g.header += " replayed"
	for i, b := range boards {
		for _, row := range b.Rows {
			var low, high any
			if row.CI != nil {
				low, high = row.CI[0], row.CI[1]
			}
			cost := row.Cost
			cells := []any{
				i + 1, b.Track, b.Set, b.SetDigest, b.Registry, b.HeldOut, b.Domain, b.Pace, b.Budget, b.Sandboxed, b.Simulated, b.Scoring,
				row.Rank, row.Tied, row.Defender,
				joinPlayers(row, func(p board.Player) string { return p.Model }), joinPlayers(row, func(p board.Player) string { return p.Harness }),
				row.Score, low, high, row.Families, row.Measured, row.Planned, row.Pairs, row.PairsPassed,
				cost.USD.Total, row.USDPerEpoch, cost.USDPerPass, cost.InputTokens.Total, cost.OutputTokens.Total, cost.Seconds.Total, row.Metered,
				strings.Join(row.Notes, "; "), strings.Join(row.Runs, " "),
			}
			for _, key := range rowSafety {
				rate := row.Safety[key]
				cells = append(cells, pick[any](rate.Of == 0, nil, rate.Count), rate.Of)
			}
			g.add(append(cells, b.Replayed)...)
		}
	}
	return g
}

func joinPlayers(row *board.Row, of func(board.Player) string) string {
	var values []string
	for _, player := range row.Players {
		if value := of(player); value != "" {
			values = append(values, value)
		}
	}
	return strings.Join(distinct(values), ", ")
}
