package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/inventory"
)

// copyCount is the value of --copies or --on-copy, and 0 if the flag is not given.
type copyCount int

func (n *copyCount) String() string { return strconv.Itoa(int(*n)) }
func (*copyCount) Type() string     { return "int" }

func (n *copyCount) Set(text string) error {
	number, err := strconv.Atoi(text)
	if err != nil || number < 1 || number > app.MaxCopies {
		return fmt.Errorf("want 1 to %d", app.MaxCopies)
	}
	*n = copyCount(number)
	return nil
}

// add gives a command --copies.
func (n *copyCount) add(cmd *cobra.Command, usage string) {
	cmd.Flags().Var(n, "copies", usage)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if *n > 0 && cmd.Flags().Changed("on-copy") {
			return errors.New("--on-copy names one copy and --copies several; give one of them")
		}
		return nil
	}
}

// asFlag returns the flag as it would follow a command, if it was given.
func (n *copyCount) asFlag(name string) string {
	if *n == 0 {
		return ""
	}
	return fmt.Sprintf(" --%s %d", name, *n)
}

// of returns the copies of a range that has just been loaded.
func (n *copyCount) of(spec *inventory.Range, err error) ([]*inventory.Range, error) {
	if err != nil {
		return nil, err
	}
	specs, err := app.CopiesOf(spec, max(int(*n), 1))
	return specs, badUsage(err)
}

// useCopies is useLab for the copies of a range.
func useCopies(ctx context.Context, specs []*inventory.Range, need app.Need, body func(context.Context, app.Copies) error) error {
	local, err := localServices()
	if err != nil {
		return err
	}
	copies, err := app.OpenCopies(ctx, specs, local, need)
	if err != nil {
		return err
	}
	return errors.Join(body(ctx, copies), copies.Close())
}

// ranges names copies in a sentence.
func ranges(specs []*inventory.Range) string {
	if len(specs) == 1 {
		return "range " + specs[0].Name
	}
	return fmt.Sprintf("%d copies of %s", len(specs), specs[0].Name)
}

func rangesAre(specs []*inventory.Range) string {
	if len(specs) == 1 {
		return ranges(specs) + " is"
	}
	return ranges(specs) + " are"
}
