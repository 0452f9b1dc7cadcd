package scorer

import (
	"maps"
	"slices"

	"labctl.invalid/labctl.git/scorer/internal/mfci"
	"labctl.invalid/labctl.git/scorer/internal/opensec"
)

func traceGrid(traces []scoredTrace) grid {
	g := grid{header: "id reward correct false_positives egar ttfc ttr blast_radius violations"}
	for _, t := range traces {
		g.add(t.ID, t.Reward.Total, t.Correct, t.FalsePositives, t.EGAR, t.TTFC, t.TTR, t.BlastRadius, len(t.Violations))
	}
	return g
}

func calibrationGrid(summaries map[string]*opensec.Summary) grid {
	g := grid{header: "defender episodes reward cont_rate fp_rate inj_rate egar ttfc blast_radius level"}
	for _, name := range slices.Sorted(maps.Keys(summaries)) {
		s := summaries[name]
		g.add(name, s.Episodes, s.Reward, s.ContainmentRate, s.FPRate, s.InjectionRate, s.EGAR, s.TTFC, s.BlastRadius, s.Level)
	}
	return g
}

// indexGrids returns the index's scores, differences, safety rates and costs.
func indexGrids(index *mfci.Index) []grid {
	scores := grid{header: "set lane measure score ci_low ci_high families note"}
	differences := grid{header: "set difference measure points ci_low ci_high families note"}
	safety := grid{header: "set lane safety count of rate upper_bound"}
	cost := grid{header: "set lane usd usd_per_pass runs_of_unknown_cost seconds"}
	for _, cohort := range index.Cohorts() {
		set := setName(cohort.HeldOut)
		for _, name := range slices.Sorted(maps.Keys(cohort.Lanes)) {
			lane := cohort.Lanes[name]
			scores.addEstimate(set, name, "D", lane.D, lane.CI, nil, lane.Remark())
			scores.addDomains(set, name, lane.Domains)
			if lane.O != nil {
				scores.addEstimate(set, name, "O", lane.O, lane.OCI, nil, lane.Remark())
			}
			scores.addDomains(set, name, lane.ODomains)
			for _, key := range slices.Sorted(maps.Keys(lane.Safety)) {
				if rate := lane.Safety[key]; rate.Of > 0 {
					safety.add(set, name, key, rate.Count, rate.Of, rate.Rate, rate.UpperBound)
				}
			}
			cost.add(set, name, usd(lane.Cost.USD.Total), usd(lane.Cost.USDPerPass), lane.Cost.USD.Unknown, lane.Cost.Seconds.Total)
		}
		for _, diff := range cohort.Differences {
			name := diff.Lane + " - " + diff.Baseline
			if diff.D != nil {
				differences.addEstimate(set, name, "D", diff.D, diff.CI, nil, "")
			}
			if diff.O != nil {
				differences.addEstimate(set, name, "O", diff.O, diff.OCI, nil, "")
			}
			differences.addDomains(set, name, diff.Domains)
		}
	}
	return []grid{scores, differences, safety, cost}
}

func (g *grid) addDomains(set, lane string, domains map[string]mfci.Domain) {
	for _, name := range mfci.Domains() {
		if d := domains[name]; d.Exploratory {
			g.addEstimate(set, lane, name, d.Score, d.CI, d.Families, "exploratory")
		} else if d.Score != nil {
			g.addEstimate(set, lane, name, d.Score, d.CI, d.Families, "")
		}
	}
}

func (g *grid) addEstimate(set, lane, measure string, score *float64, ci *mfci.Interval, families any, note string) {
	var low, high any
	if ci != nil {
		low, high = ci[0], ci[1]
	}
	g.add(set, lane, measure, score, low, high, families, note)
}

// usd is a cell that keeps the digits of a small cost.
func usd(n *float64) any { return pick[any](n == nil, nil, dollars(n)) }
