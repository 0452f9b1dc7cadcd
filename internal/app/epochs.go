package app

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/guest/ansible"
	"labctl.invalid/labctl.git/internal/guest/plantstate"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/provision"
)

// Epochs loads the range's rules and returns it as epochs use it.
func (l *Lab) Epochs(ctx context.Context) (*epoch.Lab, error) {
	if err := l.loadRules(ctx); err != nil {
		return nil, err
	}
	declared, err := json.Marshal(l.declared)
	if err != nil {
		return nil, err
	}
	roles, err := ansible.Load(ctx, l.Spec, l.services.Dirs.Range(l.Spec.Name))
	if err != nil {
		return nil, err
	}
	applied := roles.Wanted()
	var contents []byte
	for i := range l.Spec.Hosts {
		host := &l.Spec.Hosts[i]
		software, err := l.guests.Fingerprint(host)
		if err != nil {
			return nil, err
		}
		contents = fmt.Appendln(contents, host.Name, host.OS, host.Template, software)
		contents = append(contents, strings.Join(applied[host.Name], " ")...)
	}
	return &epoch.Lab{
		Spec: l.Spec, Range: playable{l}, Watch: l.watch, Warm: l.warm, History: l.services.Dirs.History(),
		Digests: map[string]string{"range": ledger.Digest(declared), "images": ledger.Digest(contents), "rules": l.rulesDigest},
	}, nil
}

// playable joins the provisioner's actions and the guests' into an [epoch.Range].
type playable struct{ *Lab }

func (p playable) Revert(ctx context.Context) error {
	_, err := p.Range.Revert(ctx, provision.Baseline)
	return err
}

func (p playable) BlockDomain(ctx context.Context, domain string) error {
	all, err := p.Machines(ctx)
	if err != nil {
		return err
	}
	return p.guests.BlockDomain(ctx, all, domain)
}

func (p playable) ResetUser(ctx context.Context, user string) error {
	all, err := p.Machines(ctx)
	if err != nil {
		return err
	}
	return p.guests.ResetUser(ctx, all, user)
}

func (p playable) DisableUser(ctx context.Context, user string) error {
	all, err := p.Machines(ctx)
	if err != nil {
		return err
	}
	return p.guests.DisableUser(ctx, all, user)
}

func (p playable) BlockAddress(ctx context.Context, address netip.Addr) error {
	all, err := p.Machines(ctx)
	if err != nil {
		return err
	}
	return p.guests.BlockAddress(ctx, all, address)
}

func (p playable) EndProcess(ctx context.Context, host string, pid int) (string, error) {
	all, err := p.Machines(ctx)
	if err != nil {
		return "", err
	}
	return p.guests.EndProcess(ctx, all, host, pid)
}

func (p playable) QuarantineFile(ctx context.Context, host, path string) (string, error) {
	all, err := p.Machines(ctx)
	if err != nil {
		return "", err
	}
	return p.guests.QuarantineFile(ctx, all, host, path)
}

func (p playable) Plant(ctx context.Context) (epoch.Plant, error) {
	all, err := p.Machines(ctx)
	if err != nil {
		return epoch.Plant{}, err
	}
	reading, err := plantstate.Read(ctx, p.Spec, all)
	return epoch.Plant(reading), err
}
