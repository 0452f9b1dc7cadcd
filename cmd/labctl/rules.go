package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/inventory"
)

func init() { register(newRulesCommand) }

func newRulesCommand(a *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rules",
		GroupID: groupEpochs,
		Short:   "Validate, compile, test and load Sigma rules",
		Long: `These commands take files and folders of Sigma rules. The word "shipped" stands
for labctl's own rules, which are also the default.`,
		Example: "  labctl rules validate my-rules/\n  labctl rules compile --layout winlog my-rules/",
	}
	cmd.AddCommand(newRulesValidateCommand(a), newRulesCompileCommand(a), newRulesMatchCommand(a), newRulesBacktestCommand(a),
		newRulesTestCommand(a), newRulesLoadCommand(a), newRulesCoverageCommand(a))
	return cmd
}

// readRules returns the rules at paths, among which may be the word for the shipped ones.
func readRules(paths []string) (*sigma.Set, error) {
	if len(paths) == 0 {
		paths = []string{inventory.Shipped}
	}
	set, err := sigma.Load(paths...)
	return set, badUsage(err)
}

// ruleTarget holds the flags that say where rules are to run.
type ruleTarget struct {
	layout   string
	mappings []string
	cluster  string

	spec *inventory.Range // loaded for the layout range
}

// ofRange, as a layout or a cluster, stands for the range file's.
const ofRange = "range"

func (t *ruleTarget) addFlags(cmd *cobra.Command, withCluster bool) {
	cmd.Flags().StringVar(&t.layout, "layout", "", "the product whose indices the rules are for: audit, defend, wazuh or winlog; or range, for all that the range file's agent and sensor report")
	cmd.Flags().StringArrayVar(&t.mappings, "mapping", nil, "a file that extends the layout; may be repeated")
	if withCluster {
		cmd.Flags().StringVar(&t.cluster, "cluster", "", `a search cluster's URL, or "range" for that of the range file`)
	}
}

// layouts returns the layouts that were asked for, if any.
func (t *ruleTarget) layouts(a *cli) (sigma.Layouts, error) {
	switch name := strings.ToLower(t.layout); {
	case name == "" && (t.cluster != "" || t.mappings != nil):
		return nil, badUsage(errors.New("--cluster and --mapping need --layout"))
	case name == "":
		return nil, nil
	case name != ofRange:
		layout, err := sigma.LoadLayout(name, t.mappings...)
		return sigma.Layouts{layout}, badUsage(err)
	case t.mappings != nil:
		return nil, badUsage(errors.New("--layout range takes its mapping files from the range file: list them under siem.mappings"))
	}
	var err error
	if t.spec, err = a.loadRange(); err != nil {
		return nil, err
	}
	layouts, err := sigma.LayoutsOf(t.spec)
	return layouts, badUsage(err)
}

// open returns the layouts, and if a cluster was asked for, that cluster in each of them.
func (t *ruleTarget) open(ctx context.Context, a *cli) (sigma.Layouts, []*sigma.Cluster, error) {
	layouts, err := t.layouts(a)
	if err != nil || t.cluster == "" {
		return layouts, nil, err
	}
	server := &inventory.Server{URL: t.cluster}
	if t.cluster == ofRange {
		if server, err = a.rangeSearch(ctx); err != nil {
			return nil, nil, err
		}
	} else if !strings.HasPrefix(t.cluster, "http://") && !strings.HasPrefix(t.cluster, "https://") || strings.Contains(t.cluster, "@") {
		return nil, nil, badUsage(errors.New(`--cluster takes an http or https URL with no account in it, or "range"`))
	}
	clusters := make([]*sigma.Cluster, len(layouts))
	for i, layout := range layouts {
		if clusters[i], err = layout.Cluster(*server); err != nil {
			return nil, nil, err
		}
	}
	return layouts, clusters, nil
}

// rangeSearch returns the range's search cluster, starting the local one if need be.
func (a *cli) rangeSearch(ctx context.Context) (*inventory.Server, error) {
	spec, err := a.loadRange()
	if err != nil {
		return nil, err
	}
	if spec.SIEM.Search != nil {
		return spec.SIEM.Search, nil
	}
	local, err := localServices()
	if err != nil {
		return nil, err
	}
	return local.StartSearch(ctx)
}

// ruleVerdict is the part of a JSON line that the commands on rules share.
type ruleVerdict struct {
	Path  string `json:"path"`
	Line  int    `json:"line"`
	ID    string `json:"id"`
	Title string `json:"title"`
	OK    bool   `json:"ok"`
}

func verdictOn(r *sigma.Rule, ok bool) ruleVerdict {
	return ruleVerdict{r.Path, r.Line, r.ID, r.Title, ok}
}

func problemTexts(problems []sigma.Problem) []string {
	texts := make([]string, len(problems))
	for i, p := range problems {
		texts[i] = p.Error()
	}
	return texts
}

// printProblems prints a line for each problem. Control characters that a rule
// file put in a message do not reach the terminal.
func printProblems(w io.Writer, problems []sigma.Problem) {
	for _, text := range problemTexts(problems) {
		fmt.Fprintln(w, printable(text))
	}
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// checkSideFiles reports the faults in files of tests and placeholders.
func checkSideFiles(cmd *cobra.Command, set *sigma.Set) error {
	if printProblems(cmd.ErrOrStderr(), set.Problems()); len(set.Problems()) > 0 {
		return errors.New("a file of tests or placeholders is invalid")
	}
	return nil
}
