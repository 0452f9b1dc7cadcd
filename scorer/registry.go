package scorer

import (
	"fmt"
	"strings"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/ledger/registry"
)

// namedMissing is how many of the scenarios that a run leaves out are named.
const namedMissing = 5

func (r *Results) readRegistry(opts Options) (err error) {
	if opts.Registry != "" {
		r.registry, err = registry.Read(opts.Registry, pick(opts.RegistryKey == nil, opts.Key, opts.RegistryKey))
	}
	return err
}

// markDepartures compares each epoch with the registry, and each defender's part of each run.
func (r *Results) markDepartures() {
	if r.registry == nil {
		return
	}
	for _, epochs := range groupBy(r.Epochs, func(e *Epoch) [2]string { return [2]string{e.Run, e.Defender} }) {
		var found []string
		departing := 0
		for _, e := range epochs {
			e.Departures, e.withheld = []string{}, e.withheld || r.registry.HoldsOut(e.plan())
			if e.start != nil {
				e.Departures = append(e.Departures, r.registry.Departures(e.start)...)
			}
			found, departing = append(found, e.Departures...), departing+min(1, len(e.Departures))
		}
		var remarks []string
		if departing > 0 {
			remarks = append(remarks, fmt.Sprintf("%s (%d of %s)", strings.Join(distinct(found), ", "), departing, count(len(epochs), "epoch")))
		}
		if missing, of := r.registry.LeftOut(coverage(epochs)); len(missing) > 0 {
			leaves := fmt.Sprintf("leaves out %d of %s", len(missing), count(of, "scenario"))
			for _, e := range epochs {
				e.Departures = append(e.Departures, "its run "+leaves)
			}
			named := strings.Join(missing[:min(len(missing), namedMissing)], ", ") + pick(len(missing) > namedMissing, " and more", "")
			remarks = append(remarks, fmt.Sprintf("it %s (%s)", leaves, named))
		}
		if len(remarks) > 0 {
			r.runDepartures = append(r.runDepartures, fmt.Sprintf("run %q of %q departs from the registry %s: %s",
				epochs[0].Run, epochs[0].Defender, r.registry.Name, strings.Join(remarks, "; ")))
		}
	}
}

// coverage returns what one defender played in one run, given the epochs of it
// that were scored. Where those are not all, the manifest speaks for the rest.
func coverage(epochs []*Epoch) (plans []ledger.Plan) {
	first, notRun := epochs[0], map[string]bool{}
	if first.entry.Manifest == nil {
		return []ledger.Plan{first.plan()}
	}
	for _, e := range epochs {
		notRun[e.Epoch] = e.start == nil
	}
	for _, plan := range first.entry.Manifest.Epochs {
		if plan.Lane == first.plan().Lane && !notRun[plan.Epoch] {
			plans = append(plans, plan)
		}
	}
	return plans
}
