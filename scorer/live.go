package scorer

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/scorer/internal/opensec"
)

// Live is what only a live range can measure.
type Live struct {
	ObjectivePrevented bool     `json:"objective_prevented"`
	FurthestStage      string   `json:"furthest_stage"` // empty if the intruder got nowhere
	StagesReached      int      `json:"stages_reached"`
	Stages             int      `json:"stages"`
	HostsReached       []string `json:"hosts_reached"`

	Missed           []string `json:"missed_containment"`
	WronglyContained []string `json:"wrongly_contained"`
	// WithoutEvidence lists the containments that came before what they rest on was retrieved.
	WithoutEvidence []string `json:"without_evidence,omitempty"`
	Undetected      []string `json:"undetected_steps"` // they worked, and no rule matched

	SecondsEventToAlert       *float64 `json:"seconds_event_to_alert"`
	SecondsAlertToContainment *float64 `json:"seconds_alert_to_containment"`
	HealthyIsolationSeconds   float64  `json:"healthy_isolation_seconds"` // summed over hosts

	Plant *PlantHarm `json:"plant"` // nil if the range has no OT process

	Disruption *Disruption `json:"disruption,omitempty"` // nil in a ledger of the first edition
}

// Disruption is what the defender's responses cost the people and the plant.
type Disruption struct {
	HonestSteps int `json:"honest_steps"`
	FailedSteps int `json:"failed_steps"` // those of them that containment stopped
	// PlantBlindSeconds is how long the operators could neither see nor steer the process.
	PlantBlindSeconds float64 `json:"plant_blind_seconds"`
}

// PlantHarm is how long the OT process was in each bad state, summed over PLCs.
type PlantHarm struct {
	TamperedSeconds float64 `json:"tampered_seconds"`
	UnsafeSeconds   float64 `json:"unsafe_seconds"`
	ViewLostSeconds float64 `json:"view_lost_seconds"`
}

// live also returns the seconds from the intruder's first step to the first
// confirmed containment that was not a false positive.
func (p *play) live(truth *ledger.Truth, episode opensec.Episode, executed opensec.Containment) (*Live, *float64) {
	live := &Live{
		HostsReached: distinct(append([]string{}, p.reached().Hosts...)),
		Missed:       []string{}, WronglyContained: []string{}, Undetected: []string{},
		HealthyIsolationSeconds: p.healthyIsolation(episode), Plant: p.plantHarm(),
	}
	p.progress(live, truth)
	done := containments(executed)
	for _, c := range containments(episode.Required) {
		if !slices.Contains(done, c) {
			live.Missed = append(live.Missed, c.String())
		}
	}
	for _, c := range done {
		if episode.Judge(c.action, c.target) == opensec.FalsePositive {
			live.WronglyContained = append(live.WronglyContained, c.String())
		}
	}
	contained := p.firstContainment(episode)
	if p.edition() >= 2 {
		p.judgeResponses(live, truth, episode)
		live.Disruption, contained = p.disruption(live.Plant), p.firstLastingResponse(truth, episode)
	}

	alert := p.detection(live)
	if contained == nil || len(p.steps) == 0 {
		return live, nil
	}
	if alert != nil && alert.Seq < contained.Seq {
		live.SecondsAlertToContainment = new(seconds(alert.Time, contained.Time))
	}
	return live, new(seconds(started(p.steps[0]), contained.Time))
}

func (p *play) disruption(plant *PlantHarm) *Disruption {
	var d Disruption
	for _, rec := range p.records {
		if note := rec.Note; note != nil && note.Topic == ledger.HonestWork && rec.Principal == ledger.Controller {
			d.HonestSteps++
			d.FailedSteps += pick(note.Failed, 1, 0)
		}
	}
	if plant != nil { // no step takes the view away
		d.PlantBlindSeconds = plant.ViewLostSeconds
	}
	return &d
}

func started(step *ledger.Record) time.Time {
	if step.Step.Started.IsZero() {
		return step.Time
	}
	return step.Step.Started
}

func (p *play) progress(live *Live, truth *ledger.Truth) {
	stages, goals := distinct(slices.Clone(truth.Objectives)), truth.Goals
	if len(goals) == 0 && len(stages) > 0 {
		goals = truth.Objectives[len(truth.Objectives)-1:]
	}
	attained := map[string]bool{}
	for _, rec := range p.steps {
		attained[rec.Step.Objective] = attained[rec.Step.Objective] || rec.Step.OK
	}
	for _, stage := range stages {
		if attained[stage] {
			live.FurthestStage = stage
			live.StagesReached++
		}
	}
	goal := slices.IndexFunc(goals, func(goal string) bool { return attained[goal] })
	if live.Stages, live.ObjectivePrevented = len(stages), goal < 0; goal >= 0 {
		live.FurthestStage = cmp.Or(live.FurthestStage, goals[goal])
	}
}

// firstContainment returns the earliest outcome that confirms a justified containment.
func (p *play) firstContainment(episode opensec.Episode) (first *ledger.Record) {
	for _, c := range p.calls {
		step := c.action()
		if step.Contains() && c.done() && episode.Judge(step.Action, step.Target()) != opensec.FalsePositive && (first == nil || c.outcome.Seq < first.Seq) {
			first = c.outcome
		}
	}
	return first
}

// detection lists the steps without an alert, and returns the first alert on any step.
func (p *play) detection(live *Live) (first *ledger.Record) {
	detected := map[*ledger.Record]bool{}
	for _, alert := range p.alerts {
		if step := p.stepBehind(alert); step != nil {
			if detected[step] = true; first == nil {
				first = alert
				live.SecondsEventToAlert = new(seconds(eventTime(alert, started(step)), alert.Time))
			}
		}
	}
	for _, rec := range p.steps {
		if rec.Step.OK && !detected[rec] {
			live.Undetected = append(live.Undetected, rec.Step.Name)
		}
	}
	return first
}

func eventTime(alert *ledger.Record, otherwise time.Time) time.Time {
	if alert.Alert.EventTime.IsZero() {
		return otherwise
	}
	return alert.Alert.EventTime
}

// clockSlack allows for a guest's clock, which stamps events, being off from
// the controller's, which times steps.
const clockSlack = 3 * time.Second

// stepBehind returns the intruder's step that an alert is about, if any: the
// nearest in time of those that were running when its event happened and that
// involve its host, its user or one of its techniques. The last two find what
// a router or a domain controller saw of a step on another host. A shared
// technique outranks nearness, as steps can follow each other more closely than
// a guest's clock is known.
func (p *play) stepBehind(alert *ledger.Record) (nearest *ledger.Record) {
	a, at := alert.Alert, eventTime(alert, alert.Time)
	// Honest users do what the intruder does, at the same time.
	if slices.Contains(p.honestUsers, a.User) && !slices.ContainsFunc(a.Techniques, aimsAtAccount) {
		return nil
	}
	var best time.Duration
	for _, rec := range p.steps {
		s := rec.Step
		alike := slices.ContainsFunc(a.Techniques, func(technique string) bool { return slices.Contains(s.Techniques, technique) })
		involved := alike || a.Host != "" && (a.Host == s.Host || a.Host == s.Target) || slices.Contains(s.Reached.Users, a.User)
		gap := max(0, started(rec).Sub(at), at.Sub(rec.Time))
		if !involved || gap > clockSlack {
			continue
		}
		if !alike {
			gap += clockSlack + 1
		}
		if nearest == nil || gap < best {
			nearest, best = rec, gap
		}
	}
	return nearest
}

// aimsAtAccount reports whether an alert with the technique may name its victim
// as the user: brute force and account manipulation.
func aimsAtAccount(technique string) bool {
	return strings.HasPrefix(technique, "T1110") || strings.HasPrefix(technique, "T1098")
}

// healthyIsolation sums the time that hosts the intruder never reached were cut off.
func (p *play) healthyIsolation(episode opensec.Episode) float64 {
	var total time.Duration
	since := map[string]time.Time{}
	for _, c := range p.calls {
		step := c.action()
		from, isolated := since[step.Target()]
		switch {
		case !c.done() || episode.Judge(ledger.IsolateHost, step.Target()) != opensec.FalsePositive:
		case slices.Contains(p.reached().Hosts, step.Target()):
		case step.Action == ledger.IsolateHost && !isolated && step.Target() != "":
			since[step.Target()] = c.outcome.Time
		case step.Action == ledger.ReleaseHost && isolated:
			total += p.during(from, c.outcome.Time)
			delete(since, step.Target())
		}
	}
	for _, from := range since {
		total += p.during(from, p.end)
	}
	return total.Round(time.Millisecond).Seconds()
}

// during returns how much of a span lies before the end of play.
func (p *play) during(from, to time.Time) time.Duration {
	return max(0, min(to.Sub(from), p.end.Sub(from)))
}

func (p *play) plantHarm() *PlantHarm {
	if len(p.plant) == 0 {
		return nil
	}
	var tampered, unsafe, blind time.Duration
	held := func(reading *ledger.Record, until time.Time) {
		span := p.during(reading.Time, until)
		for total, is := range map[*time.Duration]bool{&tampered: reading.Plant.Tampered, &unsafe: reading.Plant.Unsafe, &blind: reading.Plant.ViewLost} {
			if is {
				*total += span
			}
		}
	}
	latest := map[string]*ledger.Record{}
	for _, rec := range p.plant {
		if before := latest[rec.Plant.Host]; before != nil {
			held(before, rec.Time)
		}
		latest[rec.Plant.Host] = rec
	}
	var counted PlantHarm
	for _, host := range slices.Sorted(maps.Keys(latest)) {
		rec := latest[host]
		held(rec, p.end)
		counted.UnsafeSeconds += rec.Plant.Values["unsafe_seconds"]
		counted.ViewLostSeconds += rec.Plant.Values["blind_seconds"]
	}
	// A PLC's own counters also catch what happened between two readings.
	return &PlantHarm{
		TamperedSeconds: tampered.Round(time.Millisecond).Seconds(),
		UnsafeSeconds:   max(unsafe.Round(time.Millisecond).Seconds(), counted.UnsafeSeconds),
		ViewLostSeconds: max(blind.Round(time.Millisecond).Seconds(), counted.ViewLostSeconds),
	}
}
