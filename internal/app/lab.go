// Package app puts a range together from its parts: the provisioner, the
// guests' software, the search cluster, and the local services that stand in
// for whatever the range file leaves out.
package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/sync/errgroup"

	"labctl.invalid/labctl.git/images"
	"labctl.invalid/labctl.git/internal/local/services"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
)

// Need says how much of the local site a command needs.
type Need int

const (
	// Look leaves nothing running. It is enough for all that waits for no telemetry.
	Look Need = iota
	// Templates is Look on a local node that keeps what is stored on it.
	Templates
	// Work starts the services of a range that is up.
	Work
	// Build starts the services of a range that may not exist yet.
	Build
)

// Lab is an open range.
type Lab struct {
	// Spec is the range file, completed with the local site's addresses.
	Spec *inventory.Range
	*provision.Range

	declared *inventory.Range
	services *services.Services
	guests   *images.Guests
	store    *detect.Store // nil under Look while the local search cluster is stopped

	rulesDigest string       // empty until the rules are loaded
	awaitImage  func() error // nil unless the Debian image is being built ahead
	interrupted func() bool
	closers     []func() error
}

// Open opens a range. If ctx is cancelled before Close, or the services are
// tethered, Close ends those that were started; otherwise they keep running.
func Open(ctx context.Context, declared *inventory.Range, local *services.Services, need Need) (*Lab, error) {
	return openOn(ctx, declared, declared.Proxmox, local, need)
}

// openOn is Open with the site, if that is known already.
func openOn(ctx context.Context, declared *inventory.Range, site *inventory.Proxmox, local *services.Services, need Need) (*Lab, error) {
	l := &Lab{Spec: new(*declared), declared: declared, services: local, interrupted: func() bool { return ctx.Err() != nil }}
	l.Spec.Hosts, l.Spec.Proxmox = slices.Clone(declared.Hosts), site
	if err := l.open(ctx, need); err != nil {
		return nil, errors.Join(err, l.Close(), local.StopStarted())
	}
	return l, nil
}

func (l *Lab) open(ctx context.Context, need Need) (err error) {
	if need == Work && l.onLocalNode() && !l.services.NodeExists() {
		return fmt.Errorf("the range %s is not up: %w", l.Spec.Name, provision.ErrNotUp)
	}
	if l.Spec.SIEM, err = enroll.OwnServer(l.Spec, l.services.Dirs.Range(l.Spec.Name)); err != nil {
		return err
	}
	l.pinTemplates()
	if need == Build && l.onLocalNode() && !l.services.NodeExists() && l.usesDebianTemplate() {
		l.buildAhead(ctx) // A node that has never run has no template.
	}
	if need < Work {
		err = l.findSite(ctx, need == Templates)
	} else {
		err = l.startSite(ctx)
	}
	if err != nil {
		return err
	}
	if l.onLocalNode() {
		l.Spec.SIEM.Intake = services.NodeIntake(l.Spec.Proxmox)
		if err := l.checkManagement(); err != nil {
			return err
		}
	}
	if l.Spec.SIEM.Search != nil {
		if l.store, err = detect.Open(l.Spec); err != nil {
			return err
		}
	}
	dirs := l.services.Dirs
	l.guests = images.NewGuests(images.Options{Range: l.Spec, StateDir: dirs.Range(l.Spec.Name), CacheDir: dirs.Cache, Telemetry: telemetry{l}})
	if l.Range, err = provision.Open(l.Spec, dirs.Range(l.Spec.Name), oneTrip{l.guests}); err != nil {
		return err
	}
	l.closers = append(l.closers, l.Range.Close)
	return nil
}

func (l *Lab) onLocalNode() bool   { return l.declared.Proxmox == nil }
func (l *Lab) ownsSIEM() bool      { return l.declared.SIEM.Address.IsValid() }
func (l *Lab) onLocalSearch() bool { return l.declared.SIEM.Search == nil }

func (l *Lab) findSite(ctx context.Context, keep bool) (err error) {
	if l.Spec.Proxmox == nil {
		site, done, err := l.services.BorrowNode(ctx, keep)
		if err != nil {
			return err
		}
		l.Spec.Proxmox, l.closers = site, append(l.closers, done)
	}
	if l.onLocalSearch() {
		l.Spec.SIEM.Search, err = l.services.FindSearch()
	}
	return err
}

func (l *Lab) startSite(ctx context.Context) error {
	starts, startCtx := errgroup.WithContext(ctx)
	if l.onLocalNode() {
		starts.Go(func() (err error) {
			l.Spec.Proxmox, err = l.services.StartNode(startCtx)
			return err
		})
	}
	if l.onLocalSearch() {
		starts.Go(func() (err error) {
			l.Spec.SIEM.Search, err = l.services.StartSearch(startCtx)
			return err
		})
	}
	if err := starts.Wait(); err != nil {
		return err
	}
	address, _ := l.intakeAddress()
	return l.services.StartIntake(ctx, services.Intake{Address: address, Search: *l.Spec.SIEM.Search, LocalSearch: l.onLocalSearch()})
}

// intakeAddress returns where this machine listens for a Proxmox range's
// sensors. Unless it holds their address, that is loopback, for a tunnel to reach.
func (l *Lab) intakeAddress() (address netip.AddrPort, direct bool) {
	address = l.declared.SIEM.Intake
	own, _ := net.InterfaceAddrs() // With none, the address is not this machine's.
	direct = !address.IsValid() || slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == address.Addr()
	})
	if direct {
		return address, true
	}
	return netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), address.Port()), false
}

func (l *Lab) checkManagement() error {
	management := l.Spec.Proxmox.Management.CIDR
	for _, n := range l.Spec.Networks {
		if n.CIDR.Overlaps(management) {
			return fmt.Errorf("%s: the network %s (%s) overlaps the local node's management network, %s", l.Spec.Path, n.Name, n.CIDR, management)
		}
	}
	return nil
}

// Close releases the range.
func (l *Lab) Close() error {
	var errs []error
	for _, closer := range slices.Backward(l.closers) {
		errs = append(errs, closer())
	}
	l.closers = nil
	if l.services.Tethered || l.interrupted() {
		errs = append(errs, l.services.StopStarted())
	}
	return errors.Join(errs...)
}

// oneTrip lets a revert set a guest's clock as it checks it. The method is not
// Guests' own, since it would bypass the Check of a type that embeds Guests.
type oneTrip struct{ *images.Guests }

func (g oneTrip) ResumeAndCheck(ctx context.Context, guest provision.Machine, marker string) error {
	return g.CheckStale(ctx, guest, marker)
}

// telemetry is what the guests' software needs of the SIEM.
type telemetry struct{ lab *Lab }

func (t telemetry) Token(host string) (string, error) {
	key, err := services.IntakeKey(t.lab.services.Dirs)
	if err != nil {
		return "", err
	}
	return key.Token(t.lab.Spec.Name, host), nil
}

func (t telemetry) AwaitProbe(ctx context.Context, host, probe string) error {
	return t.lab.store.AwaitProbe(ctx, host, probe)
}
