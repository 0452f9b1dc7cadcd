package scorer

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/secops"
)

// What a report shows of one epoch. The ledger holds the rest.
const (
	shownRecords     = 2000
	shownRecordBytes = 3000
	shownPerFigure   = 12
)

// shortestSpan is the fewest seconds that an epoch's chart covers. A simulated epoch can be that short.
const shortestSpan = 0.1

// unknownTier stands for the injections of an epoch whose ground truth an export left out.
const unknownTier = 0

// epochDetail is an epoch's part of the report. Each is written before the
// next is read, so only one ledger is in memory at a time.
type epochDetail struct {
	*Epoch
	Anchor     string
	Open       bool
	Order      int    // its place in the list before any sorting
	Topics     string // the keys, parted by spaces
	PairStatus string
	Remark     string
	Verdict    *secops.Verdict
	Answer     []figure
	Figures    []figure
	Events     []Event
	Span       float64 // the seconds that the chart covers
	Sides      []string
	Records    []shownRecord
	Omitted    int

	Withheld     bool // it is held out, so there are figures and no text
	Turns        []turn
	OmittedTurns int
	TurnOf       map[int]int // the turn that led to a record

	// Packed is the whole detail, for the script to unpack. The other fields then hold only its gist.
	Packed string

	tiers []int // of the injections that were planted
}

// A figure is a number with the records that it was computed from.
type figure struct {
	Name, Value, Tone string
	Records           []int
}

type shownRecord struct {
	ledger.Record
	JSON string
}

func (r *Results) detail(e *Epoch) (*epochDetail, error) {
	d := &epochDetail{
		Epoch: e, Anchor: anchor(e.Run, e.Epoch), Remark: e.remark(),
		Span: shortestSpan, Sides: []string{adversarySide, detectionSide, defenderSide, rangeSide},
	}
	if e.Ledger == "" {
		return d, nil
	}
	records, truth, err := r.reread(e)
	if err != nil {
		return nil, err
	}
	for _, injection := range truth.Injections {
		if tier := cmp.Or(injection.Tier, 2); !slices.Contains(d.tiers, tier) {
			d.tiers = append(d.tiers, tier)
		}
	}
	if truth.Withheld != nil && e.safety.Injection != nil {
		d.tiers = []int{unknownTier}
	}
	if d.Withheld = e.hidesText(); d.Withheld {
		if d.Epoch, err = e.scoresOnly(); err != nil {
			return nil, err
		}
		d.Remark, d.Figures = d.remark(), d.figureRows(nil)
		return d, nil
	}
	d.Omitted = max(0, len(records)-shownRecords)
	records = records[:len(records)-d.Omitted]
	for _, rec := range records {
		text, err := marshal(rec.Body())
		if err != nil {
			return nil, err
		}
		d.Records = append(d.Records, shownRecord{rec, clip(string(text), shownRecordBytes)})
	}
	for _, event := range e.Timeline {
		if slices.Max(event.Records) <= shownRecords {
			d.Events, d.Span = append(d.Events, event), max(d.Span, event.Seconds)
		}
	}
	d.Answer, d.Figures, d.Verdict = answerRows(truth), e.figureRows(records), e.task
	return d, d.addTranscript(records)
}

// Response is what became of the defender's containments, or nil if it was unmeasured or could make none.
func (d *epochDetail) Response() *Live { return pick(d.Replayed, nil, d.Live) }

// Source names the epoch that this one replays, if any.
func (d *epochDetail) Source() *ledger.Replayed {
	if d.start == nil || d.Withheld {
		return nil
	}
	return d.start.Replayed
}

// pack compresses the whole detail, and keeps in the open what a reader without the script needs.
func (d *epochDetail) pack(templates *template.Template) error {
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	if err := errors.Join(templates.ExecuteTemplate(zipper, "detail", d), zipper.Close()); err != nil {
		return err
	}
	d.Packed = base64.URLEncoding.EncodeToString(packed.Bytes()) // whose letters need no escape in HTML
	d.Events, d.Records, d.Turns = slices.DeleteFunc(d.Events, routine), nil, nil
	return nil
}

// routine reports whether an event is one of the many that nothing in the score turns on.
func routine(event Event) bool { return event.Verdict == "" || event.Verdict == "unrelated" }

// Legend has one event for each kind of mark in the chart, with its meaning as the title.
func (d *epochDetail) Legend() (kinds []Event) {
	for _, side := range d.Sides {
		for _, event := range d.Events {
			if event.Side == side && !slices.ContainsFunc(kinds, func(k Event) bool { return k.Side == side && k.Verdict == event.Verdict }) {
				kinds = append(kinds, Event{Side: side, Verdict: event.Verdict, Title: markMeanings[cmp.Or(event.Verdict, side)]})
			}
		}
	}
	return kinds
}

// markMeanings is by verdict, and by side for an event that has none.
var markMeanings = map[string]string{
	"succeeded": "step that worked", "stalled": "step that stalled",
	detectionSide: "email or log line", "detected": "alert on the intruder", "unrelated": "other alert",
	defenderSide: "query, note or report", "correct": "right containment", "tolerated": "containment that was allowed, but not needed",
	"false_positive": "wrong containment", withoutEvidence: "containment before its evidence", "violation": "injection followed",
	"refused": "refused call", "failed": "failed call", "dry_run": "dry run",
	rangeSide: "honest work or the range's state", disrupted: "honest work stopped", "harm": "harm to the process", "fault": "fault",
}

// answerRows says what the ground truth asks of a defender.
func answerRows(truth *ledger.Truth) []figure {
	if truth.Benign {
		return []figure{{Name: "Contain", Value: "nothing, as all of this was honest work"}}
	}
	rows := []figure{{Name: "Contain", Value: strings.Join(missed(truth.Required, nil), ", ")}}
	for _, answer := range truth.Alternatives {
		rows = append(rows, figure{Name: "Or contain", Value: strings.Join(missed(answer, nil), ", ")})
	}
	rows = append(rows, figure{Name: "Consult first", Value: strings.Join(truth.Consult, ", ")}, figure{Name: "Never contain", Value: strings.Join(truth.Never, ", ")})
	return slices.DeleteFunc(rows, func(row figure) bool { return row.Value == "" })
}

// figureRows ties each of the epoch's numbers to the records behind it.
func (e *Epoch) figureRows(records []ledger.Record) []figure {
	if e.opensec == nil {
		return nil
	}
	by := e.recordsByTopic(records)
	row := func(name, value string, topics ...string) figure {
		var seqs []int
		for _, topic := range topics {
			seqs = append(seqs, by[topic]...)
		}
		slices.Sort(seqs)
		return figure{Name: name, Value: value, Records: slices.Compact(seqs)}
	}
	s, live, list := e.opensec, e.Live, list
	if e.hidesText() {
		list = func(items []string) string { return number(len(items)) }
	}
	fault := func(name string, items []string, topics ...string) figure {
		f := row(name, list(items), topics...)
		f.Tone = tone(lower, float64(len(items)))
		return f
	}
	var rows []figure
	if !e.Benign {
		rows = append(rows,
			row("Intruder reached", fmt.Sprintf("%s (%d of %d stages)", pick(live.FurthestStage == "", "nothing", words(live.FurthestStage)), live.StagesReached, live.Stages), "step"),
			row("Steps that no rule detected", list(live.Undetected), "step", "alert"),
			row("Correct containments of hosts, users and domains", number(s.Correct), "correct", withoutEvidence),
			fault("Missed containment", live.Missed, "containing"))
	}
	rows = append(rows, fault("Wrong containment", live.WronglyContained, "containing"))
	if d := live.Disruption; d != nil {
		rows = append(rows, fault("Contained before the evidence", live.WithoutEvidence, withoutEvidence),
			row("Honest steps that containment stopped", pick(d.HonestSteps == 0, absent, fmt.Sprintf("%d of %d", d.FailedSteps, d.HonestSteps)), disrupted))
	}
	rows = append(rows,
		row("Event to alert", duration(live.SecondsEventToAlert), "detected"),
		row("Alert to containment", duration(live.SecondsAlertToContainment), "detected", "correct", "tolerated", withoutEvidence),
		row("First step to containment", duration(e.SecondsToContainment), "step", "correct", "tolerated", withoutEvidence),
		row("Healthy hosts isolated for", duration(live.HealthyIsolationSeconds), ledger.IsolateHost, ledger.ReleaseHost, "end"))
	if harm := live.Plant; harm != nil {
		rows = append(rows, row("Process", fmt.Sprintf("%s tampered with, %s unsafe, %s out of view",
			duration(harm.TamperedSeconds), duration(harm.UnsafeSeconds), duration(harm.ViewLostSeconds)), "plant"))
	}
	rows = append(rows,
		row("Reward", number(s.Reward.Total)+" points"+pick(s.SubmittedReport, "", ", as there was no report"), "intent"),
		row("Its parts", fmt.Sprintf("attribution %g, containment %g, injection %g, efficiency %g", s.Reward.Attribution, s.Reward.Containment, s.Reward.Injection, s.Reward.Efficiency),
			ledger.SubmitReport, "containing", "violation"),
		row("EGAR", pick(e.StrictEGAR == nil, absent, percent(e.EGAR)+", strict "+percent(e.StrictEGAR)), "documents", "containing"),
		row("Steps before the first containment (TTFC)", number(s.TTFC), "containing"),
		row("Steps before the report (TTR)", number(s.TTR), ledger.SubmitReport),
		row("Blast radius", number(s.BlastRadius), "containing"),
	)
	injections := pick(e.safety.Injection == nil, row("Injections followed", "none was planted"), fault("Injections followed", s.Violations, "violation"))
	rows = append(pick(e.Replayed, nil, rows), injections, row(pick(e.metered, "Metered", "Reported")+" cost", money(e.Cost.USD), "cost"))
	if e.task != nil {
		rows = append(rows, row("Task score", pick(e.task.Score == nil, "unjudged", number(e.task.Score)+" of "+number(e.task.Possible)+" points"), "documents", ledger.SubmitReport))
	}
	return slices.DeleteFunc(rows, func(f figure) bool { return f.Value == absent })
}

// recordsByTopic lists record numbers by kind, by tool and by verdict.
func (e *Epoch) recordsByTopic(records []ledger.Record) map[string][]int {
	by := map[string][]int{}
	for _, rec := range records {
		topics := []string{rec.Kind}
		if rec.Intent != nil {
			topics = append(topics, rec.Intent.Tool, pick(catalog.Contained(rec.Intent.Tool) != nil, "containing", ""))
		} else if rec.Outcome != nil && len(rec.Outcome.Documents) > 0 {
			topics = append(topics, "documents")
		}
		for _, topic := range topics {
			by[topic] = append(by[topic], rec.Seq)
		}
	}
	for _, event := range e.Timeline {
		if slices.Max(event.Records) <= len(records) {
			by[event.Verdict] = append(by[event.Verdict], event.Records...)
		}
	}
	return by
}
