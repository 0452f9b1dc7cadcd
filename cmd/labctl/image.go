package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/images"
	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/inventory"
)

func init() { register(imageCommand) }

var systems = []string{
	string(inventory.Debian12), string(inventory.Ubuntu2404),
	string(inventory.Windows2019), string(inventory.Windows2022), string(inventory.Windows10), string(inventory.Windows11),
}

func imageCommand(a *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "image",
		Short:   "Build and list VM templates",
		Example: "  labctl image build",
		GroupID: groupRange,
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "build [OS...]",
		Short: "Build the templates that the range needs",
		Long: "Build templates for the named systems, or else for those of the range's hosts. Debian is built with\n" +
			"mmdebstrap; the others with Packer, from the media that the range file's images block names.",
		Example:   "  labctl image build\n  labctl image build windows-11",
		ValidArgs: systems,
		RunE:      a.buildImages,
	}, &cobra.Command{
		Use:   "recipe OS FOLDER",
		Short: "Write a system's Packer recipe to a folder, for editing",
		Long: "Write the Packer recipe of Ubuntu or Windows to a new or empty folder. To build from it, name the\n" +
			"folder under recipe in the system's entry of the range file's images block.",
		Example: "  labctl image recipe windows-11 recipes/windows-11",
		Args:    cobra.ExactArgs(2),
		RunE:    a.writeRecipe,
	}, &cobra.Command{
		Use:     "list",
		Short:   "List the cluster's templates",
		Example: "  labctl image list --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withSite(cmd, app.Look, func(ctx context.Context, l *app.Lab) error { return a.printTemplates(ctx, cmd, l) })
		},
	})
	return cmd
}

// withSite is withLab for commands that make sense on the local node before any range file is written.
func (a *cli) withSite(cmd *cobra.Command, need app.Need, body func(context.Context, *app.Lab) error) error {
	if _, err := os.Stat(a.file); !errors.Is(err, os.ErrNotExist) || cmd.Flags().Changed("file") {
		return a.withLab(cmd, need, body)
	}
	spec, err := app.TemplateRange("demo")
	if err != nil {
		return err
	}
	return useLab(cmd.Context(), spec, need, body)
}

func systemNamed(name string) (inventory.OS, error) {
	if !slices.Contains(systems, strings.ToLower(name)) {
		return "", badUsage(fmt.Errorf("there is no system %q; %s", name, yamlfile.Hint(name, systems)))
	}
	return inventory.OS(strings.ToLower(name)), nil
}

func (a *cli) writeRecipe(cmd *cobra.Command, args []string) error {
	system, err := systemNamed(args[0])
	if err != nil {
		return err
	}
	folder := args[1]
	if err := images.WriteRecipe(system, folder); err != nil {
		return err
	}
	return a.answer(cmd, object{"os": system, "recipe": folder},
		"The recipe is in %s. To build from it, name that folder under recipe in the images entry for %s.", folder, system)
}

func (a *cli) buildImages(cmd *cobra.Command, args []string) error {
	var wanted []inventory.OS
	for _, arg := range args {
		system, err := systemNamed(arg)
		if err != nil {
			return err
		}
		wanted = append(wanted, system)
	}
	return a.withSite(cmd, app.Templates, func(ctx context.Context, l *app.Lab) error {
		if err := l.BuildImages(ctx, wanted); err != nil {
			return err
		}
		return a.printTemplates(ctx, cmd, l)
	})
}

func (a *cli) printTemplates(ctx context.Context, cmd *cobra.Command, l *app.Lab) error {
	templates, err := l.Templates(ctx)
	if err != nil {
		return err
	}
	if len(templates) == 0 {
		return a.answer(cmd, object{"templates": []string{}}, "There are no templates. Make them with 'labctl image build'.")
	}
	var text strings.Builder
	for _, t := range templates {
		fmt.Fprintf(&text, "%s\t%d\t%s\n", t.Name, t.VMID, t.Node)
	}
	return a.answer(cmd, object{"templates": templates}, "TEMPLATE\tVMID\tNODE\n%s", &text)
}
