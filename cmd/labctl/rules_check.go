package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

func newRulesValidateCommand(a *cli) *cobra.Command {
	var target ruleTarget
	cmd := &cobra.Command{
		Use:   "validate [PATH...]",
		Short: "Check rules, and whether they can fire in a layout or a cluster",
		Long: `With --layout range, a rule is valid if the range's vendor agent or its sensor
reports what the rule needs. That takes no server. A warning says where a valid
rule is untidy, or will miss some events.`,
		Example: `  labctl rules validate my-rules/
  labctl rules validate --layout range my-rules/
  labctl rules validate --layout wazuh my-rules/
  labctl rules validate --layout audit --cluster range my-rules/`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			set, err := readRules(paths)
			if err != nil {
				return err
			}
			layouts, clusters, err := target.open(cmd.Context(), a)
			if err != nil {
				return err
			}
			invalid := 0
			printProblems(cmd.ErrOrStderr(), asWarnings(set.Warnings()))
			for _, r := range set.Rules {
				queries, problems := compileRule(r, layouts)
				missing, err := clusterProblems(cmd.Context(), r, layouts, clusters)
				if err != nil {
					return err
				}
				problems = append(problems, missing...)
				if problems != nil {
					invalid++
				}
				if err := printValidated(cmd, a, r, problems, target.warnings(r, queries)); err != nil {
					return err
				}
			}
			if err := checkSideFiles(cmd, set); invalid > 0 || err != nil {
				return cmp.Or(failedRules(invalid, set, "are invalid"), err)
			}
			if !a.json {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "valid rules: %d\n", len(set.Rules))
			}
			return err
		},
	}
	target.addFlags(cmd, true)
	return cmd
}

// compileRule returns a rule's queries, and its faults and those of compiling it.
func compileRule(r *sigma.Rule, layouts sigma.Layouts) ([]sigma.Query, []sigma.Problem) {
	problems := r.Problems()
	if layouts == nil {
		return nil, problems
	}
	queries, refusal := layouts.Compile(r)
	if problem, ok := errors.AsType[sigma.Problem](refusal); ok && !slices.Contains(problems, problem) {
		problems = append(problems, problem)
	}
	return queries, problems
}

// clusterProblems says why none of a rule's queries can fire on the cluster, if so.
// A correlation that spans layouts has none of its own: its rules are checked apart.
func clusterProblems(ctx context.Context, r *sigma.Rule, layouts sigma.Layouts, clusters []*sigma.Cluster) ([]sigma.Problem, error) {
	var all []sigma.Problem
	for i, cluster := range clusters {
		if _, err := layouts[i].Compile(r); err != nil {
			continue
		}
		problems, err := cluster.Check(ctx, r)
		if err != nil || problems == nil {
			return nil, err
		}
		all = append(all, problems...)
	}
	return all, nil
}

// warnings says what is untidy in a rule, and where one that compiles will miss events.
func (t *ruleTarget) warnings(r *sigma.Rule, queries []sigma.Query) []sigma.Problem {
	warnings := r.Warnings()
	warn := func(text string) {
		warnings = append(warnings, sigma.Problem{Path: r.Path, Line: r.Line, Message: text})
	}
	for _, q := range queries {
		for _, note := range q.Notes {
			warn("in " + q.Layout + ", " + note)
		}
	}
	if t.spec != nil && queries != nil {
		if host := source.MissingHost(t.spec, r.LogSource); host != "" {
			warn("the range has no " + host + ", so nothing in it reports " + r.LogSource)
		}
	}
	return asWarnings(warnings)
}

func asWarnings(problems []sigma.Problem) []sigma.Problem {
	for i := range problems {
		problems[i].Message = "warning: " + problems[i].Message
	}
	return problems
}

func printValidated(cmd *cobra.Command, a *cli, r *sigma.Rule, problems, warnings []sigma.Problem) error {
	if !a.json {
		printProblems(cmd.OutOrStdout(), slices.Concat(problems, warnings))
		return nil
	}
	return printJSON(cmd, struct {
		ruleVerdict
		Errors   []string `json:"errors"`
		Warnings []string `json:"warnings"`
	}{verdictOn(r, problems == nil), problemTexts(problems), problemTexts(warnings)})
}

func failedRules(failed int, set *sigma.Set, how string) error {
	if failed == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d rules %s", failed, len(set.Rules), how)
}

type compiledRule struct {
	ruleVerdict
	Kind   sigma.Kind      `json:"kind"`
	Author string          `json:"author"`
	Alerts bool            `json:"alerts"` // each hit of the query is an alert
	Index  string          `json:"index"`
	Query  json.RawMessage `json:"query"`
	Notes  []string        `json:"notes"`
	Error  string          `json:"error"`
	Layout string          `json:"layout"`
}

func newRulesCompileCommand(a *cli) *cobra.Command {
	var target ruleTarget
	cmd := &cobra.Command{
		Use:   "compile --layout LAYOUT [PATH...]",
		Short: "Turn rules into Query DSL",
		Example: `  labctl rules compile --layout winlog my-rules/
  labctl rules compile --layout wazuh --mapping site.yml --json my-rules/`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if target.layout == "" {
				return badUsage(errors.New("--layout is missing; choose audit, defend, wazuh, winlog or range"))
			}
			layouts, err := target.layouts(a)
			if err != nil {
				return err
			}
			set, err := readRules(paths)
			if err != nil {
				return err
			}
			failed, out := 0, bufio.NewWriter(cmd.OutOrStdout())
			encoder := json.NewEncoder(out)
			encoder.SetEscapeHTML(false)
			queries, errs := layouts.CompileAll(set.Rules)
			for i, r := range set.Rules {
				refusal := ""
				if errs[i] != nil {
					failed, refusal, queries[i] = failed+1, errs[i].Error(), []sigma.Query{{}}
				}
				for _, q := range queries[i] {
					line := compiledRule{verdictOn(r, errs[i] == nil), r.Kind, r.Author, r.Kind == sigma.Detection && !r.Silent,
						strings.Join(q.Index, ","), q.Clause, orEmpty(q.Notes), refusal, q.Layout}
					if a.json {
						encoder.Encode(line) // Flush reports a failed write
					} else {
						line.print(out)
					}
				}
			}
			return cmp.Or(out.Flush(), checkSideFiles(cmd, set), failedRules(failed, set, "do not compile"))
		},
	}
	target.addFlags(cmd, false)
	return cmd
}

func (c compiledRule) print(out *bufio.Writer) {
	if !c.OK {
		fmt.Fprintf(out, "%s\n\n", printable(c.Error))
		return
	}
	fmt.Fprintf(out, "%s:%d: %s\n  index: %s\n", c.Path, c.Line, printable(c.Title), c.Index)
	if c.Author != "" {
		fmt.Fprintf(out, "  author: %s\n", printable(c.Author))
	}
	if !c.Alerts {
		fmt.Fprintln(out, "  note: the hits of this query are not alerts by themselves")
	}
	for _, note := range c.Notes {
		fmt.Fprintf(out, "  note: %s\n", printable(note))
	}
	fmt.Fprintf(out, "  query: %s\n\n", c.Query)
}
