package pve

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
)

// Resource is a node, a VM, a container, or one node's view of a storage.
// Names, states and sizes lag behind the truth by some seconds.
type Resource struct {
	Type, Node, Name, Status, Tags string
	VMID, Template                 Number
	MaxMem, Mem, MaxDisk, Disk     Number
	Storage, PluginType, Content   string
	Shared                         Number
}

// Holds reports whether a storage takes a type of content.
func (r Resource) Holds(content string) bool { return slices.Contains(Words(r.Content), content) }

// Resources lists everything that the token may see.
func (c *Client) Resources(ctx context.Context) ([]Resource, error) {
	var all []Resource
	if err := c.get(ctx, "/cluster/resources", nil, &all); err != nil {
		return nil, fmt.Errorf("listing the cluster's resources: %w", err)
	}
	return all, nil
}

// Release is a version of Proxmox VE.
type Release struct{ Major, Minor int }

func (r Release) String() string { return fmt.Sprintf("%d.%d", r.Major, r.Minor) }

// Before reports whether r is older than major.minor.
func (r Release) Before(major, minor int) bool {
	return r.Major < major || r.Major == major && r.Minor < minor
}

// Release returns that of the node which answers the API.
func (c *Client) Release(ctx context.Context) (r Release, _ error) {
	var reply Config
	if err := c.get(ctx, "/version", nil, &reply); err != nil {
		return r, err
	}
	if _, err := fmt.Sscanf(reply["version"], "%d.%d", &r.Major, &r.Minor); err != nil {
		return r, fmt.Errorf("want a version such as 9.1.1, got %q", reply["version"])
	}
	return r, nil
}

// ChainedStorages returns those that keep snapshots as chains of volumes.
func (c *Client) ChainedStorages(ctx context.Context) (map[string]bool, error) {
	var storages []Config
	if err := c.get(ctx, "/storage", nil, &storages); err != nil && !unrouted(err) {
		return nil, fmt.Errorf("reading the storages' settings: %w", err)
	}
	chained := map[string]bool{}
	for _, storage := range storages {
		chained[storage["storage"]] = storage["snapshot-as-volume-chain"] == "1"
	}
	return chained, nil
}

// Free reports whether a VMID is unused, even by VMs that the token cannot see.
// It reserves nothing.
func (c *Client) Free(ctx context.Context, vmid int) (bool, error) {
	err := c.get(ctx, "/cluster/nextid", Params{"vmid": vmid}, nil)
	if Taken(err) {
		return false, nil
	}
	return err == nil, err
}

// Privileges returns what the token may do on an ACL path. The values say
// whether a privilege also reaches the paths below.
func (c *Client) Privileges(ctx context.Context, path string) (map[string]Number, error) {
	var reply map[string]map[string]Number
	err := c.get(ctx, "/access/permissions", Params{"path": path}, &reply)
	return reply[path], err
}

// HasPool reports whether the pool exists.
func (c *Client) HasPool(ctx context.Context, pool string) (bool, error) {
	var pools []Config
	err := c.get(ctx, "/pools", nil, &pools)
	return slices.ContainsFunc(pools, func(p Config) bool { return p["poolid"] == pool }), err
}

// Upload copies a disk image to a storage, which checks its digest, and returns its volume.
func (c *Client) Upload(ctx context.Context, node, storage, name, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	if err != nil {
		return "", err
	}
	fields := map[string]string{"content": "import", "checksum-algorithm": "sha256", "checksum": fmt.Sprintf("%x", sum.Sum(nil))}
	return storage + ":import/" + name, Retry(ctx, func() error {
		var upid string
		body := cancellable{ctx, io.NewSectionReader(file, 0, size)}
		if err := c.api.UploadReader(nodePath(node, "/storage/%s/upload", storage), fields, name, body, size, &upid); err != nil {
			return err
		}
		return c.finish(ctx, upid)
	})
}

// cancellable ends an upload with its context, which go-proxmox does not take.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}

// DeleteVolume removes an uploaded file.
func (c *Client) DeleteVolume(ctx context.Context, node, storage, volume string) error {
	return c.run(ctx, http.MethodDelete, nodePath(node, "/storage/%s/content/%s", storage, url.PathEscape(volume)), nil)
}
