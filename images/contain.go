package images

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest/remote"
)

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
	err := onHosts(all, g.spec.HostsThat(catalog.Routes), func(m remote.Machine) error {
		return run(ctx, m, bash("block.sh", variables{"domain": name}))
	})
	if err != nil {
		return fmt.Errorf("blocking %s: %w", name, err)
	}
	return nil
}

// ResetUser gives a domain user a password that no one knows, until the next
// revert, and ends the user's logons throughout the domain. Both are read back.
func (g *Guests) ResetUser(ctx context.Context, all remote.Machines, user string) error {
	user = strings.ToLower(user)
	if err := g.checkUser(user); err != nil {
		return err
	}
	// Every controller is told, so that nothing waits for replication.
	password := derivePassword(rand.Text(), user)
	err := g.onSystems(all, g.spec.HostsThat(catalog.ServesDirectory), func(sys system, m remote.Machine) error {
		return sys.setPassword(ctx, m, user, password)
	})
	if err != nil {
		return fmt.Errorf("resetting the password of %s: %w", user, err)
	}
	err = g.onSystems(all, g.hostsWhere(inDomain), func(sys system, m remote.Machine) error {
		return sys.endLogons(ctx, m, user)
	})
	if err != nil {
		return fmt.Errorf("ending the logons of %s: %w", user, err)
	}
	return nil
}
