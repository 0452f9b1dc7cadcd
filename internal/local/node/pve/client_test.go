package pve_test

import (
	"fmt"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/nodetest"
)

type object = map[string]any

// api is a cluster and a client of it.
type api struct {
	*nodetest.Cluster
	*nodetest.Client
}

// start returns a cluster with the template 9000.
func start(tb testing.TB, options nodetest.Options) api {
	c := nodetest.Start(tb, options)
	c.AddTemplate(9000, "base")
	return api{c, c.Client()}
}

const nic = "virtio=BC:24:11:00:00:01,bridge=vmbr0,tag="

// running clones and starts a VM with net0 on VLAN 10.
func (a api) running(vmid int) {
	a.Do("POST 9000/clone", object{"newid": vmid, "name": "ws01.demo"})
	a.Do(fmt.Sprintf("PUT %d/config", vmid), object{"net0": nic + "10"})
	a.Do(fmt.Sprintf("POST %d/status/start", vmid), nil)
}

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// store uploads an empty file to the storage "local".
func (a api) store(content, name string) {
	if err := a.API.UploadReader("/nodes/pve1/storage/local/upload", map[string]string{"content": content}, name, strings.NewReader(""), 0, nil); err != nil {
		panic(err)
	}
}
