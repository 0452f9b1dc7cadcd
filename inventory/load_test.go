package inventory

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/hashicorp/go-multierror"
)

func templateText(t *testing.T, name string) string {
	t.Helper()
	data, err := Template(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// editedRange parses a template after replacing each old text with the new one that follows it.
func editedRange(t *testing.T, template string, edits ...string) (*Range, error) {
	t.Helper()
	text := templateText(t, template)
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(text, edits[i]) {
			t.Fatalf("the template has no %q", edits[i])
		}
		text = strings.Replace(text, edits[i], edits[i+1], 1)
	}
	return Parse("range.yaml", []byte(text))
}

// numbered repeats a format with the numbers below n.
func numbered(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestShippedRangesLoad(t *testing.T) {
	if len(Templates()) != 4 {
		t.Errorf("templates: %v", Templates())
	}
	for _, name := range Templates() {
		if _, err := editedRange(t, name); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRangeVersion1StaysReadable(t *testing.T) {
	r, err := Load("testdata/range-v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	token, _ := filepath.Abs("testdata/token")
	ws := r.Host("WS01.corp.range.test.")
	for _, c := range [][2]any{
		{ws.Memory, Size(4096)}, {ws.Disk, Size(40960)}, {len(ws.Addresses), 2}, {ws.OS, Debian12},
		{r.Host("dc01").Cores, 2}, {r.Host("gw").Addresses[1].String(), "10.2.0.1"},
		{r.Domain.OUs, []string{"Staff", "Staff/Finance"}}, {r.Flows[0].Ports[1].Numbers, Span{1000, 2000}},
		{r.Proxmox.Token.File, token}, {r.Proxmox.Management.Jump.Address, "jump.example:22"},
		{r.SIEM.Intake.String(), "10.254.0.3:9999"}, {r.Fabric.Vars["zone"], "lab"},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("got %v, want %v", c[0], c[1])
		}
	}
}

func TestRangeReadsTheSameAsPeopleSaveIt(t *testing.T) {
	const template = "ot-wazuh"
	want, _ := editedRange(t, template)
	same := func(name string, got *Range, err error) {
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads differently: %v", name, err)
		}
	}
	text := templateText(t, template)
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	var little, big []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + crlf)) {
		little, big = append(little, byte(unit), byte(unit>>8)), append(big, byte(unit>>8), byte(unit))
	}
	for name, data := range map[string]string{
		"BOM": "\ufeff" + text, "CRLF": crlf, "UTF-16LE": string(little), "UTF-16BE": string(big),
		"UTF-16 with no mark": string(little[2:]), "document marks": "---\n" + text + "---\n",
	} {
		got, err := Parse("range.yaml", []byte(data))
		same(name, got, err)
	}
	for name, edits := range map[string][]string{
		"letter case":   {"name: eng01", "name: ENG01", "from: office", "from: Office", "[router]", "[Router]", "agent: wazuh", "agent: Wazuh", "groups: [Office]", "groups: [office]"},
		"sizes":         {"memory: 1G", "memory: 1024", "memory: 1G", `memory: "1 GiB"`},
		"quoted number": {"version: 1", `version: "1"`},
		"one for list":  {"[plc]", "plc", "[tcp/502]", "502"},
		"API path":      {":8006", ":8006/api2/json/"},
		"browser URL":   {":8006", ":8006/#v1:0:18"},
		"anchors":       {"hosts:", "x-linux: &linux {memory: 1G, roles: [member]}\nhosts:", "roles: [member], address: 10.30.20.12, memory: 1G", "<<: *linux, address: 10.30.20.12"},
	} {
		got, err := editedRange(t, template, edits...)
		same(name, got, err)
	}
}

func TestOneSlipIsOneProblemWithItsLine(t *testing.T) {
	for _, c := range []struct{ template, old, new, want string }{
		{"demo", "version: 1", "version: 2", "use a newer labctl"},
		{"demo", "name: demo", "name: ../demo", "want up to 24 letters"},
		{"demo", "name: demo", "nmae: demo", `unknown key "nmae"; did you mean "name"?`},
		{"demo", "  ous:", "\tous:", "indented with a tab"},
		{"demo", "memory: 768M", "memory: 768M, memory: 1G", `the key "memory" is already on line`},
		{"demo", "memory: 768M", "memory: 4", "write 4G"},
		{"demo", "memory: 768M", "memory: lots", "want a size"},
		{"demo", "memory: 768M", "cores: 0", "got 0, want 1 to 512"},
		{"demo", "address: 10.10.20.11", "adress: 10.10.20.11", `did you mean "address"?`},
		{"demo", "10.10.20.11", "10.10.99.11", "in none of the range's networks"},
		{"demo", "10.10.20.11", "10.10.20.1", "the router's address"},
		{"demo", "10.10.20.11", "10.10.20.255", "broadcast"},
		{"demo", "10.10.20.0/24", "10.10.20.0/24, router: 10.10.20.255", "no address that a host can have"},
		{"demo", "10.10.20.11", "10.10.20.11, domain: corp.test", `there is no domain "corp.test"`},
		{"demo", "10.10.20.11", "10.10.20.11, persistent: true", "must be reverted"},
		{"demo", "roles: [plc]", "roles: [plc], agent: none", "every epoch needs their events"},
		{"demo", "name: demo", "other_domains: [{name: far.test}]\nname: demo", "needs a host with the role dc"},
		{"demo", "name: demo", "setup_internet: yes\nname: demo", "a site's DNS name, or all"},
		{"demo", "10.10.20.11", "10.10.10.10", "already used on line"},
		{"demo", "10.10.20.11", "10.10.20", "want an address such as"},
		{"demo", "name: ws01", "name: DC01", "already used on line"},
		{"demo", "roles: [member]", "roles: [membre]", `did you mean "member"?`},
		{"demo", "roles: [member]", "roles: [member], os: windows-11", "needs a proxmox block"},
		{"demo", "roles: [member]", "roles: [member], scripts: [gone.sh]", "does not exist"},
		{"demo", "roles: [member]", "roles: [member], files: [{from: testdata, to: /srv/a}]", "is a folder"},
		{"demo", "name: demo", "name:\u00a0demo", "no-break space"},
		{"demo", "version: 1", "version:\u00a01", "no-break space"},
		{"demo", "# yaml-", "```yaml\n# yaml-", "Markdown fence"},
		{"demo", "networks:", "networks:" + numbered(19, "\n  - {name: n%d, cidr: 10.9.%[1]d.0/24}"), "without a proxmox block the limit is 22"},
		{"demo", "domain:\n  name: corp.range.test\n  ous: [", "domain:\n  name: corp.range.test\n  ous: [" + numbered(maxContainers, "u%d,"), "the limit is 2000 OUs"},
		{"ot-wazuh", "agent: wazuh", "agent: wazhu", `did you mean "wazuh"?`},
		{"demo", "10.10.40.0/24", "10.10.40.5/24", "did you mean 10.10.40.0/24?"},
		{"demo", "10.10.40.0/24", "10.10.40.0", "want an address and a prefix length"},
		{"demo", "to: plc01", "to: plc1", `did you mean "plc01"?`},
		{"demo", "to: plc01", "to: outside", "needs proxmox.uplink"},
		{"demo", "[tcp/502]", "[]", "the list is empty"},
		{"demo", "tcp/502", "tcp/70000", "want a port"},
		{"demo", "name: clerk2", `name: "a;b"`, "want up to 20 letters"},
		{"demo", "clerk2, ou: Staff", "clerk2, ou: Stuff", `did you mean "Staff"?`},
		{"ot-wazuh", "1100-1199", "1100-1103", "the range needs 10"},
		{"ot-wazuh", "https://pve.", "http://pve.", "use https"},
		{"ot-wazuh", "https://pve.", "https://root:hunter2@pve.", "keep no secrets"},
		{"ot-wazuh", "{env: PROXMOX_TOKEN}", "hunter2", "(env, file)"},
		{"ot-wazuh", "pve!range", "pve!range=hunter2", "without the secret"},
		{"ot-wazuh", "10.254.0.0/22", "10.30.40.0/25", "overlaps the network ot"},
		{"ot-wazuh", "4.14.1", "5.0.0", "Wazuh 4.x"},
	} {
		_, err := editedRange(t, c.template, c.old, c.new)
		before, _, _ := strings.Cut(templateText(t, c.template), c.old)
		place := fmt.Sprintf("range.yaml:%d: ", strings.Count(before, "\n")+1)
		if err == nil || !strings.HasPrefix(err.Error(), place) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %s…%s", c.new, err, place, c.want)
		}
	}
}

func TestProblemsAreReportedTogether(t *testing.T) {
	_, err := editedRange(t, "demo", "memory: 768M", "memroy: 768M", "to: plc01", "to: nowhere", "10.10.20.11", "10.9.9.9")
	var all *multierror.Error
	if !errors.As(err, &all) || all.Len() != 3 || !strings.Contains(all.Errors[0].Error(), "nowhere") {
		t.Errorf("want three problems in the order of their lines, got %v", err)
	}
}

func TestTooManyHostsAreRefused(t *testing.T) {
	_, err := editedRange(t, "demo", "hosts:\n", "hosts:\n"+strings.Repeat("  - {name: a}\n", maxHosts))
	if err == nil || !strings.Contains(err.Error(), "the limit is 1 to 1000") {
		t.Errorf("got %v", err)
	}
}

func TestProblemsStopAtAHundred(t *testing.T) {
	_, err := editedRange(t, "demo", "flows:\n", "flows:\n"+numbered(500, "  - {from: none%d, to: ot}\n"))
	if err == nil || !strings.HasPrefix(err.Error(), "at least 100 problems:") || strings.Count(err.Error(), "\n") != 100 {
		t.Errorf("got %.200v", err)
	}
}

func TestASecretsFileReadsAsEditorsSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	for content, want := range map[string]string{"ab\n": "ab", "\ufeffab\r\n": "ab", "\xff\xfea\x00b\x00\r\x00\n\x00": "ab", "\n": ""} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := (Secret{File: path}).Read(); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
}

func FuzzParseRange(f *testing.F) {
	for _, name := range Templates() {
		data, _ := Template(name)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := Parse("range.yaml", data); err == nil && len(r.HostsWith(RoleRouter)) != 1 {
			t.Error("a range without one router was accepted")
		}
	})
}

func TestTheOwnSIEMIsOutOfTheGuestsReach(t *testing.T) {
	before, _, _ := strings.Cut(templateText(t, "ot-wazuh"), "\nsiem:")
	text := strings.NewReplacer("networks:\n", "networks:\n  - {name: soc, cidr: 10.9.0.0/24}\n", "hosts:\n", "hosts:\n  - {name: siem01, roles: siem, address: 10.9.0.2}\n").Replace(before) +
		"\nsetup_internet: all\nsiem: {agent: wazuh, wazuh: {version: 4.14.1}}\n"
	r, err := Parse("range.yaml", []byte(text))
	if err != nil || r.SIEM.Wazuh.API.URL != "https://10.254.0.2:55000" || !r.Hosts[0].Persistent || r.Hosts[0].Memory != 8192 {
		t.Fatalf("got %+v, %v", r, err)
	}
	for _, c := range [][3]string{
		{"10.9.0.2}", "10.30.10.9}", "dc01 could reach the SIEM"},
		{"flows:\n", "flows:\n  - {from: ws01, to: soc}\n", "no flow may lead"},
		{"setup_internet: all\n", "", "needs setup_internet"},
		{"4.14.1}", "4.14.1, manager: 10.254.0.3}", "labctl sets this itself"},
		{"agent: wazuh,", "agent: wazuh, address: 10.254.0.10,", "first 9"},
		{"roles: siem, ", "", `the key "manager" is missing`},
	} {
		if _, err := Parse("range.yaml", []byte(strings.Replace(text, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v, want %s", c[1], err, c[2])
		}
	}
}
