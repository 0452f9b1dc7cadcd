package pve_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// keyCase is a value of a config key, and what Proxmox's own code wanted of a token that set it.
type keyCase struct {
	Value  any
	Needs  json.RawMessage // "root", or requirements
	Status int
	Reason string
}

type requirement struct {
	Path  string
	AnyOf []string `json:"any_of"`
}

// grants returns every ACL that meets the requirements with one privilege each.
func grants(needs []requirement) []map[string][]string {
	if len(needs) == 0 {
		return []map[string][]string{{}}
	}
	var acls []map[string][]string
	aclPath := strings.ReplaceAll(needs[0].Path, "{vmid}", "9000")
	for _, rest := range grants(needs[1:]) {
		for _, privilege := range needs[0].AnyOf {
			acl := maps.Clone(rest)
			acl[aclPath] = append(slices.Clone(acl[aclPath]), privilege)
			acls = append(acls, acl)
		}
	}
	return acls
}

// setKey sets a key on a new, stopped VM that has a disk to boot from and an unused one.
func setKey(t *testing.T, version int, acl map[string][]string, key string, value any) exchange {
	config := pve.Config{Version: version, Storages: []pve.Storage{{Name: "local"}, {Name: "disks"}}}
	a := api{Cluster: nodetest.Start(t, nodetest.Options{Config: config})}
	defer a.Close()
	a.Client = a.Cluster.Client()
	a.SkipSchemas() // Some keys are in one release only.
	a.store("iso", "a.iso")
	a.store("import", "debian.qcow2")
	a.AddVM(pve.VM{ID: 9000, Config: map[string]string{"sata5": "disks:9000/vm-9000-disk-0.qcow2,size=1G", "unused9": "disks:9000/vm-9000-disk-9.qcow2"}})
	a.SetACL(acl)
	return a.send(t, exchange{As: nodetest.TokenID, Method: http.MethodPut, Path: "/nodes/pve1/qemu/9000/config", Params: object{key: value}})
}

func TestEachConfigKeyNeedsWhatItDoesOnProxmox(t *testing.T) {
	var releases map[int]map[string][]keyCase
	if err := json.Unmarshal(must(os.ReadFile(testenv.Shared(t, "proxmox", "recorded", "config-privileges.json"))), &releases); err != nil {
		t.Fatal(err)
	}
	for version, release := range map[int]string{8: "8.4", 9: "9.2"} {
		keys := pve.ConfigKeys(release)
		equal(t, "keys of "+release, len(keys), len(releases[version]))
		for key, cases := range releases[version] {
			for _, c := range cases {
				checkKey(t, version, key, c)
			}
		}
	}
}

var perlPlace = regexp.MustCompile(`at \S+ line \d+`)

func checkKey(t *testing.T, version int, key string, c keyCase) {
	what := fmt.Sprintf("PVE %d, %s=%v", version, key, c.Value)
	var needs []requirement
	if json.Unmarshal(c.Needs, &needs) != nil {
		got := setKey(t, version, nil, key, c.Value)
		equal(t, what+" with every privilege", fmt.Sprint(got.Status, perlPlace.ReplaceAllString(got.Reason, "at <file> line <n>")), fmt.Sprint(c.Status, c.Reason))
		return
	}
	for _, acl := range grants(needs) {
		equal(t, fmt.Sprint(what, " with ", acl), setKey(t, version, acl, key, c.Value).Reason, "OK")
	}
	for i := range needs {
		for _, acl := range grants(slices.Delete(slices.Clone(needs), i, i+1)) {
			equal(t, fmt.Sprint(what, " with only ", acl), setKey(t, version, acl, key, c.Value).Status, http.StatusForbidden)
		}
	}
}
