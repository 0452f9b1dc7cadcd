package playbooks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// move is one action on one target.
type move struct{ action, target string }

// needless reports whether a move is in force already, or was decided earlier.
func (r *responder) needless(m move) bool {
	action := catalog.ActionNamed(m.action)
	inForce := slices.ContainsFunc(r.seen.Containment.Targets(cmp.Or(action.Undoes, action.Name)), func(target string) bool {
		return target == m.target || action.Target == catalog.Domain && under(m.target, target)
	})
	return r.decided[m] || inForce == (action.Undoes == "")
}

// under reports whether name is domain or one of its subdomains.
func under(name, domain string) bool { return strings.HasSuffix("."+name, "."+domain) }

// objection says why a move must not be made, or returns "". users are those of a process or a file.
func (r *responder) objection(m move, users []string) string {
	switch kind := catalog.Contained(m.action); kind {
	case nil:
		return ""
	case catalog.Host:
		if r.world.Resolve(kind, m.target) != m.target {
			return "it is not a host of the range"
		}
		if r.Protected.covers(r.world, kind, m.target) {
			return "the host is protected"
		}
	case catalog.User:
		if r.world.Resolve(kind, m.target) != m.target {
			return "it is not an account of the domain"
		}
		if r.Protected.covers(r.world, kind, m.target) {
			return "the account is protected"
		}
	case catalog.Process, catalog.File:
		host, _ := catalog.SplitHost(m.target)
		if why := r.objection(move{ledger.IsolateHost, host}, nil); why != "" {
			return why
		}
		if slices.ContainsFunc(users, func(user string) bool { return r.Protected.covers(r.world, catalog.User, user) }) {
			return "its account is protected"
		}
	case catalog.Address:
		if host := r.world.Resolve(catalog.Host, m.target); host != "" && r.Protected.covers(r.world, catalog.Host, host) {
			return "its host is protected"
		}
	case catalog.Domain:
		target := domainName(m.target)
		for _, domain := range append([]string{r.world.Domain.Name}, r.Protected.Domains...) {
			if domain = domainName(domain); under(target, domain) || under(domain, target) {
				return "the block would touch the protected domain " + domain
			}
		}
	}
	if r.MaxContainments != nil && r.containments >= *r.MaxContainments {
		return fmt.Sprintf("the cap of %d containments is reached", *r.MaxContainments)
	}
	return ""
}

// perform makes a move and reports whether it took effect.
func (r *responder) perform(ctx context.Context, m move, reason string) (bool, error) {
	params := map[string]any{gateway.TargetParam(m.action): m.target, "reason": reason}
	if r.DryRun {
		params["dry_run"], r.decided[m] = true, true
	}
	got, err := r.call(ctx, m.action, params)
	if err != nil || !got.OK {
		return false, err
	}
	kind := catalog.Contained(m.action)
	if kind == nil {
		r.releases = slices.DeleteFunc(r.releases, func(due release) bool { return due.move == m })
		return true, nil
	}
	if r.containments++; r.first[kind] == "" {
		r.first[kind] = m.target
	}
	return true, nil
}
