// Package ansible applies a range's Ansible roles with the controller's own ansible-playbook.
package ansible

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/inventory"
)

// Plan is a range's roles, found and put in order. That of a range without any is empty.
type Plan struct {
	spec *inventory.Range
	dir  string
	*library
	plays []*play // each after those that it waits for
}

// play is one role on one host.
type play struct {
	host *inventory.Host
	*inventory.AnsibleRole
	place int // among its host's roles
	vars  [][]byte
	waits []*play
	// digest covers the role's files, its variables, and the plays that it waits for.
	digest string
}

func (p *play) String() string { return p.host.Name + "/" + p.Role }

// Applied holds, by host, the digests of the roles that a guest has been given.
type Applied map[string][]string

// Load installs the range's requirements in its state folder dir, and finds its roles.
// A fault of the range's files is a [yamlfile.Problem].
func Load(ctx context.Context, spec *inventory.Range, dir string) (*Plan, error) {
	return load(ctx, spec, dir, true)
}

// Check is Load that downloads nothing. Until the requirements are installed, it takes their word for a role.
func Check(ctx context.Context, spec *inventory.Range, dir string) error {
	_, err := load(ctx, spec, dir, false)
	return err
}

func load(ctx context.Context, spec *inventory.Range, dir string, install bool) (_ *Plan, err error) {
	p := &Plan{spec: spec, dir: dir}
	all, err := p.list()
	if err != nil || len(all) == 0 {
		return p, err
	}
	for _, next := range all {
		if err := p.order(next, nil); err != nil {
			return nil, err
		}
	}
	if p.library, err = openLibrary(ctx, spec, dir, install); err != nil {
		return nil, err
	}
	faults := &multierror.Error{ErrorFormat: func(all []error) string { return errors.Join(all...).Error() }}
	for _, next := range p.plays {
		if err := p.complete(next); err != nil && !slices.ContainsFunc(faults.Errors, func(known error) bool { return known.Error() == err.Error() }) {
			faults = multierror.Append(faults, err)
		}
	}
	return p, faults.ErrorOrNil()
}

func (p *Plan) problem(at *play, format string, args ...any) error {
	return yamlfile.Problem{File: p.spec.Path, Line: at.Line, Path: at.host.Name, Message: fmt.Sprintf(format, args...)}
}

// list returns the plays in the file's order, each with what it waits for.
func (p *Plan) list() (all []*play, _ error) {
	byName := map[string][]*play{}
	for i := range p.spec.Hosts {
		host := &p.spec.Hosts[i]
		for j := range host.Ansible {
			next := &play{host: host, AnsibleRole: &host.Ansible[j], place: j}
			if j > 0 {
				next.waits = []*play{all[len(all)-1]}
			}
			all = append(all, next)
			byName[host.Name], byName[next.String()] = []*play{next}, append(byName[next.String()], next)
		}
	}
	for _, next := range all {
		for _, name := range next.After {
			if host, role, named := strings.Cut(name, "/"); named && byName[name] == nil {
				return nil, p.problem(next, "after: %s has no Ansible role %.80q", host, role)
			}
			next.waits = append(next.waits, byName[name]...)
		}
	}
	return all, nil
}

// order adds a play after all that it waits for. waiting is the chain that leads to it.
func (p *Plan) order(next *play, waiting []*play) error {
	if slices.Contains(p.plays, next) {
		return nil
	}
	if i := slices.Index(waiting, next); i >= 0 {
		var chain strings.Builder
		for _, link := range waiting[i:] {
			fmt.Fprintf(&chain, "%s waits for ", link)
		}
		return p.problem(next, "no order is possible: %s%s", &chain, next)
	}
	for _, earlier := range next.waits {
		if err := p.order(earlier, append(waiting, next)); err != nil {
			return err
		}
	}
	p.plays = append(p.plays, next)
	return nil
}

// complete reads a play's variables and works out its digest.
func (p *Plan) complete(next *play) error {
	if p.find(next.Role) == "" && !p.promised(next.Role) {
		return p.problem(next, "there is no Ansible role %q in %s; %s", next.Role, strings.Join(p.roles, ", "), p.hint(next.Role))
	}
	if shared := p.spec.Ansible; shared != nil {
		if err := next.addVars(shared.VarsFiles, shared.Vars); err != nil {
			return err
		}
	}
	if err := cmp.Or(next.addVars(nil, next.host.AnsibleVars), next.addVars(next.VarsFiles, next.Vars)); err != nil {
		return err
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%s %q %q\n", next, next.host.AnsibleGroups, next.vars)
	for _, earlier := range next.waits {
		fmt.Fprintln(sum, earlier.digest)
	}
	if err := p.digest(sum, next.Role, map[string]bool{}); err != nil {
		return fmt.Errorf("reading the Ansible role %s: %w", next.Role, err)
	}
	next.digest = fmt.Sprintf("%x", sum.Sum(nil))
	return nil
}

func (p *play) addVars(files []string, last inventory.AnsibleVars) error {
	for _, path := range files {
		text, err := yamlfile.ReadText(path)
		if err != nil {
			return err
		}
		if !bytes.HasPrefix(text, []byte("$ANSIBLE_VAULT;")) { // only Ansible can open that
			var vars inventory.AnsibleVars
			if _, err := yamlfile.Decode(path, text, &vars); err != nil {
				return err
			}
			text = []byte(vars)
		}
		p.vars = append(p.vars, text)
	}
	if last != "" {
		p.vars = append(p.vars, []byte(last))
	}
	return nil
}

// Wanted returns what the guests hold once the plan is applied.
func (p *Plan) Wanted() Applied {
	wanted := Applied{}
	for _, next := range p.plays {
		wanted[next.host.Name] = append(wanted[next.host.Name], next.digest)
	}
	return wanted
}
