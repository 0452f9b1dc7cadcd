package sigma

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"labctl.invalid/labctl.git/detections/sigma/internal/engine"
	"labctl.invalid/labctl.git/detections/sigma/internal/match"
	"labctl.invalid/labctl.git/internal/base/eventfile"
)

// Backtest runs a Set over files of events, on every core. It keeps only the
// events that correlations need. It is not safe for concurrent use.
type Backtest struct {
	rules      []*Rule
	report     func(Finding)
	correlator *Correlator
	files      []string

	preparing sync.Mutex
	indexes   map[string]*ruleIndex // by layout, made when its first event is met
	workers   []*worker
}

// Finding is an event that a rule matches, or the last event of a correlation's window.
type Finding struct {
	Rule  *Rule
	File  string
	Event int       // its place in the file, from 1
	Time  time.Time // zero if the event does not say
}

// ErrUnknownEvents is the error for a file of JSON objects that are neither of
// a known product nor have a field that a rule reads.
var ErrUnknownEvents = errors.New("its JSON is no export of events that labctl knows, and has no field that the rules read")

// Backtest returns a backtest that passes each finding to report, those of Silent detections too.
func (s *Set) Backtest(report func(Finding)) *Backtest {
	b := &Backtest{rules: s.Rules, report: report, correlator: s.Correlator(nil), indexes: map[string]*ruleIndex{}}
	for range runtime.GOMAXPROCS(0) {
		b.workers = append(b.workers, &worker{runs: map[string]*countingRun{}})
	}
	return b
}

// worker is what one goroutine holds.
type worker struct {
	runs       map[string]*countingRun // by layout
	understood bool                    // an event of the present file
}

type countingRun struct {
	*indexRun
	seen []sourceTally // by source
}

// sourceTally says what a backtest has met of one log source.
type sourceTally struct {
	labelled bool // an event that says it is of the source
	read     bool // an event that has a field that the source's rules look at
}

// matched is an event that some rules match.
type matched struct {
	rules  []*Rule
	at     time.Time
	layout *Layout
	fields map[string]any // if a correlation needs them
}

// Read runs the rules over an .evtx file or a JSON export, and returns how many
// events it held before any error. Errors begin with name.
func (b *Backtest) Read(ctx context.Context, name string, r io.Reader) (events int, err error) {
	b.files = append(b.files, name)
	for _, w := range b.workers {
		w.understood = false
	}
	events, err = eventfile.Scan(ctx, name, r, len(b.workers), b.look, b.take)
	if err == nil && events > 0 && !slices.ContainsFunc(b.workers, func(w *worker) bool { return w.understood }) {
		err = fmt.Errorf("%s: %w", name, ErrUnknownEvents)
	}
	return events, err
}

func (b *Backtest) look(worker int, e *eventfile.Event) (m matched, keep bool) {
	w := b.workers[worker]
	x := w.runs[e.Layout]
	if x == nil {
		index := b.index(e.Layout)
		x = &countingRun{index.newRun(), make([]sourceTally, len(index.sources))}
		w.runs[e.Layout] = x
	}
	labelled := e.Layout != "" || e.Has("Channel") // it says what its log source is
	if !w.understood && (labelled || slices.ContainsFunc(telltales, e.Has)) {
		w.understood = true
	}
	x.each(e.Stream, e, func(s *indexedSource, run *engine.Run) {
		found, tally := run.Match(e), &x.seen[s.position]
		for _, at := range found {
			m.rules = append(m.rules, s.rules[at])
		}
		if tally.labelled = tally.labelled || labelled; tally.read && w.understood {
			return
		}
		reads := run.Reads(e, labelled)
		tally.read, w.understood = tally.read || reads || len(found) > 0, w.understood || reads
	})
	if m.rules == nil {
		return m, false
	}
	if at, timed := match.Time(e); timed {
		m.at = at
	}
	if slices.ContainsFunc(m.rules, func(r *Rule) bool { return r.Correlated }) {
		m.layout, m.fields = x.layout, e.Map()
	}
	return m, true
}

// telltales are fields by which an event is known to have Sigma's names, whatever the rules read.
var telltales = []string{"EventID", "Image", "CommandLine"}

func (b *Backtest) index(layout string) *ruleIndex {
	b.preparing.Lock()
	defer b.preparing.Unlock()
	if b.indexes[layout] == nil {
		b.indexes[layout] = indexForFiles(b.rules, layout)
	}
	return b.indexes[layout]
}

func (b *Backtest) take(number int, m matched) error {
	file := len(b.files) - 1
	for _, r := range m.rules {
		b.report(Finding{r, b.files[file], number, m.at})
		switch {
		case b.correlator.listedBy[r] == nil:
		case m.at.IsZero():
			return fmt.Errorf("event %d needs an @timestamp such as 2026-01-05T10:00:00Z, as a correlation uses it", number)
		default:
			b.correlator.AddFrom(m.layout, r, strconv.Itoa(file)+":"+strconv.Itoa(number), m.at, m.fields)
		}
	}
	return nil
}

// Finish reports the correlations' findings. It returns why each rule that could
// not have had any could not: it cannot run, or no event was of its log source.
func (b *Backtest) Finish() map[*Rule]error {
	for _, f := range b.correlator.Fire(endOfTime) {
		file, event, _ := strings.Cut(f.Events[len(f.Events)-1], ":")
		at, _ := strconv.Atoi(file)
		number, _ := strconv.Atoi(event)
		b.report(Finding{f.Rule, b.files[at], number, f.Time})
	}
	tallies, indexes := map[*Rule]sourceTally{}, []*ruleIndex{}
	for _, w := range b.workers {
		for _, x := range w.runs {
			for i, seen := range x.seen {
				for _, r := range x.sources[i].rules {
					tallies[r] = sourceTally{tallies[r].labelled || seen.labelled, tallies[r].read || seen.read}
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.indexes)) {
		indexes = append(indexes, b.indexes[name])
	}
	return idleRules(b.rules, func(r *Rule) error {
		var refusal error
		for _, x := range indexes {
			if !errors.Is(x.refusals[r], ErrNoLogSource) {
				refusal = cmp.Or(refusal, x.refusals[r])
			}
		}
		switch tally := tallies[r]; {
		case tally.read:
			return nil
		case tally.labelled:
			return fmt.Errorf("no event of its log source, %s, has a field that it reads", r.LogSource)
		}
		return cmp.Or(refusal, r.unfed())
	})
}

// unfed is ErrNoLogSource too.
func (r *Rule) unfed() error {
	return missingSource{Problem{r.Path, r.parsed.LineOf("logsource"), "no event is of its log source, " + r.LogSource}}
}

// idleRules returns the reasons of the rules that have one, given those of usable
// detections. A correlation has one if all of its rules do, or for the temporal types, any.
func idleRules(rules []*Rule, why func(detection *Rule) error) map[*Rule]error {
	var reason func(r *Rule) error
	reasons, asked := map[*Rule]error{}, map[*Rule]bool{}
	reason = func(r *Rule) error {
		if asked[r] {
			return reasons[r]
		}
		asked[r] = true
		err := r.usable()
		switch {
		case err != nil || r.Kind == Filter:
		case r.Kind == Detection:
			err = why(r)
		default:
			idle := slices.DeleteFunc(slices.Clone(r.refers), func(other *Rule) bool { return reason(other) == nil })
			needsAll := strings.HasPrefix(r.parsed.Correlation.Type, "temporal") && r.parsed.Correlation.Bounds == nil
			if len(idle) > 0 && (needsAll || len(idle) == len(r.refers)) {
				err = fmt.Errorf("its rule %s can have no hit: %w", idle[0].Key(), reason(idle[0]))
			}
		}
		if err != nil {
			reasons[r] = err
		}
		return err
	}
	for _, r := range rules {
		_ = reason(r) // It is kept in reasons.
	}
	return reasons
}
