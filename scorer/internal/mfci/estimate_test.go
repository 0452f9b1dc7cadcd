package mfci

import (
	"math"
	"testing"
)

// With families that pass or fail whole, the share of intervals that hold the true score can be summed exactly.
func TestShownIntervalsHoldScoresNearTheEndsOfTheScale(t *testing.T) {
	const families, truth = 11, 0.9
	var raw, shown float64
	chance := math.Pow(1-truth, families)
	for passed := range families + 1 {
		values := make([]float64, families)
		for i := range passed {
			values[i] = 1
		}
		_, _, domains := defence.estimate(map[string][]float64{DetectRespond: values}, 1)
		d := domains[DetectRespond]
		for total, ci := range map[*float64]*Interval{&raw: d.CI, &shown: d.asScore().CI} {
			if ci[0] <= 100*truth && 100*truth <= ci[1] {
				*total += chance
			}
		}
		chance *= float64(families-passed) / float64(passed+1) * truth / (1 - truth)
	}
	t.Logf("the bootstrap's interval holds the score in %.1f%% of runs, and the shown one in %.1f%%", 100*raw, 100*shown)
	if raw > 0.75 || shown < 0.95 {
		t.Error("want under 75% and over 95%")
	}
}

func TestAUnanimousDifferenceIsClearFromFiveFamilies(t *testing.T) {
	for families := 1; families <= 6; families++ {
		d := Difference{Domains: map[string]Domain{DetectRespond: {Score: new(-100.0), CI: &Interval{-100, -100}, Families: families}}}
		e := d.Estimate(DetectRespond).Reversed()
		if e.Score != 100 || e.Clear() != (families >= 5) || e.CI != nil && (e.CI[0] > 0) != e.Clear() {
			t.Errorf("%d families: got %+v, %v", families, e, e.CI)
		}
	}
}

func TestAnAxisOfPassesAloneIsNotCertain(t *testing.T) {
	families := map[string][]float64{}
	for _, domain := range defence.domains() {
		families[domain] = []float64{1, 1, 1, 1}
	}
	e := newLane(nil, nil, families, 1).Estimate(Defence)
	if want := 100 * math.Pow(0.05, 0.25); !e.Widened || math.Abs(e.CI[0]-want) > 1e-9 || e.CI[1] != 100 {
		t.Errorf("got %v, want %v to 100", e.CI, want)
	}
	families["repair"] = []float64{1}
	if e := newLane(nil, nil, families, 1).Estimate(Defence); e.CI != nil || e.Families != 1 {
		t.Errorf("with one family of a domain: %+v", e)
	}
}
