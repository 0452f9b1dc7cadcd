package ludus

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/inventory"
)

// convert returns the range that a config becomes, as labctl loads it.
func convert(t *testing.T, config string) (*inventory.Range, *Import, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"config.yml": config, "needs.yml": ""} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	imported, err := Read(filepath.Join(dir, "config.yml"), Options{"mill", "needs.yml", func(role string) bool { return role == "own_role" }})
	if err != nil {
		return nil, nil, err
	}
	spec, err := inventory.Parse(filepath.Join(dir, "range.yaml"), imported.Range)
	if err != nil {
		t.Fatalf("%v\n%s", err, imported.Range)
	}
	return spec, imported, nil
}

func sample(t *testing.T) string {
	text, err := os.ReadFile("testdata/two-forests.yml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAConfigCarriesOverOrIsListed(t *testing.T) {
	spec, imported, err := convert(t, "\ufeff"+strings.ReplaceAll(sample(t), "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	desk, logs := spec.Host("accounts-payabl"), spec.Host("logs")
	var places []string
	for _, note := range imported.Notes {
		places = append(places, fmt.Sprint(note.Line, ":", note.Path))
	}
	for _, c := range [][2]string{
		{fmt.Sprintln(desk.OS, desk.Addresses, desk.Memory, desk.Roles, desk.Agent), "windows-10 [10.2.10.1] 1024 [member] none"},
		{fmt.Sprintln(spec.Networks[0].Gateway(), spec.Flows), "10.2.10.254 [{vlan10 logs [tcp/8200-8249 tcp/8251-8300]}]"},
		{fmt.Sprintln(spec.Domain.Name, spec.OtherDomains[0].NetBIOS, spec.Host("dc02").Domain), "mill.test MILL2 mill.example"},
		{fmt.Sprintln(desk.Ansible[0].After, desk.AnsibleVars), "[logs/somebody.tools.server] server: \"https://logs:8220\"\nverify: no"},
		{fmt.Sprintln(logs.Persistent, logs.AnsibleGroups, spec.SetupInternet, spec.Ansible.Vars), "true [log_servers] [all] site: mill"},
		{strings.Join(strings.Fields(string(imported.Requirements)), " "), "collections: - name: somebody.tools roles: - name: somebody.client"},
		{strings.Join(places, " "), "1:defaults 1:defaults 1:x-small 3:ludus[0] 11:ludus[0].windows.autologon_password 23:ludus[1].template " +
			"43:ludus[3].ansible_groups[0] 52:network.rules[2] 0: 0: 0:"},
	} {
		if got := strings.TrimSpace(c[0]); got != c[1] {
			t.Errorf("got  %s\nwant %s", got, c[1])
		}
	}
	if strings.Contains(fmt.Sprint(string(imported.Range), imported.Notes), "hunter2") {
		t.Error("a password that was left out is repeated")
	}
}

func TestASlipInAConfigIsNamedWithItsLine(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"ludus:", "hosts:", "config.yml:1: got 0 VMs"},
		{"vlan: 20", "vlan: twenty", "config.yml:32: ludus[2].vlan"},
		{"    ip_last_octet: 2\n", "", "config.yml:36: ludus[3].ip_last_octet: the value is missing"},
		{"ip_last_octet: 2\n", "ip_last_octet: 11\n", "the VM on line 28 has the same"},
		{`"{{ range_id }}-DC01"`, "{{ range_id }}", "config.yml:22: ludus[1].hostname"},
		{"role: member", "role: client", "config.yml:12: ludus[0].domain.role"},
		{"{{range_id}}-logs-debian", "logs", "config.yml:15: ludus[0].roles[0].depends_on[0].vm_name"},
		{"ports: 8250", "ports: 99999", "config.yml:51: network.rules[1].ports"},
		{"verify: no", "veri-fy: no", "config.yml:17: ludus[0].role_vars"},
	} {
		if _, _, err := convert(t, strings.Replace(sample(t), c.old, c.new, 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %s", c.new, err, c.want)
		}
	}
}

// The rules are walked here as iptables walks Ludus's chain, and the flows as the router does.
func TestTheFlowsAllowWhatTheRulesDid(t *testing.T) {
	type packet struct{ fromVLAN, from, toVLAN, to, port int }
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		config, byDefault := "ludus:\n", random.IntN(2) == 0
		for i := range 6 {
			config += fmt.Sprintf("- {vm_name: h%d%d, template: debian-12-x64-server-template, vlan: %[1]d, ip_last_octet: %d}\n", 2+i/2, 1+i%2)
		}
		action := map[bool]string{true: "ACCEPT", false: "REJECT"}
		config += "network:\n  inter_vlan_default: " + action[byDefault] + "\n  rules:\n"
		var chain []func(packet) (matches, accepts bool)
		for range 5 {
			r := packet{2 + random.IntN(3), 1 + random.IntN(2), 2 + random.IntN(3), 1 + random.IntN(2), 1 + random.IntN(5)}
			protocol, accept := []string{"tcp", "tcp", "udp", "all"}[random.IntN(4)], random.IntN(2) == 0
			config += fmt.Sprintf("  - {vlan_src: %d, ip_last_octet_src: %d-2, vlan_dst: %d, ip_last_octet_dst: 1-%d, ports: '%d:%d,9', protocol: %s, action: %s}\n",
				r.fromVLAN, r.from, r.toVLAN, r.to, r.port, r.port+1, protocol, action[accept])
			chain = slices.Insert(chain, 0, func(p packet) (bool, bool) {
				ends := p.fromVLAN == r.fromVLAN && p.from >= r.from && p.toVLAN == r.toVLAN && p.to <= r.to
				return ends && (protocol == "all" || protocol == "tcp" && slices.Contains([]int{r.port, r.port + 1, 9}, p.port)), accept
			})
		}
		spec, _, err := convert(t, config)
		if err != nil {
			t.Fatal(err)
		}
		for n := range 6 * 6 * 10 {
			p := packet{2 + n%3, 1 + n/3%2, 2 + n/6%3, 1 + n/18%2, 1 + n/36}
			want := byDefault
			for _, rule := range chain {
				if matches, accepts := rule(p); matches {
					want = accepts
					break
				}
			}
			_, got := spec.Route(spec.Host(fmt.Sprintf("h%d%d", p.fromVLAN, p.from)), spec.Host(fmt.Sprintf("h%d%d", p.toVLAN, p.to)), p.port)
			if got != (want || p.fromVLAN == p.toVLAN) {
				t.Fatalf("%+v: got %v, with the flows %v from\n%s", p, got, spec.Flows, config)
			}
		}
	}
}
