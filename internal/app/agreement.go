package app

import (
	"maps"
	"slices"

	"labctl.invalid/labctl.git/scorer"
)

// Agreement compares the quick mode with VMs, over the epochs that both measured.
type Agreement struct {
	Epochs int `json:"epochs"`
	// Verdicts counts those with one status, and Alerts those whose defender was
	// met by the same alerts on the same hosts.
	Verdicts int `json:"same_verdict"`
	Alerts   int `json:"same_alerts"`
}

func compare(simulated, measured []*scorer.Epoch) *Agreement {
	var a Agreement
	for _, live := range measured {
		i := slices.IndexFunc(simulated, func(e *scorer.Epoch) bool { return e.Scenario == live.Scenario && e.Repeat == live.Repeat })
		if i < 0 {
			continue
		}
		if a.Epochs++; simulated[i].Status == live.Status {
			a.Verdicts++
		}
		if maps.Equal(opening(simulated[i]), opening(live)) {
			a.Alerts++
		}
	}
	return &a
}

// opening counts what had been raised before the defender's first call.
func opening(e *scorer.Epoch) map[string]int {
	raised := map[string]int{}
	for _, event := range e.Timeline {
		if event.Side == "defender" {
			break
		}
		if event.Side == "detection" {
			raised[event.Title]++
		}
	}
	return raised
}
