package images

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest/remote"
)

// responseTimeout bounds each command that a response runs in a guest.
const responseTimeout = 2 * time.Minute

// boundedMachine gives up on a command after responseTimeout.
type boundedMachine struct{ remote.Machine }

func (m boundedMachine) Run(ctx context.Context, cmd remote.Command) (remote.Result, error) {
	limited, cancel := context.WithTimeout(ctx, responseTimeout)
	defer cancel()
	result, err := m.Machine.Run(limited, cmd)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("the guest did not answer within %s", responseTimeout)
	}
	return result, err
}

func bounded(all remote.Machines) remote.Machines {
	wrapped := remote.Machines{}
	for name, m := range all {
		if m != nil {
			wrapped[name] = boundedMachine{m}
		}
	}
	return wrapped
}

var domainPattern = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}$`)

// BlockDomain makes the router's DNS deny a domain and every name below it,
// until the next revert. It returns once the router no longer resolves the domain.
func (g *Guests) BlockDomain(ctx context.Context, all remote.Machines, domain string) error {
	name := strings.TrimSuffix(strings.ToLower(domain), ".")
	if len(name) > 253 || !domainPattern.MatchString(name) {
		return fmt.Errorf("blocking %.300q: that is not a domain name", domain)
	}
	if g.spec.Host(name) != nil {
		return fmt.Errorf("blocking %s: that is a host of the range, which can be isolated", name)
	}
	err := onHosts(bounded(all), g.spec.HostsThat(catalog.Routes), func(m remote.Machine) error {
		return run(ctx, m, bash("block.sh", variables{"domain": name}))
	})
	if err != nil {
		return fmt.Errorf("blocking %s: %w", name, err)
	}
	return nil
}

// BlockAddress makes the router drop what comes from or goes to an address on
// one of the range's networks, until the next revert. For the sink's address it
// drops only what goes to the sink, since the router answers DNS there too.
// It returns once the firewall lists the rules.
func (g *Guests) BlockAddress(ctx context.Context, all remote.Machines, address netip.Addr) error {
	// Nothing is logged, or an HMI that has been blocked would raise an alert every second.
	rules := fmt.Sprintf("forward ip saddr %[1]s drop\nforward ip daddr %[1]s drop\ninput ip saddr %[1]s drop", address)
	switch network := g.spec.NetworkOf(address); {
	case network == nil || g.spec.Proxmox.Management.CIDR.Contains(address):
		return catalog.TargetError("that address is in none of the range's networks")
	case address == sinkAddress(g.spec):
		rules = fmt.Sprintf("input ip daddr %s tcp dport 80 drop", address)
	case address == network.Gateway():
		return catalog.TargetError("that is the router's own address")
	}
	err := onHosts(bounded(all), g.spec.HostsThat(catalog.Routes), func(m remote.Machine) error {
		return run(ctx, m, bash("block-address.sh", variables{"rules": rules}))
	})
	if err != nil {
		return fmt.Errorf("blocking %s: %w", address, err)
	}
	return nil
}

// ResetUser gives a domain user a password that no one knows, until the next
// revert, and ends the user's logons throughout the domain. Both are read back.
// The account also expires, so that no Kerberos ticket of theirs gets another.
func (g *Guests) ResetUser(ctx context.Context, all remote.Machines, user string) error {
	user = strings.ToLower(user)
	password := derivePassword(rand.Text(), user)
	return g.shutOut(ctx, all, user, "resetting the password of", func(sys system, m remote.Machine) error {
		return sys.setPassword(ctx, m, user, password)
	})
}

// DisableUser disables a domain user's account, until the next revert, and
// ends the user's logons throughout the domain. Both are read back.
func (g *Guests) DisableUser(ctx context.Context, all remote.Machines, user string) error {
	user = strings.ToLower(user)
	return g.shutOut(ctx, all, user, "disabling", func(sys system, m remote.Machine) error {
		return sys.disableUser(ctx, m, user)
	})
}

// shutOut changes an account and then ends its logons. Every controller is told, so that nothing waits for replication.
func (g *Guests) shutOut(ctx context.Context, all remote.Machines, user, doing string, change func(system, remote.Machine) error) error {
	if err := g.checkUser(user); err != nil {
		return err
	}
	all = bounded(all)
	if err := g.onSystems(all, g.spec.HostsThat(catalog.ServesDirectory), change); err != nil {
		return fmt.Errorf("%s %s: %w", doing, user, err)
	}
	err := g.onSystems(all, g.hostsWhere(inDomain), func(sys system, m remote.Machine) error {
		return sys.endLogons(ctx, m, user)
	})
	if err != nil {
		return fmt.Errorf("ending the logons of %s: %w", user, err)
	}
	return nil
}
