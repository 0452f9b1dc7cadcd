package nodetest

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/luthermonson/go-proxmox"

	"labctl.invalid/labctl.git/inventory"
)

// Client makes single API calls through go-proxmox, for tests of the node itself.
//
// An operation is a method and a path, such as "GET /version". A path that
// begins with a VMID, as in "PUT 100/config", is below that VM on Node.
type Client struct {
	API  *proxmox.Client
	Node string
	// Patient makes Try and Do wait for a task. Otherwise one that still runs counts as a success.
	Patient bool
	tb      testing.TB
}

// Client returns a client that calls the cluster in process.
func (c *Cluster) Client() *Client {
	api := proxmox.NewClient("https://127.0.0.1/api2/json", proxmox.WithHTTPClient(&http.Client{Transport: c}), proxmox.WithAPIToken(TokenID, Secret))
	return &Client{API: api, Node: "pve1", tb: c.tb}
}

// Dial returns a patient client that calls a node over HTTPS.
func Dial(tb testing.TB, site inventory.Proxmox, node string) *Client {
	tb.Helper()
	secret, err := site.Token.Read()
	if err != nil {
		tb.Fatal(err)
	}
	config, err := site.TLS.Config()
	if err != nil {
		tb.Fatal(err)
	}
	transport := &http.Transport{TLSClientConfig: config}
	tb.Cleanup(transport.CloseIdleConnections)
	api := proxmox.NewClient(site.URL+"/api2/json", proxmox.WithHTTPClient(&http.Client{Transport: transport}), proxmox.WithAPIToken(site.TokenID, secret))
	return &Client{API: api, Node: node, Patient: true, tb: tb}
}

// Send makes a call and returns its data.
func (c *Client) Send(operation string, body map[string]any) (result any, err error) {
	method, path, _ := strings.Cut(operation, " ")
	if path[0] != '/' {
		path = "/nodes/" + c.Node + "/qemu/" + path
	}
	switch ctx := context.Background(); method {
	case http.MethodGet:
		err = c.API.Get(ctx, path, &result)
	case http.MethodDelete:
		err = c.API.Delete(ctx, path, &result)
	case http.MethodPut:
		err = c.API.Put(ctx, path, body, &result)
	default:
		err = c.API.Post(ctx, path, body, &result)
	}
	return result, err
}

// Exit returns a task's exit status, or "" while it runs.
func (c *Client) Exit(upid any) string {
	c.tb.Helper()
	path := fmt.Sprintf("/nodes/%s/tasks/%s/status", strings.Split(upid.(string), ":")[1], upid)
	for {
		if exit, _ := c.Object(path)["exitstatus"].(string); exit != "" || !c.Patient {
			return exit
		}
	}
}

// Try is Send that also reports the failure of the call's task, as "task: …".
func (c *Client) Try(operation string, body map[string]any) (any, error) {
	result, err := c.Send(operation, body)
	if upid, _ := result.(string); strings.HasPrefix(upid, "UPID:") {
		if exit := c.Exit(upid); exit != "OK" && exit != "" {
			return result, fmt.Errorf("task: %s", exit)
		}
	}
	return result, err
}

// Do is Try that ends the test on an error.
func (c *Client) Do(operation string, body map[string]any) any {
	c.tb.Helper()
	result, err := c.Try(operation, body)
	if err != nil {
		c.tb.Fatalf("%s: %v", operation, err)
	}
	return result
}

// Object gets a path whose data is a JSON object.
func (c *Client) Object(path string) map[string]any {
	c.tb.Helper()
	return c.Do("GET "+path, nil).(map[string]any)
}

// Refused checks that a call, or its task, fails with an error that contains want.
func (c *Client) Refused(operation string, body map[string]any, want string) {
	c.tb.Helper()
	if _, err := c.Try(operation, body); err == nil || !strings.Contains(err.Error(), want) {
		c.tb.Errorf("%s %v: got the error %v, want %q", operation, body, err, want)
	}
}
