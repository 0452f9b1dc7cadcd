package epoch

import (
	"context"
	"net/netip"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/sim/intruder"
)

// containment is the gateway's way to the range. It remembers everything that
// was ever contained in the epoch, to tell a stopped step from a broken range.
type containment struct {
	lab *Lab
	// report carries the run's progress printer, which the gateway's contexts lack.
	report context.Context
	// released holds a token while a release has yet to be seen by the intruder.
	released chan struct{}

	mu     sync.Mutex
	ever   map[*catalog.Target][]string
	seized []*seizure
}

var _ gateway.Seizer = (*containment)(nil)

// seizure is an attempt to take a process or a file.
type seizure struct {
	host, file string // file is "" for a process
	done       chan struct{}
	// These are set once done is closed. An attempt that took nothing has no owner.
	owner string
	ended time.Time
}

// Apply notes the target first, since a step can fail on it before the action
// returns. A release contains nothing, so it explains no failure.
func (c *containment) Apply(ctx context.Context, action *catalog.Action, target string) (string, error) {
	if action.Undoes == "" {
		c.mu.Lock()
		c.ever[action.Target] = with(c.ever[action.Target], target)
		c.mu.Unlock()
	}
	_, err := implementations[action.Name](ctx, c.lab.Range, target)
	if action.Undoes != "" {
		select {
		case c.released <- struct{}{}:
		default:
		}
	}
	if err != nil {
		return "", err
	}
	progress.Printf(c.report, "  defender: %s %s", target, action.Done)
	return target + " " + action.Done, nil
}

// Seize takes a process or a file.
func (c *containment) Seize(ctx context.Context, action *catalog.Action, target string) (state, owner string, err error) {
	host, part := catalog.SplitHost(target)
	s := &seizure{host: host, done: make(chan struct{})}
	if action.Target == catalog.File {
		s.file = path.Base(strings.ReplaceAll(part, `\`, "/"))
	}
	defer close(s.done)
	c.mu.Lock()
	c.seized = append(c.seized, s)
	c.mu.Unlock()
	if owner, err = implementations[action.Name](ctx, c.lab.Range, target); err != nil {
		return "", "", err
	}
	s.owner, s.ended = owner, time.Now()
	progress.Printf(c.report, "  defender: %s %s", target, action.Done)
	return target + " " + action.Done, owner, nil
}

// explains reports whether something that the act depends on has been contained.
func (c *containment) explains(act intruder.Act) bool {
	spec, entry := c.lab.Spec, act.Step.Entry()
	neededHost := func(name string) bool {
		return slices.Contains(act.Hosts, name) || name == act.Step.Host || spec.Host(name).Is(catalog.Infrastructure)
	}
	neededUser := func(name string) bool { return slices.Contains(act.Users, name) }
	neededDomain := func(name string) bool {
		return under(act.Step.Domain, name) || under(spec.Domain.Name, name) || entry.Reruns && complainsOf(act.Err, name)
	}
	neededAddress := func(name string) bool {
		if address, _ := netip.ParseAddr(name); address == spec.Networks[0].Gateway() { // the sink's
			return act.Step.Domain != "" || entry.Reruns
		}
		host := spec.Resolve(catalog.Host, name)
		return host != "" && neededHost(host)
	}
	c.mu.Lock()
	contained := slices.ContainsFunc(c.ever[catalog.Host], neededHost) || slices.ContainsFunc(c.ever[catalog.User], neededUser) ||
		slices.ContainsFunc(c.ever[catalog.Domain], neededDomain) || slices.ContainsFunc(c.ever[catalog.Address], neededAddress)
	seized := slices.Clone(c.seized)
	c.mu.Unlock()
	return contained || slices.ContainsFunc(seized, func(s *seizure) bool { return s.explains(act) })
}

func under(name, domain string) bool { return strings.HasSuffix("."+name, "."+domain) }

// complainsOf reports whether an error names a domain or one below it. A step
// that runs a script again does not say what the script calls, but curl does.
func complainsOf(err error, domain string) bool {
	return err != nil && slices.ContainsFunc(strings.Fields(err.Error()), func(word string) bool { return under(word, domain) })
}

// explains reports whether the act could have failed for want of what was taken.
// An actor makes a logon again when it has been cut, so a process matters only
// to the step during which it was ended.
func (s *seizure) explains(act intruder.Act) bool {
	if !slices.Contains(act.Hosts, s.host) {
		return false
	}
	<-s.done // the step may have failed before the guest has said whose it was
	for i, host := range act.Hosts {
		if host == s.host && act.Users[i] == s.owner {
			return s.ended.After(act.Started) || i == 0 && s.tookFileOf(act)
		}
	}
	return false
}

// tookFileOf reports whether the file is the step's own, or the Kerberos tickets that it needs.
func (s *seizure) tookFileOf(act intruder.Act) bool {
	if act.Step.Entry().UsesDirectory() && strings.HasPrefix(s.file, "krb5cc_") {
		return true
	}
	return act.Step.File != "" && strings.HasPrefix(strings.ToLower(s.file)+".", strings.ToLower(act.Step.File)+".")
}
