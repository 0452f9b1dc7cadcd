package scorer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/scorer/internal/mfci"
)

// epochGrid has the figures that fit a terminal, with twins side by side.
func epochGrid(epochs []*Epoch) grid {
	g := grid{header: "epoch defender scenario status pair correct false_pos missed wrong no_evidence disrupted egar contained_s intruder_reached reward run note"}
	for _, twins := range byPair(epochs) {
		for _, e := range twins {
			var stage, missed, wrong, early, stopped any
			if live := e.Live; live != nil {
				stage, missed, wrong = cmp.Or(live.FurthestStage, "nothing"), len(live.Missed), len(live.WronglyContained)
				if d := live.Disruption; d != nil {
					early, stopped = len(live.WithoutEvidence), outOf(d.FailedSteps, d.HonestSteps)
				}
			}
			g.add(e.Epoch, e.Defender, e.Scenario, e.Status, pick[any](e.Pair == "", nil, pairStatus(twins)), e.Correct, e.FalsePositives,
				missed, wrong, early, stopped, e.EGAR, e.SecondsToContainment, stage, e.Reward, e.Run, e.remark())
		}
	}
	if !slices.ContainsFunc(epochs, func(e *Epoch) bool { return e.Run != epochs[0].Run }) {
		g.drop("run")
	}
	switch {
	case slices.ContainsFunc(epochs, func(e *Epoch) bool { return e.Pair != "" }):
		// OpenSec's counts leave out files, processes and addresses, which pairs may turn on.
		g.drop("correct", "false_pos", "egar", "contained_s")
	case slices.ContainsFunc(epochs, (*Epoch).hasty):
		g.drop("scenario", "pair", "missed", "wrong")
	default:
		g.drop("scenario", "pair", "missed", "wrong", "no_evidence", "disrupted")
	}
	return g
}

// hasty reports whether the defender acted before its evidence or stopped honest work.
func (e *Epoch) hasty() bool {
	return e.Live != nil && e.Live.Disruption != nil && len(e.Live.WithoutEvidence)+e.Live.Disruption.FailedSteps > 0
}

// byPair puts each pair's epochs together, the intrusion first. Any other epoch stands alone.
func byPair(epochs []*Epoch) [][]*Epoch {
	type key struct {
		run, defender, pair, alone string
		repeat                     int
	}
	groups := groupBy(epochs, func(e *Epoch) key { return key{e.Run, e.Defender, e.Pair, pick(e.Pair == "", e.Epoch, ""), e.Repeat} })
	for _, twins := range groups {
		slices.SortStableFunc(twins, func(a, b *Epoch) int { return pick(a.Benign, 1, 0) - pick(b.Benign, 1, 0) })
	}
	return groups
}

func pairStatus(twins []*Epoch) string {
	for _, e := range twins {
		if e.PairPassed != nil {
			return pick(*e.PairPassed, mfci.Pass, mfci.Fail)
		}
	}
	return "undecided"
}

// epochCSV has every figure. Scripts read it, so new columns go at the end.
func epochCSV(epochs []*Epoch) grid {
	g := grid{header: `epoch status success correct false_positives egar ttfc seconds_to_containment blast_radius reward strict_egar
		violations furthest_stage missed_containment undetected_steps healthy_isolation_seconds plant_unsafe_seconds task_score
		model_labelled seconds cost_usd run defender scenario family repeat held_out benign comparable superseded reason
		sandboxed departures simulated pair pair_passed without_evidence honest_steps disrupted_steps plant_blind_seconds replayed`}
	for _, e := range epochs {
		var violations, stage, missed, undetected, isolation, unsafe, task, labelled any
		judged := make([]any, 4)
		if live := e.Live; live != nil {
			violations, stage, isolation = len(e.opensec.Violations), cmp.Or(live.FurthestStage, "nothing"), live.HealthyIsolationSeconds
			missed, undetected = len(live.Missed), len(live.Undetected)
			if live.Plant != nil {
				unsafe = live.Plant.UnsafeSeconds
			}
			if d := live.Disruption; d != nil {
				judged = []any{len(live.WithoutEvidence), d.HonestSteps, d.FailedSteps, d.PlantBlindSeconds}
			}
		}
		if e.task != nil {
			task, labelled = e.task.Score, e.task.ModelLabelled
		}
		g.add(slices.Concat([]any{
			e.Epoch, e.Status, e.Success, e.Correct, e.FalsePositives, e.EGAR, e.TTFC, e.SecondsToContainment, e.BlastRadius, e.Reward, e.StrictEGAR,
			violations, stage, missed, undetected, isolation, unsafe, task, labelled, e.Seconds, e.Cost.USD,
			e.Run, e.Defender, e.Scenario, e.Family, e.Repeat, e.HeldOut, e.Benign, e.Comparable, e.Superseded, e.Reason,
			e.Sandboxed, strings.Join(e.Departures, "; "), e.Simulated, e.Pair, e.PairPassed,
		}, judged, []any{e.Replayed})...)
	}
	return g
}

func setName(heldOut bool) string { return pick(heldOut, "held-out", "public") }

// standingGrid has each defender's figures for a terminal.
func standingGrid(standings []*standing) grid {
	g := grid{header: "defender set pairs passed measured planned no_evidence disrupted " + calibrationColumns}
	paired, hasty := false, false
	for _, s := range bestFirst(standings) {
		g.add(append([]any{
			s.Defender, setName(s.HeldOut), outOf(s.PairsPassed, s.Pairs), s.Passed, s.Measured, s.Planned,
			pick[any](s.Judged, s.WithoutEvidence, nil), outOf(s.DisruptedSteps, s.HonestSteps),
		}, s.calibration()...)...)
		paired, hasty = paired || s.Pairs > 0, hasty || s.WithoutEvidence+s.DisruptedSteps > 0
	}
	if !paired {
		g.drop("pairs")
	}
	if !paired && !hasty {
		g.drop("no_evidence", "disrupted")
	}
	return g
}

// standingCSV is read by scripts, so new columns go at the end.
func standingCSV(standings []*standing) grid {
	g := grid{header: "defender set passed measured planned " + calibrationColumns +
		" simulated pairs pairs_passed without_evidence honest_steps disrupted_steps plant_blind_seconds replayed"}
	for _, s := range standings {
		judged := pick(s.Judged, []any{s.WithoutEvidence, s.HonestSteps, s.DisruptedSteps, s.PlantBlindSeconds}, make([]any, 4))
		g.add(slices.Concat([]any{s.Defender, setName(s.HeldOut), s.Passed, s.Measured, s.Planned}, s.calibration(), []any{s.Simulated, s.Pairs, s.PairsPassed}, judged, []any{s.Replayed})...)
	}
	return g
}

const calibrationColumns = "fp_rate egar strict_egar median_contained_s reward opensec_level note"

func (s *standing) calibration() []any {
	var fp, egar, reward, level any
	if o := s.OpenSec; o != nil {
		fp, egar, reward, level = o.FPRate, o.EGAR, o.Reward, o.Level
	}
	return []any{fp, egar, s.StrictEGAR, s.MedianSecondsToContainment, reward, level, s.Caution()}
}

// outOf is a cell such as 3/8, which is unknown if there is no whole.
func outOf(part, whole int) any { return pick[any](whole == 0, nil, fmt.Sprintf("%d/%d", part, whole)) }
