package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/guest/ansible"
	"labctl.invalid/labctl.git/internal/guest/plantfile"
	"labctl.invalid/labctl.git/internal/local/services"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/inventory"
)

// loadRange reads the range file, and returns the copy that --on-copy names. A missing or invalid one is bad usage.
func (a *cli) loadRange() (*inventory.Range, error) {
	r, err := inventory.Load(a.file)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no range file %s; write one with 'labctl init', or name one with -f", a.file)
	}
	if err == nil && a.onCopy > 0 {
		r, err = app.CopyOf(r, int(a.onCopy))
	}
	return r, badUsage(err)
}

// loadRangeWhole also reads the plants and the Ansible roles that the file names, if need be by installing its requirements.
func (a *cli) loadRangeWhole(ctx context.Context, install bool) (*inventory.Range, error) {
	spec, err := a.loadRange()
	if err != nil {
		return nil, err
	}
	for _, plc := range spec.HostsWith(inventory.RolePLC) {
		if _, err := plantfile.Load(plc.Plant); err != nil {
			return nil, badUsage(err)
		}
	}
	if !slices.ContainsFunc(spec.Hosts, func(h inventory.Host) bool { return len(h.Ansible) > 0 }) {
		return spec, nil
	}
	dirs, err := home.Find()
	if err != nil {
		return nil, err
	}
	if install {
		_, err = ansible.Load(ctx, spec, dirs.Range(spec.Name))
	} else {
		err = ansible.Check(ctx, spec, dirs.Range(spec.Name))
	}
	if _, invalid := errors.AsType[yamlfile.Problem](err); invalid {
		err = badUsage(err)
	}
	return spec, err
}

// rangeOrTemplate is loadRange for work that needs no VM. Without a range file
// it takes the shipped range that the scenarios were written for.
func (a *cli) rangeOrTemplate(cmd *cobra.Command, sources []string) func() (*inventory.Range, error) {
	if _, err := os.Stat(a.file); !errors.Is(err, fs.ErrNotExist) || cmd.Flags().Changed("file") {
		return a.loadRange
	}
	template := "demo"
	if slices.ContainsFunc(sources, app.IsStandard) {
		template = "office"
	}
	return func() (*inventory.Range, error) { return app.TemplateRange(template) }
}

func localServices() (*services.Services, error) {
	dirs, err := home.Find()
	return &services.Services{Dirs: dirs}, err
}

func openLab(ctx context.Context, spec *inventory.Range, need app.Need) (*app.Lab, error) {
	local, err := localServices()
	if err != nil {
		return nil, err
	}
	return app.Open(ctx, spec, local, need)
}

func openStore(ctx context.Context, spec *inventory.Range) (*detect.Store, error) {
	local, err := localServices()
	if err != nil {
		return nil, err
	}
	return app.OpenStore(ctx, spec, local)
}

// withLab runs body on the range that -f names.
func (a *cli) withLab(cmd *cobra.Command, need app.Need, body func(context.Context, *app.Lab) error) error {
	spec, err := a.loadRange()
	if err != nil {
		return err
	}
	return useLab(cmd.Context(), spec, need, body)
}

// withHost is withLab for a command that names a host. body gets the name as the file spells it.
func (a *cli) withHost(cmd *cobra.Command, name string, body func(context.Context, *app.Lab, string) error) error {
	spec, err := a.loadRange()
	if err != nil {
		return err
	}
	host := spec.Host(name)
	if host == nil {
		return badUsage(fmt.Errorf("%s has no host %q; %s", a.file, name, yamlfile.Hint(name, hostNames(spec))))
	}
	return useLab(cmd.Context(), spec, app.Look, func(ctx context.Context, l *app.Lab) error { return body(ctx, l, host.Name) })
}

func useLab(ctx context.Context, spec *inventory.Range, need app.Need, body func(context.Context, *app.Lab) error) error {
	l, err := openLab(ctx, spec, need)
	if err != nil {
		return err
	}
	return errors.Join(body(ctx, l), l.Close())
}

func hostNames(spec *inventory.Range) []string {
	names := make([]string, len(spec.Hosts))
	for i, host := range spec.Hosts {
		names[i] = host.Name
	}
	return names
}
