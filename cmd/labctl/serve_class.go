package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/inventory"
)

// serveClass serves a console for each copy, and the instructor's page for them all.
func (a *cli) serveClass(cmd *cobra.Command, f *serveFlags, config console.Config, specs []*inventory.Range) error {
	ctx := cmd.Context()
	dirs, err := home.Find()
	if err != nil {
		return err
	}
	if config.Key, err = controllerKey(); err != nil {
		return err
	}
	out := cmp.Or(f.out, filepath.Join("labctl-runs", "class-"+specs[0].Name))
	if _, err := ledger.OpenRun(out, config.Key); err == nil {
		return badUsage(fmt.Errorf("--out: %s holds one run, and a class has one for each team; name another folder", out))
	}
	instructors, err := console.OpenLinks(filepath.Join(dirs.Range(specs[0].Name), "class-links.json"))
	if err != nil {
		return err
	}
	defer instructors.Close()
	listener, url, err := f.listen.beside(0)
	if err != nil {
		return err
	}
	defer listener.Close()
	teams := make([]console.Team, len(specs))
	for i, spec := range specs {
		config.Spec, config.Dir = spec, filepath.Join(out, fmt.Sprint("team-", i+1))
		if config.Links, err = console.OpenLinks(consoleLinks(dirs, spec)); err != nil {
			return fmt.Errorf("%s: %w", spec.Name, err)
		}
		defer config.Links.Close()
		own, _, err := f.listen.beside(i + 1)
		if err != nil {
			return fmt.Errorf("team %d takes the port %d above the instructor's: %w", i+1, i+1, err)
		}
		teams[i] = console.Team{Console: console.New(config), Port: own.Addr().(*net.TCPAddr).Port}
		defer serveHTTP(ctx, own, teams[i])()
	}
	if err := a.printSignIn(cmd, instructors, f.operator(), url); err != nil {
		return err
	}
	defer serveHTTP(ctx, listener, console.NewClass(instructors, teams))()
	return unlessStopped(ctx, useCopies(ctx, specs, needToServe(specs[0]), func(ctx context.Context, copies app.Copies) error {
		return workCopies(ctx, copies, teams)
	}))
}

// beside listens on the port that many above the one in --listen, or on any if that is 0.
func (f listenFlags) beside(offset int) (net.Listener, string, error) {
	host, text, _ := net.SplitHostPort(f.address) // serve has parsed it
	if port, _ := strconv.Atoi(text); port != 0 {
		f.address = net.JoinHostPort(host, strconv.Itoa(port+offset))
	}
	address, err := f.parse()
	if err != nil {
		return nil, "", badUsage(err)
	}
	return address.Listen()
}

// workCopies plays each team's epochs on its copy until ctx ends.
func workCopies(ctx context.Context, copies app.Copies, teams []console.Team) error {
	playable, err := copies.Wake(ctx)
	if err != nil {
		return err
	}
	progress.Printf(ctx, "the %d teams' consoles are ready; open the link above, and stop them with Ctrl-C", len(teams))
	var consoles sync.WaitGroup
	for i, l := range copies {
		consoles.Go(func() { teams[i].Run(progress.Range(ctx, l.Spec.Name), playable[i], l.Site()) })
	}
	consoles.Wait()
	return nil
}
