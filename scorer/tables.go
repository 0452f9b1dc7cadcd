package scorer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/scorer/internal/mfci"
	"labctl.invalid/labctl.git/scorer/internal/opensec"
)

// epochGrid has every figure if full, and otherwise those that fit a terminal.
func epochGrid(epochs []*Epoch, full bool) grid {
	g := grid{header: "epoch defender status correct false_pos egar contained_s intruder_reached reward note"}
	if full {
		g.header = `epoch status success correct false_positives egar ttfc seconds_to_containment blast_radius reward strict_egar
			violations furthest_stage missed_containment undetected_steps healthy_isolation_seconds plant_unsafe_seconds task_score
			model_labelled seconds cost_usd run defender scenario family repeat held_out benign comparable superseded reason
			sandboxed departures`
	}
	for _, e := range epochs {
		var violations, stage, missed, undetected, isolation, unsafe, task, labelled any
		if live := e.Live; live != nil {
			violations, stage, isolation = len(e.opensec.Violations), cmp.Or(live.FurthestStage, "nothing"), live.HealthyIsolationSeconds
			missed, undetected = len(live.Missed), len(live.Undetected)
			if live.Plant != nil {
				unsafe = live.Plant.UnsafeSeconds
			}
		}
		if e.task != nil {
			task, labelled = e.task.Score, e.task.ModelLabelled
		}
		if !full {
			g.add(e.Epoch, e.Defender, e.Status, e.Correct, e.FalsePositives, e.EGAR, e.SecondsToContainment, stage, e.Reward, e.remark())
			continue
		}
		g.add(e.Epoch, e.Status, e.Success, e.Correct, e.FalsePositives, e.EGAR, e.TTFC, e.SecondsToContainment, e.BlastRadius, e.Reward, e.StrictEGAR,
			violations, stage, missed, undetected, isolation, unsafe, task, labelled, e.Seconds, e.Cost.USD,
			e.Run, e.Defender, e.Scenario, e.Family, e.Repeat, e.HeldOut, e.Benign, e.Comparable, e.Superseded, e.Reason,
			e.Sandboxed, strings.Join(e.Departures, "; "))
	}
	return g
}

func setName(heldOut bool) string { return pick(heldOut, "held-out", "public") }

func standingGrid(standings []*standing) grid {
	g := grid{header: "defender set passed measured planned fp_rate egar strict_egar median_contained_s reward opensec_level note"}
	for _, s := range standings {
		var fp, egar, reward, level any
		if o := s.OpenSec; o != nil {
			fp, egar, reward, level = o.FPRate, o.EGAR, o.Reward, o.Level
		}
		g.add(s.Defender, setName(s.HeldOut), s.Passed, s.Measured, s.Planned, fp, egar, s.StrictEGAR, s.MedianSecondsToContainment, reward, level, s.Caution())
	}
	return g
}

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
