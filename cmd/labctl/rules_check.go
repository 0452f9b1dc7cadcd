package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/detections/sigma"
)

func newRulesValidateCommand(a *cli) *cobra.Command {
	var target ruleTarget
	cmd := &cobra.Command{
		Use:   "validate [PATH...]",
		Short: "Check rules, and whether they can fire in a layout or a cluster",
		Example: `  labctl rules validate my-rules/
  labctl rules validate --layout wazuh my-rules/
  labctl rules validate --layout audit --cluster range my-rules/`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			set, err := readRules(paths)
			if err != nil {
				return err
			}
			layout, cluster, err := target.open(cmd.Context(), a)
			if err != nil {
				return err
			}
			invalid := 0
			for _, r := range set.Rules {
				problems, err := ruleProblems(cmd, r, layout, cluster)
				if err != nil {
					return err
				}
				if problems != nil {
					invalid++
				}
				if err := printValidated(cmd, a, r, problems); err != nil {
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

func ruleProblems(cmd *cobra.Command, r *sigma.Rule, layout *sigma.Layout, cluster *sigma.Cluster) ([]sigma.Problem, error) {
	problems := r.Problems()
	var more []sigma.Problem
	var err error
	if cluster != nil {
		more, err = cluster.Check(cmd.Context(), r)
	} else if layout != nil {
		_, refusal := layout.Compile(r)
		if problem, ok := errors.AsType[sigma.Problem](refusal); ok {
			more = append(more, problem)
		}
	}
	return append(problems, slices.DeleteFunc(more, func(p sigma.Problem) bool { return slices.Contains(problems, p) })...), err
}

func printValidated(cmd *cobra.Command, a *cli, r *sigma.Rule, problems []sigma.Problem) error {
	if !a.json {
		printProblems(cmd.OutOrStdout(), problems)
		return nil
	}
	return printJSON(cmd, struct {
		ruleVerdict
		Errors []string `json:"errors"`
	}{verdictOn(r, problems == nil), problemTexts(problems)})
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
				return badUsage(errors.New("--layout is missing; choose audit, defend, wazuh or winlog"))
			}
			layout, _, err := target.open(cmd.Context(), a)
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
			queries, errs := layout.CompileAll(set.Rules)
			for i, r := range set.Rules {
				q, err := queries[i], errs[i]
				line := compiledRule{verdictOn(r, err == nil), r.Kind, r.Author, r.Kind == sigma.Detection && !r.Silent,
					strings.Join(q.Index, ","), q.Clause, orEmpty(q.Notes), ""}
				if err != nil {
					failed, line.Error = failed+1, err.Error()
				}
				if a.json {
					encoder.Encode(line) // Flush reports a failed write
				} else {
					line.print(out)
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
