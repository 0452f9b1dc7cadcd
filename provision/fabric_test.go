package provision

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// The module keeps a file for as long as it is applied, so the test sees when that is.
const builtInModule = `
variable "labctl_range" { type = string }
variable "witness" { type = string }
variable "vlans" { type = list(number) }

resource "terraform_data" "trunk" {
  input = var.witness
  provisioner "local-exec" {
    command     = "printf %s \"$PROXMOX_VE_API_TOKEN\" >\"$FILE\""
    environment = { FILE = self.input }
  }
  provisioner "local-exec" {
    when        = destroy
    command     = "rm \"$FILE\""
    environment = { FILE = self.input }
  }
}

output "pool" { value = "pool-${var.labctl_range}" }
output "vlans" { value = join("-", var.vlans) }
output "management_vlan" { value = 42 }
output "unrelated" { value = { a = 1 } }
`

func TestFabric(t *testing.T) {
	for _, program := range []string{"terraform", "tofu"} {
		t.Run(program, func(t *testing.T) {
			binary := testenv.Tool(t, program)
			w := newWorld(t, node.Config{Pools: []string{"pool-small"}})
			module, witness := t.TempDir(), filepath.Join(t.TempDir(), "${not} a template")
			applied := func() bool { _, err := os.Stat(witness); return err == nil }
			w.must(os.WriteFile(filepath.Join(module, "main.tf"), []byte(builtInModule), 0o600))
			w.spec.Fabric = &inventory.Fabric{Module: module, Binary: binary, Vars: map[string]any{"witness": witness}}
			w.refuses(up, "applying the fabric", "vlans")

			w.spec.Fabric.Vars["vlans"] = []int{300, 399}
			w.equal("plan", w.plan()[:2], []string{"fabric", "create gw"})
			w.equal("applied by plan", applied(), false)
			w.faults(func(r node.Request) node.Fault {
				if r.Writes() && !applied() {
					t.Errorf("%s %s came while the fabric was not there", r.Method, r.Path)
				}
				return node.Fault{}
			})
			w.do(up, revert(""))
			gw := w.vm("gw")
			w.equal("outputs in use", []any{gw.Pool, vlanOf(gw.Config["net0"]), vlanOf(gw.Config["net1"])}, []any{"pool-small", 42, 300})
			w.equal("plan", w.plan(), []string(nil))
			token, _ := os.ReadFile(witness)
			w.equal("the provider gets the token", strings.HasPrefix(string(token), w.spec.Proxmox.TokenID+"="), true)

			w.do(down, down)
			w.equal("applied after down", applied(), false)
			files, _ := os.ReadDir(module)
			w.equal("files in the module's folder", len(files), 1)
		})
	}
}
