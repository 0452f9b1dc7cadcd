package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/defender/broker"
	"labctl.invalid/labctl.git/internal/defender/sandbox"
	"labctl.invalid/labctl.git/internal/defender/track"
)

// The bounds of --max-tokens, --max-memory and --max-processes, beside the sandbox's own.
const (
	leastTokens, mostTokens = 2000, 1_000_000_000
	mostMemoryMiB           = 1 << 20
	mostProcesses           = 1 << 16
)

// addModelFlags adds the flags of the budgets, the broker and the sandbox.
func (d *defenderFlags) addModelFlags(flags *pflag.FlagSet) {
	d.given = flags.Changed
	flags.StringVar(&d.Budget, "budget", "", "short, standard or extended: fixed caps on each epoch's time, steps and tokens")
	flags.StringVar(&d.Models.URL, "model-url", "", "the base `URL` of the models' provider, whose key is in "+defender.KeyVariable)
	flags.StringVar(&d.Models.API, "model-api", "", "openai or anthropic (default: anthropic for Anthropic's host and for Claude, or else openai)")
	flags.StringVar(&d.Models.PricesFile, "prices", "", "a `file` with the models' prices")
	flags.Int64Var(&d.Models.MaxTokens, "max-tokens", track.DefaultTokens, "the broker's cap on each epoch's tokens, input and output together")
	flags.Float64Var(&d.Models.MaxUSD, "max-cost", 0, "the broker's cap on each epoch's cost, in US `dollars`; it needs --prices")
	flags.BoolVar(&d.Sandbox.On, "sandbox", false, "remote: run --agent under bubblewrap, with no network and none of your files")
	flags.StringVar(&d.Sandbox.Dir, "agent-dir", "", "the `folder` of the agent's own files, of which the sandbox gets a copy")
	flags.IntVar(&d.Sandbox.MemoryMiB, "max-memory", sandbox.DefaultLimits.MemoryMiB, "the sandbox's limit on memory, its files included, in `MiB`")
	flags.IntVar(&d.Sandbox.Processes, "max-processes", sandbox.DefaultLimits.Processes, "the sandbox's limit on processes and threads")
}

func completeModelFlags(cmd *cobra.Command) {
	completeFlag(cmd, "budget", oneOf(track.BudgetNames()...))
	completeFlag(cmd, "model-api", oneOf(broker.OpenAI, broker.Anthropic))
}

// checkModelFlags also takes the provider's key out of the environment, so that no program that labctl starts has it.
func (d *defenderFlags) checkModelFlags() error {
	d.Models.Key = os.Getenv(defender.KeyVariable)
	if err := os.Unsetenv(defender.KeyVariable); err != nil {
		return err
	}
	given := func(flags ...string) bool { return slices.ContainsFunc(flags, d.given) }
	m, s, least := d.Models, d.Sandbox, sandbox.LeastLimits
	switch {
	case d.Budget != "" && given("max-steps", "max-time", "max-tokens"):
		return errors.New("--budget fixes the steps, the time and the tokens, so leave out --max-steps, --max-time and --max-tokens")
	case d.HasModel() && m.URL == "":
		return errors.New("--defender model:NAME needs the provider's address in --model-url")
	case m.URL != "" && !d.HasModel() && !d.BrokersAgent():
		return errors.New("--model-url is for --defender model:NAME, or for --agent with --model")
	case m.URL == "" && given("model-api", "prices", "max-tokens", "max-cost"):
		return errors.New("--model-api, --prices, --max-tokens and --max-cost need --model-url")
	case m.MaxTokens < leastTokens || m.MaxTokens > mostTokens:
		return fmt.Errorf("--max-tokens: got %d, want %d to %d", m.MaxTokens, leastTokens, mostTokens)
	case given("max-cost") && (!(m.MaxUSD > 0) || math.IsInf(m.MaxUSD, 0)):
		return fmt.Errorf("--max-cost: got %v, want dollars above 0", m.MaxUSD)
	case given("max-cost") && m.PricesFile == "":
		return errors.New("--max-cost needs --prices")
	case s.On && d.Agent == "":
		return errors.New("--sandbox needs a command in --agent")
	case !s.On && given("agent-dir", "max-memory", "max-processes"):
		return errors.New("--agent-dir, --max-memory and --max-processes need --sandbox")
	case s.MemoryMiB < least.MemoryMiB || s.MemoryMiB > mostMemoryMiB:
		return fmt.Errorf("--max-memory: got %d, want %d to %d MiB", s.MemoryMiB, least.MemoryMiB, mostMemoryMiB)
	case s.Processes < least.Processes || s.Processes > mostProcesses:
		return fmt.Errorf("--max-processes: got %d, want %d to %d", s.Processes, least.Processes, mostProcesses)
	}
	return nil
}

// printCeiling says what a run's models can cost at most.
func printCeiling(w io.Writer, c app.Ceiling) {
	if c.Tokens == 0 {
		return
	}
	most := func(times int) string {
		tokens := fmt.Sprintf("%.0f tokens", float64(c.Tokens)*float64(times))
		if c.USD == nil {
			return tokens
		}
		return fmt.Sprintf("%s and $%.2f", tokens, math.Ceil(*c.USD*float64(times)*100-1e-6)/100)
	}
	fmt.Fprintf(w, "The plan can cost at most %s", most(1))
	if c.Reruns > 0 {
		fmt.Fprintf(w, ", or %s if every epoch is unmeasured and played again", most(1+c.Reruns))
	}
	if fmt.Fprintln(w, "."); c.USD == nil {
		fmt.Fprintln(w, "Give --prices to have that in dollars.")
	}
}
