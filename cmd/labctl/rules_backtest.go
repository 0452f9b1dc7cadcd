package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/telemetry/backtest"
)

func newRulesBacktestCommand(a *cli) *cobra.Command {
	var events, layerFile string
	var missed, industrial bool
	var key keyFlag
	cmd := &cobra.Command{
		Use:   "backtest --events PATH [RULE...]",
		Short: "Run rules over a run, or over .evtx files and JSON exports",
		Long: `PATH is a run, a file of events or a folder of such files. On a run, a hit is an
alert that the rule would have raised. Hits on the intruder's steps are told from
hits on honest work, and the steps that no rule caught are listed.

A rule that cannot run, or that met no event of its log source, is named with the
reason. The exit status is 1 if a rule is invalid, and 2 if a file cannot be read.`,
		Example: "  labctl rules backtest --events runs/monday shipped my-rules/\n  labctl rules backtest --json --events Sysmon.evtx sigma/rules/windows/",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if events == "" {
				return badUsage(errors.New("--events is missing: name a run, a file or a folder"))
			} else if industrial && layerFile == "" {
				return badUsage(errors.New("--ics needs --layer to name the file"))
			}
			set, err := readRules(paths)
			if err != nil {
				return err
			}
			report, err := backtest.Run(cmd.Context(), set, events, key.load)
			switch {
			case err != nil:
				return badUsage(err)
			case report.Faults != nil && (report.Files == 0 || report.Events == 0):
				return badUsage(errors.Join(report.Faults...))
			case missed && report.Epochs == 0:
				return badUsage(errors.New("--missed needs a run, since other events do not say what the intruder did"))
			case layerFile != "":
				err = atomicfile.Write(layerFile, report.Coverage().Layer(industrial), 0o644)
			}
			return cmp.Or(printBacktest(cmd, a, report, missed), err, badUsage(errors.Join(report.Faults...)), checkSideFiles(cmd, set), invalidRules(report))
		},
	}
	cmd.Flags().StringVar(&events, "events", "", "the `path` of a run, a file of events or a folder")
	cmd.Flags().BoolVar(&missed, "missed", false, "print only the steps of a run that no rule caught, one a line")
	cmd.Flags().StringVar(&layerFile, "layer", "", "write an ATT&CK Navigator layer of what was caught to this `file`")
	cmd.Flags().BoolVar(&industrial, "ics", false, "make the layer for the ICS matrix, not the enterprise one")
	key.add(cmd)
	return cmd
}

func invalidRules(report *backtest.Report) error {
	invalid := 0
	for _, result := range report.Results {
		if problem, ok := errors.AsType[sigma.Problem](result.Reason); ok && slices.Contains(result.Rule.Problems(), problem) {
			invalid++
		}
	}
	if invalid > 0 {
		return fmt.Errorf("%d of %d rules are invalid, and did not run", invalid, len(report.Results))
	}
	return nil
}

// reasonText leaves out the rule's own file, which stands beside it.
func reasonText(r *sigma.Rule, reason error) string {
	if reason == nil {
		return ""
	}
	if rest, own := strings.CutPrefix(reason.Error(), r.Path+":"); own {
		return "line " + rest
	}
	return reason.Error()
}

func printBacktest(cmd *cobra.Command, a *cli, report *backtest.Report, onlyMissed bool) error {
	missed := slices.DeleteFunc(slices.Clone(report.Steps), func(s *backtest.Step) bool { return s.CaughtBy != nil })
	switch {
	case onlyMissed:
		return answerList(a, cmd, "EPOCH\tSTEP\tDOES\tTECHNIQUES\tWORKED\tEVENTS", missed, func(s *backtest.Step) (any, string) {
			return object{"epoch": s.Epoch, "step": s.Step, "do": s.Do, "techniques": orEmpty(s.Techniques), "ok": s.OK, "events": s.Events},
				row(s.Epoch, s.Step, s.Do, strings.Join(s.Techniques, ", "), s.OK, s.Events)
		})
	case a.json:
		return answerList(a, cmd, "", report.Results, func(r *backtest.Result) (any, string) { return backtestLine(report, r), "" })
	}
	table := newTable(cmd)
	withHits, idle := printHits(table, report), printReasons(table, report)
	summary := fmt.Sprintf("events: %d; files: %d", report.Events, report.Files)
	if report.Epochs > 0 {
		printMissedSteps(table, report.Steps)
		summary = fmt.Sprintf("events: %d; epochs: %d; the intruder's steps: %d, not caught: %d", report.Events, report.Epochs, len(report.Steps), len(missed))
	}
	fmt.Fprintf(table, "%s; rules: %d, with hits: %d, that could have none: %d\n", summary, len(report.Results), withHits, idle)
	return table.Flush()
}

func backtestLine(report *backtest.Report, r *backtest.Result) object {
	line := object{
		"path": r.Rule.Path, "line": r.Rule.Line, "id": r.Rule.ID, "title": r.Rule.Title, "author": r.Rule.Author, "level": r.Rule.Level,
		"kind": r.Rule.Kind, "silent": r.Rule.Silent, "hits": r.Hits, "first": orEmpty(r.First),
	}
	if r.Reason != nil {
		line["reason"] = reasonText(r.Rule, r.Reason)
	}
	if report.Epochs > 0 {
		maps.Copy(line, object{"intruder": r.Intruder, "honest": r.Honest, "other": r.Hits - r.Intruder - r.Honest, "unsure": r.Unsure})
	}
	return line
}

// row returns a line of a table, without its end.
func row(cells ...any) string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable(fmt.Sprint(cell))
	}
	return strings.Join(texts, "\t")
}

// printSection prints a table that has rows, and an empty line.
func printSection(w io.Writer, heading string, rows []string) {
	if rows != nil {
		fmt.Fprintf(w, "%s\n%s\n\n", heading, strings.Join(rows, "\n"))
	}
}

func printHits(w io.Writer, report *backtest.Report) int {
	results := slices.DeleteFunc(slices.Clone(report.Results), func(r *backtest.Result) bool { return r.Hits == 0 || r.Rule.Silent })
	slices.SortStableFunc(results, func(a, b *backtest.Result) int { return b.Hits - a.Hits })
	heading, rows := "HITS\tLEVEL\tFIRST\tRULE", []string(nil)
	for _, r := range results {
		if report.Epochs > 0 {
			heading = "HITS\tINTRUDER\tHONEST\tOTHER\tLEVEL\tRULE"
			rows = append(rows, row(r.Hits, r.Intruder, r.Honest, r.Hits-r.Intruder-r.Honest, r.Rule.Level, credit(r.Rule)))
		} else {
			rows = append(rows, row(r.Hits, r.Rule.Level, fmt.Sprintf("%s, event %d", r.First[0].File, r.First[0].Event), credit(r.Rule)))
		}
	}
	printSection(w, heading, rows)
	return len(rows)
}

// printReasons names each rule that could have no hit. Many that only lack their log source share a line.
func printReasons(w io.Writer, report *backtest.Report) int {
	var lines, unfed []string
	sources := map[string]bool{}
	for _, r := range report.Results {
		switch line := printable(r.Rule.Path + ": " + reasonText(r.Rule, r.Reason)); {
		case errors.Is(r.Reason, sigma.ErrNoLogSource) && r.Rule.Kind == sigma.Detection:
			unfed, sources[r.Rule.LogSource] = append(unfed, line), true
		case r.Reason != nil:
			lines = append(lines, line)
		}
	}
	idle := len(lines) + len(unfed)
	if names := slices.Sorted(maps.Keys(sources)); len(unfed) > 10 {
		unfed = []string{printable(fmt.Sprintf("%d rules, which --json names: no event is of their log sources, %s", len(unfed), strings.Join(names, ", ")))}
	}
	printSection(w, "These could have no hit:", append(lines, unfed...))
	return idle
}

func printMissedSteps(w io.Writer, steps []*backtest.Step) {
	type tally struct{ taken, missed, unseen int }
	byKind := map[string]tally{}
	for _, s := range steps {
		kind := row(s.Do, strings.Join(s.Techniques, ", "))
		t := byKind[kind]
		if t.taken++; s.CaughtBy == nil {
			t.missed++
		}
		if s.Events == 0 {
			t.unseen++
		}
		byKind[kind] = t
	}
	var rows []string
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		if t := byKind[kind]; t.missed > 0 {
			rows = append(rows, fmt.Sprintf("%s\t%d of %d\t%d", kind, t.missed, t.taken, t.unseen))
		}
	}
	printSection(w, "STEP\tTECHNIQUES\tNOT CAUGHT\tLEFT NO EVENT", rows)
}
