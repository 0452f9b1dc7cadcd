package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/playbooks"
)

func init() { register(newPlaybookCommand) }

func newPlaybookCommand(a *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "playbook",
		Short:   "Check and convert playbooks, and decide their requests for approval",
		Example: "  labctl playbook show restrained > mine.yaml\n  labctl playbook validate mine.yaml",
		GroupID: groupEpochs,
	}
	cmd.AddCommand(
		newPlaybookListCommand(a), newPlaybookShowCommand(a), newPlaybookValidateCommand(a),
		newPlaybookExportCommand(a), newPlaybookImportCommand(a),
		newApprovalsCommand(a), newDecisionCommand(a, "approve", "Let"), newDecisionCommand(a, "deny", "Do not let"),
	)
	return cmd
}

// loadPlaybooks reads shipped playbooks and files. Of several with one name, the first is kept.
func loadPlaybooks(sources []string) (list []*playbooks.Playbook, _ error) {
	for _, source := range sources {
		p, err := playbooks.Load(source)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(list, func(other *playbooks.Playbook) bool { return other.Name() == p.Name() }) {
			list = append(list, p)
		}
	}
	return list, nil
}

func describePlaybook(p *playbooks.Playbook) object {
	return object{"name": p.Name(), "description": p.Description(), "digest": p.Digest()}
}

func newPlaybookListCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the shipped playbooks",
		Example: "  labctl playbook list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := loadPlaybooks(playbooks.Shipped())
			if err != nil {
				return err
			}
			return answerList(a, cmd, "", list, func(p *playbooks.Playbook) (any, string) {
				return describePlaybook(p), p.Name() + "\t" + p.Description()
			})
		},
	}
}

func newPlaybookShowCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:               "show PLAYBOOK",
		Short:             "Print a playbook, as a start for your own",
		Example:           "  labctl playbook show restrained > mine.yaml",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: nameOrFile(playbooks.Shipped()...),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := playbooks.Load(args[0])
			if err != nil {
				return badUsage(err)
			}
			return a.printPlaybook(cmd, p)
		},
	}
}

func (a *cli) printPlaybook(cmd *cobra.Command, p *playbooks.Playbook) error {
	if a.json {
		description := describePlaybook(p)
		description["yaml"] = string(p.YAML())
		return printJSON(cmd, description)
	}
	_, err := cmd.OutOrStdout().Write(p.YAML())
	return err
}

// conversionOutput is where import and export put their result.
type conversionOutput struct {
	path  string
	force bool
}

func (o *conversionOutput) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.path, "out", "", "the file to write (default standard output)")
	cmd.Flags().BoolVar(&o.force, "force", false, "replace the file if it exists")
}

func (a *cli) writeConversion(cmd *cobra.Command, out conversionOutput, data []byte) error {
	if info, err := os.Lstat(out.path); err == nil && !info.Mode().IsRegular() {
		return badUsage(fmt.Errorf("--out: %s is not a regular file", out.path))
	} else if err == nil && !out.force {
		return badUsage(fmt.Errorf("%s exists; pass --force to replace it", out.path))
	}
	if err := atomicfile.Write(out.path, data, 0o644); err != nil {
		return err
	}
	return a.answer(cmd, object{"path": out.path}, "Wrote %s.", out.path)
}

func newPlaybookExportCommand(a *cli) *cobra.Command {
	var out conversionOutput
	cmd := &cobra.Command{
		Use:               "export PLAYBOOK",
		Short:             "Convert a playbook to CACAO 2.0",
		Example:           "  labctl playbook export restrained --out restrained.cacao.json",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: nameOrFile(playbooks.Shipped()...),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := playbooks.Load(args[0])
			if err != nil {
				return badUsage(err)
			}
			data, err := p.CACAO(time.Now())
			if err != nil {
				return err
			}
			if out.path != "" {
				return a.writeConversion(cmd, out, data)
			}
			_, err = cmd.OutOrStdout().Write(data)
			return err
		},
	}
	out.addFlags(cmd)
	return cmd
}

func newPlaybookImportCommand(a *cli) *cobra.Command {
	var out conversionOutput
	cmd := &cobra.Command{
		Use:     "import FILE",
		Short:   "Convert a CACAO 2.0 playbook to labctl's format",
		Example: "  labctl playbook import restrained.cacao.json --out mine.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			data, err := yamlfile.Read(args[0])
			if err != nil {
				return badUsage(err)
			}
			p, err := playbooks.ParseCACAO(args[0], data)
			if err != nil {
				return badUsage(err)
			}
			if out.path != "" {
				return a.writeConversion(cmd, out, p.YAML())
			}
			return a.printPlaybook(cmd, p)
		},
	}
	out.addFlags(cmd)
	return cmd
}
