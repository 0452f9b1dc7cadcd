package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/user"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/sim/standard"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/playbooks"
)

func init() { register(newServeCommand) }

const (
	usualConsoleAddress = "127.0.0.1:8600"
	operatorLinkLife    = 24 * time.Hour
)

type serveFlags struct {
	listen               listenFlags
	out, name, terminal  string
	scenarios, playbooks []string
	steps, tasks         []string
	replay               replayFlags
	copies               copyCount
}

func newServeCommand(a *cli) *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the console, in which people play epochs from a browser",
		Long: `Serve the console and the gateway. The first line on standard output is the operator's sign-in URL.
A range on the local node is brought up if it is not; one on Proxmox must be up already.
Starting an epoch reverts the range to its baseline.
With --copies each team has a copy and a console, and the first line is the instructor's URL.
With --replay there is no range: people investigate recorded epochs.`,
		Example: "  labctl serve\n  labctl serve --copies 4\n  labctl serve --replay sample\n  labctl serve --listen 0.0.0.0:8443 --tls-cert lab.crt --tls-key lab.key --playbook mine.yaml",
		GroupID: groupEpochs,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.serve(cmd, &f) },
	}
	flags := cmd.Flags()
	f.listen.add(flags, usualConsoleAddress, "the address to serve on")
	flags.StringVar(&f.out, "out", "", "the folder for the ledgers (default labctl-runs/console-RANGE, class-RANGE or replay-RANGE)")
	flags.StringVar(&f.name, "name", "", "the operator's name in the ledger (default your account's)")
	flags.StringVar(&f.terminal, "terminal", "operator", "who may open a terminal or a desktop on a host: operator, analyst or nobody")
	flags.StringArrayVar(&f.scenarios, "scenario", nil, "a scenario or a folder of them to offer; may be repeated (default the shipped ones that fit the range)")
	flags.StringArrayVar(&f.playbooks, "playbook", nil, "a playbook file to offer beside the shipped ones; may be repeated")
	f.copies.add(cmd, "serve a class of this many teams, on the ports that follow the one in --listen")
	f.replay.add(cmd)
	flags.StringArrayVar(&f.tasks, "task", nil, "replay: a shipped SecOps task, a task file, 'joins' or 'incident' to offer; may be repeated (default each epoch's own, or incident)")
	addStepsFlag(cmd, &f.steps)
	completeFlag(cmd, "terminal", oneOf("operator", "analyst", "nobody"))
	completeFlag(cmd, "scenario", completeScenario)
	return cmd
}

// config reads everything that the flags name, and touches no range.
func (f *serveFlags) config(spec *inventory.Range) (config console.Config, err error) {
	dirs, err := home.Find()
	if err != nil {
		return config, err
	}
	config = console.Config{Spec: spec, Dir: f.out, Cache: dirs.Cache}
	if f.out == "" {
		config.Dir = filepath.Join("labctl-runs", "console-"+spec.Name)
	}
	var known bool
	if config.Terminal, known = map[string]console.Role{"operator": console.Operator, "analyst": console.Analyst, "nobody": ""}[f.terminal]; !known {
		return config, fmt.Errorf("--terminal: got %q, want operator, analyst or nobody", f.terminal)
	}
	if config.Playbooks, err = loadPlaybooks(slices.Concat(f.playbooks, playbooks.Shipped())); err != nil {
		return config, err
	}
	config.Scenarios, err = f.offeredScenarios(spec)
	for _, playbook := range config.Playbooks {
		_, misfit := playbook.Check(spec, config.Scenarios...)
		err = errors.Join(err, misfit)
	}
	return config, err
}

func (f *serveFlags) offeredScenarios(spec *inventory.Range) (offered []*inventory.Scenario, err error) {
	sources := f.scenarios
	if len(sources) == 0 {
		sources = []string{"shipped"}
	}
	all, err := app.Sources{Steps: f.steps, Range: spec, Standard: standard.Set{Seed: rand.Uint64N(1e9)}}.Load(sources)
	if err != nil {
		return nil, err
	}
	var misfits []error
	for _, scenario := range all {
		if bound, err := scenario.Bind(spec, 0); err != nil {
			misfits = append(misfits, err)
		} else {
			offered = append(offered, bound)
		}
	}
	if len(f.scenarios) > 0 || len(offered) == 0 {
		return offered, errors.Join(misfits...)
	}
	return offered, nil
}

func (f *serveFlags) operator() string {
	if f.name != "" {
		return f.name
	}
	if account, err := user.Current(); err == nil && console.ValidName(account.Username) {
		return account.Username
	}
	return "operator"
}

func (a *cli) serve(cmd *cobra.Command, f *serveFlags) error {
	_, err := f.listen.parse()
	if err := cmp.Or(err, f.replay.check(cmd, []string{"task"}, []string{"scenario", "playbook", "steps", "terminal", "copies"})); err != nil {
		return badUsage(err)
	}
	if !console.ValidName(f.operator()) {
		return badUsage(fmt.Errorf("--name: got %q, want up to 40 letters, digits, spaces and hyphens", f.name))
	}
	if f.replay.path != "" {
		return a.serveReplay(cmd, f)
	}
	specs, err := f.copies.of(a.loadRange())
	if err != nil {
		return err
	}
	spec := specs[0]
	config, err := f.config(spec)
	if err != nil {
		return badUsage(err)
	}
	if len(specs) > 1 {
		return a.serveClass(cmd, f, config, specs)
	}
	dirs, err := home.Find()
	if err != nil {
		return err
	}
	return a.serveConsole(cmd, f, config, consoleLinks(dirs, spec), func(c *console.Console) error { return workRange(cmd.Context(), spec, c) })
}

func consoleLinks(dirs home.Dirs, spec *inventory.Range) string {
	return filepath.Join(dirs.Range(spec.Name), "console-links.json")
}

// serveConsole answers browsers at once, and for as long as work lasts.
func (a *cli) serveConsole(cmd *cobra.Command, f *serveFlags, config console.Config, linksFile string, work func(*console.Console) error) error {
	address, err := f.listen.parse()
	if err != nil {
		return err
	}
	if config.Key, err = controllerKey(); err != nil {
		return err
	}
	if config.Links, err = console.OpenLinks(linksFile); err != nil {
		return err
	}
	defer config.Links.Close()
	listener, url, err := address.Listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := a.printSignIn(cmd, config.Links, f.operator(), url); err != nil {
		return err
	}
	c := console.New(config)
	defer serveHTTP(cmd.Context(), listener, c)()
	return work(c)
}

func (a *cli) printSignIn(cmd *cobra.Command, links *console.Links, name, url string) error {
	link, secret, err := links.Issue(name, console.Operator, operatorLinkLife)
	if err != nil {
		return err
	}
	url += console.JoinPath(secret)
	return a.answer(cmd, object{"url": url, "expires": link.Expires}, "%s", url)
}

// workRange opens the range, and plays the console's epochs on it until ctx ends.
func workRange(ctx context.Context, spec *inventory.Range, c *console.Console) error {
	err := useLab(ctx, spec, needToServe(spec), func(ctx context.Context, l *app.Lab) error {
		if err := l.Wake(ctx); err != nil {
			return err
		}
		playable, err := l.Epochs(ctx)
		if err != nil {
			return err
		}
		progress.Printf(ctx, "the console is ready; open the link above, and stop it with Ctrl-C")
		c.Run(ctx, playable, l.Site())
		return nil
	})
	return unlessStopped(ctx, err)
}

// needToServe lets a range on the local node be brought up.
func needToServe(spec *inventory.Range) app.Need {
	if spec.Proxmox == nil {
		return app.Build
	}
	return app.Work
}

// unlessStopped drops the error of a server that was told to stop.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
