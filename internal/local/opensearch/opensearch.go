// Package opensearch installs and runs a single OpenSearch node on loopback.
package opensearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// Config says where a node keeps its files.
type Config struct {
	Dir     string // its data and its log
	Cache   string // where OpenSearch is installed if the machine has none
	Port    int    // its HTTP port; 0 takes a free one
	HeapMiB int    // the default is 512
}

// Server is a running node.
type Server struct {
	URL string

	log     string
	process *os.Process
	exited  chan struct{}
	release func() error
}

const (
	startTimeout = 5 * time.Minute
	stopTimeout  = 20 * time.Second
	logName      = "opensearch.log"
)

// Start runs a node, installing OpenSearch first if need be, and returns once
// its indices can be searched. ctx bounds only the start. The node ends when
// Stop is called or this process dies. For root it runs as the user nobody.
func Start(ctx context.Context, config Config) (_ *Server, err error) {
	if config.Dir, err = filepath.Abs(config.Dir); err != nil {
		return nil, err
	}
	program, err := install(ctx, config.Cache)
	if err != nil {
		return nil, fmt.Errorf("installing OpenSearch: %w", err)
	}
	server, err := start(ctx, config, program)
	if err != nil {
		return nil, fmt.Errorf("starting OpenSearch: %w", err)
	}
	return server, nil
}

func start(ctx context.Context, config Config, program distribution) (*Server, error) {
	if err := os.MkdirAll(config.Dir, 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(config.Dir, "lock"))
	if locked, err := lock.TryLock(); !locked {
		return nil, cmp.Or(err, fmt.Errorf("another one is running in %s", config.Dir))
	}
	server := &Server{log: filepath.Join(config.Dir, logName), exited: make(chan struct{})}
	server.release = sync.OnceValue(func() error { return errors.Join(unstage(config.Dir), lock.Unlock()) })
	node, err := prepare(config, program)
	if err == nil {
		err = server.spawn(node.command(config))
	}
	if err != nil {
		return nil, errors.Join(err, server.release())
	}
	if err := server.awaitReady(ctx, node.portsFile()); err != nil {
		_ = server.process.Kill()
		if ctx.Err() == nil {
			err = fmt.Errorf("%w; %s", err, server.LogTail())
		}
		return nil, errors.Join(err, server.Stop())
	}
	return server, nil
}

// spawn starts cmd from a thread that lives as long as the process does,
// because the kernel sends the parent-death signal when that thread ends.
func (s *Server) spawn(cmd *exec.Cmd) error {
	log, err := os.Create(s.log)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		s.process = cmd.Process
		started <- err
		if err == nil {
			_ = cmd.Wait() // The log holds the cause.
			close(s.exited)
		}
	}()
	return <-started
}

// awaitReady learns the port from the file that the node writes once it listens.
func (s *Server) awaitReady(ctx context.Context, portsFile string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("it was not ready after %v", startTimeout))
	defer cancel()
	for {
		if data, err := os.ReadFile(portsFile); err == nil {
			s.URL = "http://" + strings.TrimSpace(string(data))
			if healthy(ctx, s.URL) {
				return nil
			}
		}
		select {
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func healthy(ctx context.Context, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/_cluster/health?wait_for_status=yellow&timeout=2s", nil)
	if err != nil {
		return false
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// LogTail returns the last lines of the log, which the next start replaces.
func (s *Server) LogTail() string {
	data, _ := os.ReadFile(s.log)
	var lines []string
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(line, "\t") { // a stack frame
			lines = append(lines, line)
		}
	}
	return fmt.Sprintf("%s ends with:\n%s", s.log, strings.TrimSpace(strings.Join(lines[max(0, len(lines)-6):], "")))
}

// Port returns the port of URL.
func (s *Server) Port() int {
	address, _ := netip.ParseAddrPort(strings.TrimPrefix(s.URL, "http://")) // The node has answered there.
	return int(address.Port())
}

// Exited is closed when the node's process has ended, for whatever reason.
func (s *Server) Exited() <-chan struct{} { return s.exited }

// Stop ends the node and keeps its data. It may be called more than once.
func (s *Server) Stop() error {
	_ = s.process.Signal(syscall.SIGTERM) // It may have ended already.
	select {
	case <-s.exited:
	case <-time.After(stopTimeout):
		_ = s.process.Kill()
		<-s.exited
	}
	return s.release()
}
