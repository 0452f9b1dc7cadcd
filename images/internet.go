package images

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest/relay"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// WithInternet runs work while the guests can fetch from the sites that the range file allows, if it names any.
//
// Every outside name leads to the router. Meanwhile its ports 80 and 443 lead on,
// through labctl's SSH connection, to a relay in this process. So no route out of
// the range ever exists, and the way closes with labctl even if that is killed.
func (g *Guests) WithInternet(ctx context.Context, all remote.Machines, work func() error) (err error) {
	if len(g.spec.SetupInternet) == 0 {
		return work()
	}
	router := all[g.spec.HostsThat(catalog.Routes)[0].Name]
	tunnel, ok := router.(interface {
		Listen(context.Context) (net.Listener, error)
	})
	if !ok {
		return errors.New("opening the internet: the router's connection carries no tunnel")
	}
	listener, err := tunnel.Listen(ctx)
	if err != nil {
		return fmt.Errorf("opening the internet: %w", err)
	}
	stop := relay.Start(ctx, listener, g.spec.SetupInternet)
	defer func() {
		stop()
		if failed := run(ctx, router, bash("internet.sh", variables{"port": ""})); failed != nil && ctx.Err() == nil {
			err = errors.Join(err, fmt.Errorf("closing the internet: %w", failed))
		}
		progress.Printf(ctx, "the internet is closed")
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	if err := run(ctx, router, bash("internet.sh", variables{"port": port, "sink": sinkAddress(g.spec).String()})); err != nil {
		return fmt.Errorf("opening the internet: %w", err)
	}
	progress.Printf(ctx, "the internet is open for set-up, to %s", strings.Join(g.spec.SetupInternet, ", "))
	return work()
}

// needsInternet reports whether a stage of some hosts' set-up fetches anything. Kibana fetches integrations when a policy names them.
func (g *Guests) needsInternet(current stage, hosts []*inventory.Host) bool {
	if current == stageOwn {
		return slices.ContainsFunc(hosts, func(h *inventory.Host) bool { return len(h.Scripts) > 0 })
	}
	return g.ownSIEM() != nil && len(hosts) > 0 && (current == stageReplica || current == stageMember)
}

// checkInternet fails if anything leads on from the router.
func (g *Guests) checkInternet(ctx context.Context, m remote.Machine) error {
	if len(g.spec.SetupInternet) == 0 || !m.Host().Is(catalog.Routes) {
		return nil
	}
	const script = `tables=$(nft list tables) || exit
case $tables in *labctl_setup*) echo "the router still has its rules for set-up" >&2; exit 1;; esac
read -r open </proc/sys/net/ipv4/conf/all/route_localnet
[ "$open" = 0 ] || { echo "the router still lets guests reach its loopback" >&2; exit 1; }`
	return run(ctx, throughAgent{m}, remote.Command{Args: []string{"sh", "-c", script}})
}

// internetSteps give a Debian guest that has no package sources those of this machine.
func (g *Guests) internetSteps(host *inventory.Host) []step {
	if len(g.spec.SetupInternet) == 0 || host.OS != inventory.Debian12 || len(host.Scripts)+len(host.Ansible) == 0 && !host.Is(catalog.Collects) {
		return nil
	}
	return []step{{stageBase, "adding package sources", linuxFile("sources.sh"), func(ctx context.Context, m remote.Machine) error {
		sources := slices.DeleteFunc(ownAptSources(ctx), func(source string) bool {
			address, err := url.Parse(strings.Fields(source)[1])
			return err != nil || address.User != nil || address.Port() != "" // no password goes into a guest, and no other port is open
		})
		if len(sources) == 0 {
			progress.Printf(ctx, "this machine has no Debian 12 sources to pass on, so a script must add some before apt can work")
			return nil
		}
		return run(ctx, m, bash("sources.sh", variables{"sources": strings.Join(sources, "\n")}))
	}}}
}
