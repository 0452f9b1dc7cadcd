// Package pve is the part of the Proxmox API that labctl uses, on top of
// go-proxmox's client.
//
// It sends its own parameters and decodes replies loosely, because the
// library's typed helpers omit vmstate, digest and current=1 and reject some
// valid configs. Reads are retried here. Writes never are: a write that seems
// to have failed may have run, so callers look again first, under [Retry].
package pve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	proxmox "github.com/luthermonson/go-proxmox"

	"labctl.invalid/labctl.git/internal/base/wait"
)

const (
	requestTimeout = 90 * time.Second // pveproxy gives up on a forwarded request after 30 s
	readAttempts   = 5
	writeAttempts  = 12
	firstPause     = 50 * time.Millisecond
	longestPause   = 10 * time.Second

	// connections leaves room for other calls while silent guests hold two on each of 32 nodes.
	connections = 96

	apiPath                = "/api2/json"
	statusForwardingClosed = 599
)

// Params are a request's parameters. Booleans are written as 0 and 1.
type Params map[string]any

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	api     *proxmox.Client
	sockets sockets

	mu      sync.Mutex
	nodes   map[string]*workers
	watches map[string]*watch
}

// Transport returns connections that are kept between the many requests of a revert.
func Transport(trust *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     trust,
		TLSHandshakeTimeout: 20 * time.Second,
		MaxConnsPerHost:     connections,
		MaxIdleConnsPerHost: connections,
		IdleConnTimeout:     4 * time.Second, // pveproxy closes idle connections soon after
	}
}

// Origin returns a server's URL without the path of the API, which it may have.
func Origin(url string) string { return strings.TrimSuffix(strings.TrimRight(url, "/"), apiPath) }

// New returns a client for the API at url.
func New(url, tokenID, secret string, transport http.RoundTripper) *Client {
	return &Client{nodes: map[string]*workers{}, watches: map[string]*watch{}, sockets: newSockets(url, tokenID, secret, transport), api: proxmox.NewClient(Origin(url)+apiPath,
		proxmox.WithHTTPClient(&http.Client{Transport: wire{transport}}),
		proxmox.WithAPIToken(tokenID, secret),
		proxmox.WithUserAgent("labctl"))}
}

// wire marks failures of the connection as worth another try, unless the
// server's certificate was refused.
type wire struct{ http.RoundTripper }

func (w wire) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := w.RoundTripper.RoundTrip(req)
	if err != nil && !Untrusted(err) {
		err = Again(err)
	}
	return res, err
}

func (c *Client) get(ctx context.Context, path string, query Params, reply any) error {
	return retry(ctx, readAttempts, func() error { return c.send(ctx, http.MethodGet, path, query, reply) })
}

func (c *Client) send(ctx context.Context, method, path string, params Params, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var data any
	if len(params) > 0 {
		data = params
	}
	switch method {
	case http.MethodGet:
		return c.api.GetWithParams(ctx, path, data, reply)
	case http.MethodDelete:
		return c.api.DeleteWithParams(ctx, path, data, reply)
	case http.MethodPut:
		return c.api.Put(ctx, path, data, reply)
	default:
		return c.api.Post(ctx, path, data, reply)
	}
}

type againError struct{ error }

func (e againError) Unwrap() error { return e.error }

// Again marks err as one that [Retry] tries again after.
func Again(err error) error { return againError{err} }

// Retry calls step until it succeeds, fails for good, or has failed for about
// a minute. Each call must start by reading what is left to do.
func Retry(ctx context.Context, step func() error) error { return retry(ctx, writeAttempts, step) }

func retry(ctx context.Context, attempts int, step func() error) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := step()
		if attempts--; err == nil || attempts == 0 || !transient(err) {
			return err
		}
		if err := wait.For(ctx, pause/2+rand.N(pause)); err != nil {
			return err
		}
	}
}

// transient reports whether err's cause may go away by itself.
func transient(err error) bool {
	var reply *proxmox.APIError
	if errors.As(err, &reply) {
		switch reply.StatusCode {
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
			proxmox.StatusNodeConnectFailed, proxmox.StatusNodeRequestFailed, statusForwardingClosed:
			return true
		}
	}
	return errors.As(err, &againError{}) || unstarted(err) ||
		says(err, "got timeout", "got lock request timeout", "VM is locked", "checksum mismatch", "detected modified configuration")
}

// unstarted reports whether a node killed a new task before it did anything. A node
// does so when another of its tasks ends at that moment, as parallel ones may.
func unstarted(err error) bool { return says(err, "got no worker upid") }

// says reports whether err's text holds one of the phrases. Proxmox gives most
// failures the status 500 and a failed task no status, so text is all there is.
func says(err error, phrases ...string) bool {
	for _, phrase := range phrases {
		if err != nil && strings.Contains(err.Error(), phrase) {
			return true
		}
	}
	return false
}

// unrouted reports whether the server has no such operation. A local node that an
// older labctl started, and that still runs, lacks some.
func unrouted(err error) bool {
	var reply *proxmox.APIError
	return errors.As(err, &reply) && reply.StatusCode == http.StatusNotImplemented
}

// LockHeld reports whether a write gave up waiting for a VM's lock file.
func LockHeld(err error) bool { return says(err, "can't lock file '/var/lock/qemu-server/") }

// Gone reports whether err means that the VM is not on the node.
func Gone(err error) bool { return says(err, ".conf' does not exist") }

// Taken reports whether err means that the VMID is in use.
func Taken(err error) bool { return err != nil && takenText.MatchString(err.Error()) }

var takenText = regexp.MustCompile(`(config file|VM \d+) already exists`)

// Off reports whether a call to the guest agent failed because the VM is stopped.
func Off(err error) bool { return says(err, "is not running") && !agentSilent(err) }

func agentSilent(err error) bool { return says(err, "agent is not running") }

// Forbidden reports whether the token lacks a privilege. A token that is
// confined to a pool gets this answer for a VM that does not exist, too.
func Forbidden(err error) bool { return errors.Is(err, proxmox.ErrForbidden) }

// BadToken reports whether the server refused the token itself.
func BadToken(err error) bool { return proxmox.IsNotAuthorized(err) && !Forbidden(err) }

// Untrusted reports whether the server's certificate was refused.
func Untrusted(err error) bool { return says(err, "certificate") }

// SSHKeys encodes a public key for the parameter sshkeys.
func SSHKeys(key string) string { return proxmox.EncodeSSHKeys(key) }

// Bit writes a boolean as the API takes it.
func Bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

func nodePath(node, format string, args ...any) string {
	return "/nodes/" + node + fmt.Sprintf(format, args...)
}
