package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/base/atomicfile"
)

func newRulesMatchCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "match RULE... EVENTS",
		Short: "Say which events a rule matches, with no cluster",
		Long: `EVENTS is an .evtx file, a JSON export of events, or JSON objects with Sigma's
field names; - is standard input. An event that names its channel or its product
meets only the rules of its log source. A correlation matches at the last event of
its window, and needs events with a time. The exit status is 0 whether or not any match.`,
		Example: "  labctl rules match my-rule.yml events.jsonl",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			set, err := readRules(args[:len(args)-1])
			if err != nil {
				return err
			}
			if _, err := set.Replay(nil); err != nil {
				return err
			}
			events, matches := 0, map[int][]*sigma.Rule{}
			test := set.Backtest(func(f sigma.Finding) {
				if !f.Rule.Silent {
					matches[f.Event] = append(matches[f.Event], f.Rule)
				}
			})
			read := func(name string, r io.Reader) (err error) {
				if events, err = test.Read(cmd.Context(), name, r); errors.Is(err, sigma.ErrUnknownEvents) {
					fmt.Fprintln(cmd.ErrOrStderr(), "warning:", err)
					return nil
				}
				return err
			}
			if err := readInputs(cmd, read, args[len(args)-1]); err != nil {
				return err
			}
			warnOfIdleRules(cmd, set, test.Finish())
			return printMatches(cmd, a, set, events, matches)
		},
	}
}

func warnOfIdleRules(cmd *cobra.Command, set *sigma.Set, reasons map[*sigma.Rule]error) {
	if len(reasons) > 5 {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: %d rules could not match any of these events; 'labctl rules backtest' says why\n", len(reasons))
		return
	}
	for _, r := range set.Rules {
		if reasons[r] != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), printable(fmt.Sprintf("warning: %s: %s", r.Path, reasonText(r, reasons[r]))))
		}
	}
}

func printMatches(cmd *cobra.Command, a *cli, set *sigma.Set, events int, matches map[int][]*sigma.Rule) (err error) {
	position := map[*sigma.Rule]int{}
	for i, r := range set.Rules {
		position[r] = i
	}
	for event := 1; event <= events && err == nil; event++ {
		slices.SortFunc(matches[event], func(a, b *sigma.Rule) int { return position[a] - position[b] })
		keys, verdict := []string{}, "no match"
		for _, r := range matches[event] {
			keys = append(keys, r.Key())
			verdict = strings.TrimPrefix(verdict+"; matches "+credit(r), "no match; ")
		}
		err = a.answer(cmd, object{"matched": len(keys) > 0, "rules": keys}, "event %d: %s", event, verdict)
	}
	return err
}

func credit(r *sigma.Rule) string {
	return printable(strings.TrimSuffix(r.Title+" ("+r.Author+")", " ()"))
}

func newRulesTestCommand(a *cli) *cobra.Command {
	var target ruleTarget
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run the test events that lie beside rules",
		Long: `The tests of NAME.yml are in NAME.test.yml. They run in the matcher, and with
--cluster also as compiled queries on a scratch index there.`,
		Example: "  labctl rules test my-rules/\n  labctl rules test --layout audit --cluster range",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if target.layout != "" && target.cluster == "" {
				return badUsage(errors.New("--layout needs --cluster to run the tests on"))
			}
			set, err := readRules(paths)
			if err != nil {
				return err
			}
			layouts, clusters, err := target.open(cmd.Context(), a)
			if err != nil {
				return err
			}
			live, err := testOnClusters(cmd.Context(), set.Rules, layouts, clusters)
			if err != nil {
				return err
			}
			return printTested(cmd, a, set, live)
		},
	}
	target.addFlags(cmd, true)
	return cmd
}

// testOnClusters runs each rule's cases in every layout that can run the rule.
// One that no layout can run fails, unless they all lack its log source.
func testOnClusters(ctx context.Context, rules []*sigma.Rule, layouts sigma.Layouts, clusters []*sigma.Cluster) (map[*sigma.Rule][]sigma.Problem, error) {
	if clusters == nil {
		return nil, nil
	}
	live := map[*sigma.Rule][]sigma.Problem{}
	_, refusals := layouts.CompileAll(rules)
	for i, cluster := range clusters {
		var chosen []*sigma.Rule
		_, here := layouts[i].CompileAll(rules)
		for j, r := range rules {
			if here[j] == nil || refusals[j] != nil {
				chosen = append(chosen, r)
			}
		}
		results, err := cluster.Test(ctx, chosen)
		if err != nil {
			return nil, err
		}
		for r, failures := range results {
			live[r] = append(live[r], failures...)
		}
	}
	return live, nil
}

func printTested(cmd *cobra.Command, a *cli, set *sigma.Set, live map[*sigma.Rule][]sigma.Problem) error {
	total, failed, untested := 0, 0, 0
	for _, r := range set.Rules {
		cases, failures := r.Test()
		there, ran := live[r]
		if total, failures = total+cases, slices.Concat(r.Problems(), failures, there); len(failures) > 0 {
			failed++
		}
		if cases == 0 && !r.Silent && r.Kind != sigma.Filter {
			untested++
		}
		line := struct {
			ruleVerdict
			Cases   int      `json:"cases"`
			Cluster bool     `json:"cluster"`
			Errors  []string `json:"errors"`
		}{verdictOn(r, len(failures) == 0), cases, ran, problemTexts(failures)}
		if !a.json {
			printProblems(cmd.OutOrStdout(), failures)
		} else if err := printJSON(cmd, line); err != nil {
			return err
		}
	}
	var err error
	if !a.json {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "cases: %d; rules: %d, failing: %d, without cases: %d, also run on the cluster: %d\n",
			total, len(set.Rules), failed, untested, len(live))
	}
	err = cmp.Or(err, checkSideFiles(cmd, set), failedRules(failed, set, "fail"))
	if err == nil && total == 0 {
		return errors.New("there are no tests; those of NAME.yml belong in NAME.test.yml")
	}
	return err
}

func newRulesCoverageCommand(a *cli) *cobra.Command {
	var target ruleTarget
	var layerFile string
	var industrial bool
	cmd := &cobra.Command{
		Use:     "coverage [PATH...]",
		Short:   "List the ATT&CK techniques that rules cover",
		Long:    "Invalid rules do not count. With --layout, nor do those that cannot fire there.",
		Example: "  labctl rules coverage\n  labctl rules coverage --layout winlog --layer layer.json my-rules/",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if industrial && layerFile == "" {
				return badUsage(errors.New("--ics needs --layer to name the file"))
			}
			set, err := readRules(paths)
			if err != nil {
				return err
			}
			layouts, err := target.layouts(a)
			if err != nil {
				return err
			}
			rules := slices.DeleteFunc(slices.Clone(set.Rules), func(r *sigma.Rule) bool {
				_, problems := compileRule(r, layouts)
				return problems != nil
			})
			if left := len(set.Rules) - len(rules); left > 0 {
				fmt.Fprintf(cmd.ErrOrStderr(), "%d of %d rules are left out; 'labctl rules validate' says why\n", left, len(set.Rules))
			}
			coverage := sigma.CoverageOf(rules)
			if layerFile != "" {
				if err := atomicfile.Write(layerFile, coverage.Layer(industrial), 0o644); err != nil {
					return err
				}
			}
			return printCoverage(cmd, a, coverage)
		},
	}
	target.addFlags(cmd, false)
	cmd.Flags().StringVar(&layerFile, "layer", "", "write an ATT&CK Navigator layer to this file")
	cmd.Flags().BoolVar(&industrial, "ics", false, "make the layer for the ICS matrix, not the enterprise one")
	return cmd
}

func printCoverage(cmd *cobra.Command, a *cli, coverage sigma.Coverage) error {
	table := "TECHNIQUE\tRULES\tTACTICS\n"
	for _, t := range coverage {
		var keys []string
		for _, r := range t.Rules {
			keys = append(keys, r.Key())
		}
		if !a.json {
			table += fmt.Sprintf("%s\t%d\t%s\n", t.ID, len(keys), strings.Join(t.Tactics, ", "))
		} else if err := printJSON(cmd, object{"technique": t.ID, "tactics": orEmpty(t.Tactics), "rules": keys}); err != nil {
			return err
		}
	}
	if a.json {
		return nil
	}
	return a.answer(cmd, nil, "%s\ntechniques: %d", table, len(coverage))
}
