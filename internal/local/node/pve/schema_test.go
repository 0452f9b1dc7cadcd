package pve_test

import (
	"net/url"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
)

func TestTheNodeTakesNothingThatProxmoxWouldNot(t *testing.T) {
	for _, schema := range nodetest.Schemas(t) {
		for key, names := range pve.Operations(schema.Release) {
			if !schema.Covers(key[1]) {
				continue
			}
			official, exists := schema.Operations[key[1]][key[0]]
			if !exists {
				t.Errorf("PVE %s has no %s", schema.Release, key)
			}
			for _, name := range names {
				if exists && official.Parameters[name] == nil {
					t.Errorf("in PVE %s, %s has no parameter %s", schema.Release, key, name)
				}
			}
		}
	}
}

func TestTheSchemasRefuseBadRequests(t *testing.T) {
	schemas := nodetest.Schemas(t)
	check := func(schema *nodetest.Schema, query string) error {
		params, _ := url.ParseQuery("node=pve1&vmid=100&" + query)
		return schema.Check(pve.Request{Method: "PUT", Route: "/nodes/{node}/qemu/{vmid}/config", Params: params})
	}
	for query, want := range map[string]string{
		"colour=red":             "colour is unknown",
		"onboot=true":            "not of the type boolean",
		"cores=1.5":              "not of the type integer",
		"cores=0":                "out of range",
		"cores=1&cores=2":        "not a list",
		"ostype=plan9":           "not one of",
		"serial0=pipe":           "does not match",
		"net0=bridge=vmbr0":      "model is missing",
		"net0=virtio,tag=4095":   "tag: 4095 is out of range",
		"net0=virtio,colour=red": "has no known key",
	} {
		for _, schema := range schemas {
			if err := check(schema, query); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s in PVE %s: got %v, want %q", query, schema.Release, err, want)
			}
		}
	}
	equal(t, "8.4 takes a parameter of 9.1", check(schemas[0], "allow-ksm=1") == nil, false)
	equal(t, "9.1 takes it", check(schemas[1], "allow-ksm=1"), nil)
}

// Enumerations are the part of the schemas that the node's own table must repeat.
func TestTheNodeTakesEachValueThatTheSchemasList(t *testing.T) {
	for _, schema := range nodetest.Schemas(t) {
		for name, p := range schema.Operations["/nodes/{node}/qemu/{vmid}/config"]["PUT"].Parameters {
			for _, value := range p.Enum {
				equal(t, name+"="+value, pve.Complaint(schema.Release, name, value), "")
			}
			if p.Enum != nil && pve.Complaint(schema.Release, name, "unlisted") == "" {
				t.Errorf("%s takes a value that PVE %s does not list", name, schema.Release)
			}
		}
	}
}
