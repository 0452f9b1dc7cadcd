package services

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/local/node"
	"labctl.invalid/labctl.git/internal/local/opensearch"
	"labctl.invalid/labctl.git/internal/local/process"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/inventory"
)

// config is what a service's process is told.
type config struct {
	Dirs   home.Dirs
	Intake Intake
}

// intakeInfo is what a running intake publishes.
type intakeInfo struct {
	Intake
	Listening string
}

// Serve is the body of the process that [Services] starts for the named service.
func Serve(ctx context.Context, name string, in io.Reader, out io.Writer) error {
	body, known := map[string]func(context.Context, config, func(any) error) error{
		nodeService: serveNode, searchService: serveSearch, intakeService: serveIntake,
	}[kindOf(name)]
	if !known {
		return fmt.Errorf("there is no service %q", name)
	}
	return process.Serve(ctx, in, out, func(ctx context.Context, settings json.RawMessage, ready func(any) error) error {
		var c config
		if err := json.Unmarshal(settings, &c); err != nil {
			return err
		}
		return body(ctx, c, ready)
	})
}

func serveNode(ctx context.Context, c config, ready func(any) error) error {
	node, err := node.Start(ctx, node.Options{Dir: nodeDir(c.Dirs), Hibernate: true, Log: slog.Default()})
	if err != nil {
		return err
	}
	defer node.Close()
	guests, err := node.Listen(nodeIntakePort)
	if err != nil {
		return err
	}
	// The intake is looked up for each request, as it can restart while the VMs run.
	relay := &httputil.ReverseProxy{Transport: &http.Transport{}, Rewrite: func(r *httputil.ProxyRequest) {
		var intake intakeInfo
		_, _ = registry(c.Dirs).Find(intakeService, &intake) // With no address the sensor gets a 502, and tries again.
		r.Out.URL.Scheme, r.Out.URL.Host = "http", intake.Listening
	}}
	return serveHTTP(ctx, guests, relay, func() error { return ready(node.Proxmox()) })
}

// serveSearch starts OpenSearch again, at the same address, when it is killed or runs out of memory.
func serveSearch(ctx context.Context, c config, ready func(any) error) error {
	settings := opensearch.Config{Dir: searchDir(c.Dirs), Cache: c.Dirs.Cache}
	server, err := opensearch.Start(ctx, settings)
	if err != nil {
		return err
	}
	if err := ready(inventory.Server{URL: server.URL}); err != nil {
		return errors.Join(err, server.Stop())
	}
	for settings.Port = server.Port(); err == nil; server, err = opensearch.Start(ctx, settings) {
		select {
		case <-ctx.Done():
			return server.Stop()
		case <-server.Exited():
			slog.Warn("OpenSearch ended by itself, and is started again", "log", server.LogTail())
		}
		if err := server.Stop(); err != nil {
			return err
		}
	}
	return err
}

// IntakeKey returns the controller's secret for sensors' tokens, making it if need be.
func IntakeKey(dirs home.Dirs) (detect.IntakeKey, error) {
	return detect.LoadIntakeKey(filepath.Join(dirs.Keys(), "intake.key"))
}

func serveIntake(ctx context.Context, c config, ready func(any) error) error {
	key, err := IntakeKey(c.Dirs)
	if err != nil {
		return err
	}
	client, err := search.New(c.Intake.Search)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", cmp.Or(c.Intake.Address, netip.MustParseAddrPort("127.0.0.1:0")).String())
	if err != nil {
		return fmt.Errorf("opening the sensors' intake: %w; siem.intake must be a free port on an address of this machine's that guests reach", err)
	}
	return serveHTTP(ctx, listener, detect.NewIntake(client, key), func() error {
		return ready(intakeInfo{c.Intake, listener.Addr().String()})
	})
}

// serveHTTP serves until ctx ends. Its timeouts clear away the connections that a revert leaves half open.
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, ready func() error) error {
	defer listener.Close()
	if err := ready(); err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadTimeout: time.Minute, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// BorrowNode returns the running local node, or else runs it in this process,
// with its VMs stopped, until done is called. Unless keep is set, a node that
// has never run is given a temporary folder, so that a look leaves nothing behind.
func (s *Services) BorrowNode(ctx context.Context, keep bool) (site *inventory.Proxmox, done func() error, err error) {
	done = func() error { return nil }
	if site, err = s.FindNode(); site != nil || err != nil {
		return site, done, err
	}
	dir, tidy := nodeDir(s.Dirs), done
	if !keep && !s.NodeExists() {
		if dir, err = os.MkdirTemp("", "labctl-node-"); err != nil {
			return nil, nil, err
		}
		tidy = func() error { return os.RemoveAll(dir) }
	}
	node, err := node.Start(ctx, node.Options{Dir: dir})
	if err != nil {
		return nil, nil, errors.Join(err, tidy())
	}
	return new(node.Proxmox()), func() error {
		node.Close()
		return tidy()
	}, nil
}
