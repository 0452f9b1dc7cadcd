package intruder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

const (
	sshPort      = 22
	kerberosPort = 88

	// networkTimeout is how long to wait for an answer over the range's network.
	networkTimeout = 8 * time.Second
	// commandTimeout is how long a logon or a command may take while the network answers.
	commandTimeout = 6 * networkTimeout
)

// logon is a domain user's SSH connection to a host. One that has been cut is
// made again when it is next needed, with the password that the actor knows.
type logon struct {
	world *World
	host  *inventory.Host
	user  string
	via   *logon // nil for a logon at the host itself

	client *ssh.Client
}

func (l *logon) machine() remote.Machine { return l.world.Machines[l.host.Name] }

// controller returns the first domain controller that the flows let the logon's host reach.
func (l *logon) controller() *inventory.Host {
	all := l.world.Range.HostsThat(catalog.ServesDirectory)
	return all[max(0, slices.IndexFunc(all, func(dc *inventory.Host) bool {
		_, open := l.world.Range.Route(l.host, dc, kerberosPort)
		return open
	}))]
}

func (l *logon) drop() {
	if l.client != nil {
		l.client.Close()
		l.client = nil
	}
}

// ping drops the logon unless it answers.
func (l *logon) ping(ctx context.Context) error {
	client := l.client
	err := within(ctx, networkTimeout, func() error {
		_, _, err := client.SendRequest("keepalive@openssh.com", true, nil)
		return err
	})
	if err != nil {
		l.drop()
		return fmt.Errorf("reaching %s over the network: %w", l.host.Name, err)
	}
	return nil
}

// open makes sure that the logon answers.
func (l *logon) open(ctx context.Context) error {
	if l.client != nil {
		if err := l.ping(ctx); err == nil || errors.Is(err, errSilence) {
			return err
		}
	}
	config, err := l.config(ctx)
	if err != nil {
		return unreachable{err}
	}
	conn, err := l.dial(ctx)
	if err != nil {
		return err
	}
	pending, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go func() { giveUp(l.watchDirectory(pending)) }()
	opened := make(chan *ssh.Client, 1)
	err = within(pending, commandTimeout, func() error {
		c, channels, requests, err := ssh.NewClientConn(conn, l.host.Name, config)
		if err == nil {
			opened <- ssh.NewClient(c, channels, requests)
		}
		return err
	})
	if err != nil {
		conn.Close()
		return fmt.Errorf("logging on to %s as %s: %w", l.host.Name, l.user, err)
	}
	l.client = <-opened
	return nil
}

var errNoDirectory = errors.New("the host reaches no domain controller")

// watchDirectory returns when a pending logon can no longer work, or ctx ends.
// Winbind waits a minute for a directory that it has lost, and time alone cannot
// tell that from a slow guest. Windows may fall back on a cached logon.
func (l *logon) watchDirectory(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(networkTimeout / 2):
		}
		if !l.host.OS.Windows() && l.lacksDirectory(ctx) {
			return errNoDirectory
		}
	}
}

// lacksDirectory reports whether the host, asked from inside, can connect to no domain controller.
func (l *logon) lacksDirectory(ctx context.Context) bool {
	lacks := false
	for _, dc := range l.world.Range.HostsThat(catalog.ServesDirectory) {
		address, open := l.world.Range.Route(l.host, dc, kerberosPort)
		if !open {
			continue
		}
		dialCtx, cancel := context.WithTimeout(ctx, networkTimeout)
		conn, err := l.machine().Dial(dialCtx, netip.AddrPortFrom(address, kerberosPort).String())
		_, refused := errors.AsType[*ssh.OpenChannelError](err)
		lacks = refused || dialCtx.Err() != nil
		cancel()
		if err == nil {
			conn.Close()
			return false
		}
		if !lacks { // the way into the guest failed, which says nothing of its network
			return false
		}
	}
	return lacks
}

func (l *logon) dial(ctx context.Context) (net.Conn, error) {
	if l.via == nil {
		ctx, cancel := context.WithTimeout(ctx, adminTimeout)
		defer cancel()
		conn, err := l.machine().Dial(ctx, fmt.Sprintf("127.0.0.1:%d", sshPort))
		if err != nil {
			return nil, unreachable{fmt.Errorf("reaching %s: %w", l.host.Name, err)}
		}
		return conn, nil
	}
	if err := l.via.open(ctx); err != nil {
		return nil, err
	}
	address, _ := l.world.Range.Route(l.via.host, l.host, sshPort)
	ctx, cancel := context.WithTimeoutCause(ctx, networkTimeout, errSilence)
	defer cancel()
	conn, err := l.via.client.DialContext(ctx, "tcp", netip.AddrPortFrom(address, sshPort).String())
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, fmt.Errorf("reaching %s over the network: %w", l.host.Name, err)
	}
	return conn, nil
}

// config pins the host's key as read over the management network, so that a
// password goes to no machine but the range's own.
func (l *logon) config(ctx context.Context) (*ssh.ClientConfig, error) {
	password, err := l.world.Password(l.user)
	if err != nil {
		return nil, err
	}
	name := l.user
	if l.host.OS.Windows() {
		name = l.world.Range.Domain.NetBIOS + `\` + l.user
	}
	result, err := ask(ctx, l.machine(), remote.Command{Args: systemOf(l.host).printHostKey})
	if err == nil {
		err = result.Err()
	}
	var key ssh.PublicKey
	if err == nil {
		key, _, _, _, err = ssh.ParseAuthorizedKey(result.Stdout)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the host key of %s: %w", l.host.Name, err)
	}
	return &ssh.ClientConfig{
		User:              name,
		Auth:              []ssh.AuthMethod{ssh.Password(password)},
		HostKeyCallback:   ssh.FixedHostKey(key),
		HostKeyAlgorithms: []string{key.Type()},
	}, nil
}

// run runs a command in an open logon. The error means that its status never came back.
func (l *logon) run(ctx context.Context, line, input string) (remote.Result, error) {
	var result remote.Result
	done, client := make(chan error, 1), l.client
	go func() {
		var err error
		result, err = execute(client, line, input)
		done <- err
	}()
	for range commandTimeout / networkTimeout {
		select {
		case err := <-done:
			return result, err
		case <-ctx.Done():
			return remote.Result{}, ctx.Err()
		case <-time.After(networkTimeout):
		}
		if err := l.ping(ctx); err != nil {
			return remote.Result{}, err
		}
	}
	l.drop()
	return remote.Result{}, errSilence
}

func execute(client *ssh.Client, line, input string) (remote.Result, error) {
	session, err := client.NewSession()
	if err != nil {
		return remote.Result{}, err
	}
	defer session.Close()
	var stderr bytes.Buffer
	session.Stdin, session.Stderr = strings.NewReader(input), &stderr
	err = session.Run(line)
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return remote.Result{Stderr: stderr.Bytes(), Status: exit.ExitStatus()}, nil
	}
	return remote.Result{}, err
}

var errSilence = errors.New("no answer")

// within gives up on work after a time. The caller ends it by closing what it waits on.
func within(ctx context.Context, limit time.Duration, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return errSilence
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
