package pve

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	// consoleWait is how long a console's task waits for its viewer.
	consoleWait = 10 * time.Second
	ticketLife  = 40 * time.Second
	// PasswordLife is how long QEMU takes a screen's password.
	PasswordLife = 30 * time.Second

	firstVNCPort, lastVNCPort = 5900, 5999
	maxTicket                 = 512
)

// Screens reaches the VMs' displays.
type Screens interface {
	// Screen connects to a running VM's VNC server. For [PasswordLife], that takes the password and no other.
	Screen(ctx context.Context, vmid int, password string) (net.Conn, error)
}

// hasScreen reports whether a VM has a display. Proxmox gives one to a VM without
// the key vga too. Here that would change the hardware under saved memory.
func hasScreen(config map[string]string) bool {
	kind := parseProperties(config["vga"], "type")["type"]
	return config["vga"] != "" && kind != "none" && !strings.HasPrefix(kind, "serial")
}

// vncProxy starts a task that waits on a port for one viewer. As on Proxmox,
// only that viewer finds out whether the VM runs.
func (c *call) vncProxy() (any, error) {
	port := firstVNCPort
	for c.vncPorts[port] != nil {
		port++
	}
	if port > lastVNCPort {
		return nil, fmt.Errorf("unable to find free port (%d-%d)", firstVNCPort, lastVNCPort+1)
	}
	password := make([]byte, 8)
	rand.Read(password)
	for i := range password {
		password[i] = '!' + password[i]%64
	}
	arrival := make(chan net.Conn, 1)
	c.vncPorts[port] = arrival
	upid, err := c.spawn("vncproxy", c.VMID, func(t *task) error {
		t.detach()
		viewer := c.awaitViewer(port, arrival)
		if viewer == nil {
			return errors.New("connection timed out")
		}
		defer viewer.Close()
		// Without websocket=1 the port speaks TLS, which vncwebsocket does not.
		if !c.flag("websocket") || c.unlocked(func() error { return c.show(viewer, string(password)) }) != nil {
			return errors.New("Failed to run vncproxy.") //nolint:revive,staticcheck // Proxmox's wording
		}
		return nil
	})
	return object{
		"upid": upid, "user": c.token, "port": strconv.Itoa(port), "cert": "",
		"password": string(password), "ticket": string(password) + ":" + c.vncTicket(port, time.Now().Unix()),
	}, err
}

// awaitViewer returns nil if none comes. Either way the port is free afterwards.
func (c *call) awaitViewer(port int, arrival chan net.Conn) (viewer net.Conn) {
	timeout := time.AfterFunc(c.scaled(consoleWait), func() { c.connectToPort(port, arrival, nil) })
	defer timeout.Stop()
	defer context.AfterFunc(c.ctx, func() { c.connectToPort(port, arrival, nil) })()
	c.mu.Unlock()
	defer c.mu.Lock()
	return <-arrival
}

// connectToPort hands a viewer to the task that waits on a port, and frees the
// port. If only is not nil, it does so only for the task that has that channel.
func (c *Cluster) connectToPort(port int, only chan net.Conn, viewer net.Conn) (connected bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	arrival := c.vncPorts[port]
	if arrival == nil || only != nil && only != arrival {
		return false
	}
	delete(c.vncPorts, port)
	arrival <- viewer
	return true
}

func (c *call) show(viewer net.Conn, password string) error {
	screen, err := c.backend.Screen(c.ctx, c.VMID, password)
	if err == nil {
		defer context.AfterFunc(c.ctx, func() { viewer.Close() })()
		carryFrames(viewer, screen)
	}
	return err
}

// vncTicket is good for the call's token and VM, and one port.
func (c *call) vncTicket(port int, issued int64) string {
	mac := hmac.New(sha256.New, []byte(c.config.Secret))
	fmt.Fprintln(mac, c.started.UnixNano(), issued, c.token, c.VMID, port)
	return fmt.Sprintf("PVEVNC:%08X::%s", issued, base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

var ticketForm = regexp.MustCompile(`^(?:.{8}:)?(PVEVNC:([0-9A-F]{8})::.*)$`)

// vncWebSocket checks a ticket. [call.upgrade] does the rest.
func (c *call) vncWebSocket() (any, error) {
	if parts := ticketForm.FindStringSubmatch(c.get("vncticket")); parts != nil {
		issued, _ := strconv.ParseInt(parts[2], 16, 64)
		if time.Since(time.Unix(issued, 0)) < ticketLife && hmac.Equal([]byte(parts[1]), []byte(c.vncTicket(c.number("port", 0), issued))) {
			return object{"port": c.get("port")}, nil
		}
	}
	await(c.Cluster, time.After(c.config.AuthDelay))
	return nil, &apiError{status: http.StatusUnauthorized, message: "permission denied - invalid PVEVNC ticket"}
}

// termProxy has a route so that a token without VM.Console gets Proxmox's refusal.
func (c *call) termProxy() (any, error) {
	return nil, notImplemented("the local node has no serial consoles")
}
