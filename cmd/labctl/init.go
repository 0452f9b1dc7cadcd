package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest/plantfile"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/playbooks"
)

func init() { register(initCommand, validateCommand, schemaCommand) }

func initCommand(a *cli) *cobra.Command {
	var template, from string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a range file to start from",
		Long: "Write a shipped range, or one made from a Ludus range config, to the range file, and beside it the\n" +
			"JSON Schema that editors use. An existing range file is never replaced.",
		Example: "  labctl init\n  labctl init --template ot-wazuh -f plant.yaml\n  labctl init --from config.yml",
		GroupID: groupRange,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := inventory.Template(template)
			if err != nil {
				return badUsage(err)
			}
			if _, err := os.Lstat(a.file); !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s exists already; remove it, or name another file with -f", a.file)
			}
			if from != "" {
				return a.initFrom(cmd, from)
			}
			if err := writeRange(a.file, text); err != nil {
				return err
			}
			return a.answer(cmd, object{"file": a.file}, "Wrote %s. Check the site with 'labctl doctor', and build it with 'labctl up'.", a.file)
		},
	}
	cmd.Flags().StringVar(&template, "template", "demo", "the range to write: "+strings.Join(inventory.Templates(), ", "))
	cmd.Flags().StringVar(&from, "from", "", "a Ludus range config to convert; what does not carry over is listed")
	cmd.MarkFlagsMutuallyExclusive("template", "from")
	completeFlag(cmd, "template", oneOf(inventory.Templates()...))
	return cmd
}

// writeRange writes a range file and the schema that its first line names.
func writeRange(path string, text []byte) error {
	if err := atomicfile.Write(path, text, 0o644); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(filepath.Dir(path), "range.schema.json"), inventory.RangeSchema(), 0o644)
}

func validateCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "validate",
		Short:   "Check the range file",
		Example: "  labctl validate -f plant.yaml",
		GroupID: groupRange,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			spec, err := a.loadRangeWhole(cmd.Context(), false)
			if err != nil {
				if a.json {
					_ = printJSON(cmd, object{"ok": false, "errors": messages(err)})
				}
				return err
			}
			return a.answer(cmd, object{"ok": true, "errors": []string{}},
				"%s is valid: %d hosts on %d networks.", a.file, len(spec.Hosts), len(spec.Networks))
		},
	}
}

func schemaCommand(*cli) *cobra.Command {
	schemas := map[string]func() []byte{
		"range": inventory.RangeSchema, "scenario": inventory.ScenarioSchema, "playbook": playbooks.Schema, "step": catalog.StepSchema,
		"plant": plantfile.Schema,
	}
	kinds := slices.Sorted(maps.Keys(schemas))
	return &cobra.Command{
		Use:       "schema " + strings.Join(kinds, "|"),
		Short:     "Print the JSON Schema of a kind of file, for editors",
		Example:   "  labctl schema playbook > playbook.schema.json",
		Args:      cobra.ExactArgs(1),
		ValidArgs: kinds,
		RunE: func(cmd *cobra.Command, args []string) error {
			schema, known := schemas[strings.ToLower(args[0])]
			if !known {
				return badUsage(fmt.Errorf("there is no schema %q; %s", args[0], yamlfile.Hint(args[0], kinds)))
			}
			_, err := cmd.OutOrStdout().Write(schema())
			return err
		},
	}
}
