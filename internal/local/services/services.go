// Package services runs the parts of a site that live on the controller: the
// local node, the local search cluster and the sensors' intake. Each is a
// background process, so that a range outlasts the command that built it.
package services

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/local/process"
	"labctl.invalid/labctl.git/inventory"
)

// The services. An intake's name goes on with its address.
const (
	nodeService   = "node"
	searchService = "search"
	intakeService = "intake"
)

// nodeIntakePort is where guests on the local node reach the intake.
const nodeIntakePort = 9280

// Services starts and finds the controller's services. Concurrent calls are safe.
type Services struct {
	Dirs home.Dirs
	// Tethered services end with this process.
	Tethered bool

	mu      sync.Mutex
	started []string
}

func registry(dirs home.Dirs) process.Registry {
	return process.Registry{Dir: filepath.Join(dirs.Local(), "run")}
}

func (s *Services) ensure(ctx context.Context, name string, c config, info any) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	c.Dirs = s.Dirs
	started, err := registry(s.Dirs).Ensure(ctx, process.Spec{
		Name: name, Command: []string{program, "local", "serve", name}, Config: c, Tethered: s.Tethered,
	}, info)
	if started {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.started = append(s.started, name)
	}
	return err
}

// Start starts the local node and the local search cluster. If either fails, neither is left started.
func (s *Services) Start(ctx context.Context) (site *inventory.Proxmox, search *inventory.Server, err error) {
	if site, err = s.StartNode(ctx); err == nil {
		search, err = s.StartSearch(ctx)
	}
	if err != nil {
		return nil, nil, errors.Join(err, s.StopStarted())
	}
	return site, search, nil
}

// StartNode starts the local node unless it is running, and returns how to reach it.
func (s *Services) StartNode(ctx context.Context) (*inventory.Proxmox, error) {
	site, err := s.FindNode()
	if site != nil || err != nil {
		return site, err
	}
	defer progress.Step(ctx, "starting the local node")()
	err = s.ensure(ctx, nodeService, config{}, &site)
	return site, err
}

// FindNode returns nil unless the local node is running.
func (s *Services) FindNode() (site *inventory.Proxmox, err error) {
	_, err = registry(s.Dirs).Find(nodeService, &site)
	return site, err
}

// StartSearch starts OpenSearch unless it is running, installing it first if need be.
func (s *Services) StartSearch(ctx context.Context) (*inventory.Server, error) {
	server, err := s.FindSearch()
	if server != nil || err != nil {
		return server, err
	}
	defer progress.Step(ctx, "starting OpenSearch")()
	err = s.ensure(ctx, searchService, config{}, &server)
	return server, err
}

// FindSearch returns nil unless the local search cluster is running.
func (s *Services) FindSearch() (server *inventory.Server, err error) {
	_, err = registry(s.Dirs).Find(searchService, &server)
	return server, err
}

// NodeExists reports whether the local node has ever run, and so may hold VMs.
func (s *Services) NodeExists() bool { return exists(nodeDir(s.Dirs)) }

// SearchExists reports whether the local search cluster has ever run, and so may hold indices.
func (s *Services) SearchExists() bool { return exists(searchDir(s.Dirs)) }

func nodeDir(dirs home.Dirs) string   { return filepath.Join(dirs.Local(), nodeService) }
func searchDir(dirs home.Dirs) string { return filepath.Join(dirs.Local(), searchService) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// NodeIntake returns the intake's address as guests on the local node see it.
func NodeIntake(site *inventory.Proxmox) netip.AddrPort {
	return netip.AddrPortFrom(site.Management.Controller, nodeIntakePort)
}

// Intake says where an intake listens and where it stores events.
type Intake struct {
	// Address is an address of the controller's, or zero to serve the local node's guests.
	Address netip.AddrPort
	Search  inventory.Server
	// LocalSearch says that Search is the local cluster, whose port changes when it restarts.
	LocalSearch bool
}

func intakeName(address netip.AddrPort) string {
	if !address.IsValid() {
		return intakeService
	}
	return fmt.Sprintf("%s-%s-%d", intakeService, address.Addr(), address.Port())
}

// StartIntake starts an intake unless it is running. Ranges share one when
// they share its address, and must then share the search cluster too.
func (s *Services) StartIntake(ctx context.Context, want Intake) error {
	name := intakeName(want.Address)
	var running intakeInfo
	if err := s.ensure(ctx, name, config{Intake: want}, &running); err != nil || running.Intake == want {
		return err
	}
	if running.Search.URL != want.Search.URL && (!running.LocalSearch || !want.LocalSearch) {
		return fmt.Errorf("the running intake stores events in %s, and this range needs %s; "+
			"run 'labctl local stop', or on Proxmox give siem.intake another port", running.Search.URL, want.Search.URL)
	}
	if err := registry(s.Dirs).Stop(name); err != nil {
		return err
	}
	return s.ensure(ctx, name, config{Intake: want}, &running)
}

// StopStarted ends the services that s started, and leaves the ones that it found.
func (s *Services) StopStarted() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := s.started
	s.started = nil
	return s.stop(names)
}

// Stop ends every service and returns their names. The VMs hibernate, and disks,
// snapshots and indices stay.
func (s *Services) Stop() ([]string, error) {
	names, err := registry(s.Dirs).Running()
	if err != nil {
		return nil, err
	}
	return names, s.stop(names)
}

func (s *Services) stop(names []string) error {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	errs := make([]error, len(names))
	var stopping sync.WaitGroup
	for i, name := range names {
		stopping.Go(func() { errs[i] = registry(s.Dirs).Stop(name) })
	}
	stopping.Wait()
	return errors.Join(errs...)
}

func kindOf(name string) string {
	kind, _, _ := strings.Cut(name, "-")
	return kind
}
