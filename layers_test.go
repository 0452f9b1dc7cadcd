package labctl

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "labctl.invalid/labctl.git"

// layers holds every package, or a folder above it. A package may import its
// own row and the rows below. docs/architecture.md has the same table.
var layers = [][]string{
	{"cmd/labctl"},
	{"internal/app"},
	{"internal/console"},
	{"internal/defender"},
	{"internal/epoch", "playbooks"},
	{"internal/gateway", "internal/sim"},
	{"images", "provision", "internal/local"},
	{"internal/telemetry"},
	{"detections/sigma", "scorer"},
	{"internal/search", "internal/secops", "internal/guest"},
	{"inventory", "internal/ledger"},
	{"internal/catalog"},
	{"internal/base", "."},
}

// apart holds what has no row: the program in the guests, and tests with their helpers.
var apart = []string{"cmd/labctl-guest", "internal/guestd", "internal/testutil", "e2e"}

// bans holds imports that the rows would allow. Each holds through any chain of imports.
var bans = []struct {
	from, to []string
	reason   string
}{
	{
		[]string{"scorer", "internal/ledger"},
		[]string{"internal/search", "internal/guest", "detections", "github.com/luthermonson", "github.com/elastic", "golang.org/x/crypto/ssh"},
		"the scorer reaches no range",
	},
	{[]string{"images"}, []string{"provision"}, "a guest's software does not depend on the hypervisor"},
	{
		[]string{"provision", "images", "internal/gateway", "internal/epoch", "internal/console"},
		[]string{"internal/local"},
		"the local node is reached through the Proxmox API alone",
	},
}

func under(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") })
}

// row returns -1 for a package that is in none.
func row(path string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return under(path, folders...) })
}

// breach says why a package may not import another directly, or returns "".
func breach(from, to string) string {
	switch {
	case under(from, "internal/testutil", "e2e"):
		return ""
	case under(from, apart...):
		if to != "internal/guest" && !under(to, "internal/guestd", "internal/base") {
			return "the program in the guests takes nothing of the controller's"
		}
	case under(to, apart...):
		return "the controller takes nothing from tests or from the program in the guests"
	case row(to) < row(from):
		return "the import points up"
	}
	return ""
}

// list returns a field of go list for each package, with the module's own paths made relative.
func list(t *testing.T, field string) map[string][]string {
	cmd := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...")
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.NewReplacer(module+"/", "", module, ".").Replace(string(out))) {
		paths := strings.Fields(line)
		packages[paths[0]] = paths[1:]
	}
	return packages
}

func TestImportsPointDown(t *testing.T) {
	packages := list(t, "Imports")
	for from, imports := range packages {
		if row(from) < 0 && !under(from, apart...) {
			t.Errorf("%s is in no row of the table", from)
		}
		for _, to := range imports {
			if _, own := packages[to]; own && breach(from, to) != "" {
				t.Errorf("%s imports %s: %s", from, to, breach(from, to))
			}
		}
	}
}

func TestNoChainOfImportsCrossesABan(t *testing.T) {
	for from, dependencies := range list(t, "Deps") {
		for _, ban := range bans {
			if i := slices.IndexFunc(dependencies, func(to string) bool { return under(to, ban.to...) }); i >= 0 && under(from, ban.from...) {
				t.Errorf("%s depends on %s: %s", from, dependencies[i], ban.reason)
			}
		}
	}
}

func TestTheCheckOfImportsCanFail(t *testing.T) {
	for _, edge := range [][2]string{
		{"inventory", "internal/search"}, {"provision/internal/pve", "internal/testutil/testenv"},
		{"images", "internal/guestd/sensor"}, {"internal/guestd/sensor", "inventory"},
	} {
		if breach(edge[0], edge[1]) == "" {
			t.Errorf("%s may import %s", edge[0], edge[1])
		}
	}
}
