package pve

import (
	"crypto/rand"
	"errors"
	"time"
)

// consoleWait is how long a console's task waits for its viewer.
const consoleWait = 10 * time.Second

// vncProxy answers as Proxmox does, but no viewer can connect, so its task always times out.
func (c *call) vncProxy() (any, error) {
	upid, err := c.spawn("vncproxy", c.VMID, func(t *task) error {
		t.detach()
		await(c.Cluster, time.After(c.scaled(consoleWait)))
		return errors.New("connection timed out")
	})
	password := rand.Text()[:8]
	return object{
		"upid": upid, "user": c.token, "port": "5900", "cert": "",
		"password": password, "ticket": password + ":PVEVNC:" + rand.Text(),
	}, err
}

// termProxy has a route so that a token without VM.Console gets Proxmox's refusal.
func (c *call) termProxy() (any, error) { return nil, notImplemented("the local node has no consoles") }
