package ansible

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

const head = `version: 1
name: small
networks: [{name: office, cidr: 10.7.20.0/24}]
domain: {name: corp.range.test, users: [{name: clerk1}]}
hosts:
  - {name: gw, roles: router}
`

// note writes a line to the file "ran" beside the range file.
const note = `- name: Take a note
  ansible.builtin.shell: echo "{{ inventory_hostname }} {{ text | default(role_name) }}" >>"{{ lookup('env', 'SITE') }}/ran"
`

// site is a folder with a range file, whose hosts are all this machine.
type site struct {
	*testing.T
	dir string
}

func newSite(t *testing.T, files map[string]string) site {
	testenv.Long(t, "Ansible")
	testenv.Tool(t, "ansible-playbook")
	s := site{t, t.TempDir()}
	for name, value := range map[string]string{"SITE": s.dir, "ANSIBLE_HOME": s.dir + "/home", "ANSIBLE_GATHERING": "explicit"} {
		t.Setenv(name, value)
	}
	for name, text := range files {
		s.write(name, text)
	}
	return s
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) write(name, text string) {
	path := filepath.Join(s.dir, name)
	s.must(os.MkdirAll(filepath.Dir(path), 0o700))
	s.must(os.WriteFile(path, []byte(text), 0o600))
}

func (s site) load(hosts string) (*Plan, error) {
	spec, err := inventory.Parse(filepath.Join(s.dir, "range.yaml"), []byte(head+hosts))
	if err != nil {
		return nil, err
	}
	return Load(s.Context(), spec, filepath.Join(s.dir, "state"))
}

func (s site) plan(hosts string) *Plan {
	s.Helper()
	p, err := s.load(hosts)
	s.must(err)
	return p
}

// apply also returns the notes that the roles took.
func (s site) apply(p *Plan, held Applied) (Applied, string, error) {
	hosts, err := Inventory(p.spec, os.DevNull, func(bool) string { return "root" })
	s.must(err)
	hosts = bytes.Replace(hosts, []byte("vars:\n"), []byte("vars:\n        ansible_connection: local\n        ansible_python_interpreter: '{{ ansible_playbook_python }}'\n"), 1)
	s.write("ran", "")
	held, err = p.Apply(s.Context(), held, Access{hosts, func(user string) (string, error) { return "secret-of-" + user, nil }})
	ran, _ := os.ReadFile(filepath.Join(s.dir, "ran"))
	return held, strings.ReplaceAll(strings.TrimSpace(string(ran)), "\n", "; "), err
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got the error %v, want one with %q", err, phrase)
		}
	}
}

func TestAFailureNamesItsTaskAndTheNextTryGoesOnFromIt(t *testing.T) {
	const fails = `- {name: Shrug, ansible.builtin.fail: {}, ignore_errors: true}
- {name: Open the gate, ansible.builtin.fail: {msg: "{{ defaults.ad_domain_admin_password }} does not fit"}}
`
	s := newSite(t, map[string]string{"roles/server/tasks/main.yml": note, "roles/client/tasks/main.yml": fails})
	const hosts = `  - {name: ws01, address: 10.7.20.11, ansible: [{role: client, after: DC01/server}, {role: server}]}
  - {name: dc01, address: 10.7.20.10, roles: dc, ansible: {role: server}}
`
	held, ran, err := s.apply(s.plan(hosts), nil)
	wantError(t, err, `ws01: the Ansible role client: the task "client : Open the gate"`, "roles/client/tasks/main.yml:2", "******** does not fit", "ws01-1-client.log")
	log, _ := os.ReadFile(filepath.Join(s.dir, "state/ansible/ws01-1-client.log"))
	if ran != "dc01 server" || !bytes.Contains(log, []byte("PLAY RECAP")) || bytes.Contains(log, []byte("secret-of")) {
		t.Errorf("ran %q, with the log:\n%s", ran, log)
	}

	s.write("roles/client/tasks/main.yml", note)
	p := s.plan(hosts)
	if held, ran, err = s.apply(p, held); err != nil || ran != "ws01 client; ws01 server" {
		t.Errorf("once mended, ran %q: %v", ran, err)
	}
	if _, ran, err = s.apply(p, held); err != nil || ran != "" {
		t.Errorf("with nothing changed, ran %q: %v", ran, err)
	}
	if _, ran, err = s.apply(p, p.Without(held, []string{"dc01"})); err != nil || ran != "dc01 server; ws01 client; ws01 server" {
		t.Errorf("with a new dc01, ran %q: %v", ran, err)
	}
}

func TestARoleSeesItsVariablesAsAnsibleReadsThemAndThoseOfLudus(t *testing.T) {
	s := newSite(t, map[string]string{
		"roles/show/tasks/main.yml":    note,
		"roles/show/defaults/main.yml": "a: default\nb: default\n",
		"all.yml":                      "\ufeffb: all.yml\r\nc: all.yml\r\n",
		"own.yml":                      "d: own.yml\ne: own.yml\n",
	})
	_, ran, err := s.apply(s.plan(`  - {name: dc01, address: 10.7.20.10, roles: dc}
  - name: ws01
    address: 10.7.20.11
    roles: member
    ansible_groups: web
    x-switch: &switch {flag: yes}
    ansible:
      role: show
      vars_files: own.yml
      vars:
        <<: *switch
        e: own
        mode: 0644
        raw: !unsafe '{{ a }}'
        text: >-
          {{ a }} {{ b }} {{ c }} {{ d }} {{ e }} {{ flag is true }} {{ mode }} {{ raw }} {{ group_names | join(',') }}
          {{ ludus_dc_ip }} {{ hostvars.dc01.ansible_host }} {{ ludus_domain_netbios_name }} {{ ludus_dns_server }} {{ defaults.ad_domain_user }}
          10.{{ range_second_octet }}.{{ ludus[1].vlan }}.{{ ludus[1].ip_last_octet }} {{ ludus[0].domain.role }}
ansible: {vars_files: all.yml, vars: {c: all, d: all}}
`), nil)
	const want = "ws01 default all.yml all own.yml own True 420 {{ a }} debian,linux,member,web 10.7.20.10 10.7.20.10 corp 10.7.20.1 clerk1 10.7.20.11 primary-dc"
	if err != nil || ran != want {
		t.Errorf("got %q, want %q: %v", ran, want, err)
	}
}

func TestAChangeReachesOnlyTheRolesThatRestOnIt(t *testing.T) {
	s := newSite(t, map[string]string{
		"roles/base/tasks/main.yml": note, "roles/part/tasks/main.yml": note, "roles/other/tasks/main.yml": note,
		"roles/app/meta/main.yml":  "dependencies: [{role: base}]\n",
		"roles/app/tasks/main.yml": "- block:\n    - ansible.builtin.include_role: {name: part}\n",
	})
	const hosts = `  - {name: dc01, address: 10.7.20.10, roles: dc, ansible: [{role: other, vars: {size: 1}}, {role: app}]}
  - {name: ws01, address: 10.7.20.11, ansible: [{role: other}, {role: other, after: dc01/other}]}
`
	before := s.plan(hosts).Wanted()
	for _, c := range []struct{ file, old, new, want string }{
		{"roles/app/.git/HEAD", "{size: 1}", "{size: 1,  }", ""},
		{"README", "size: 1", "size: 2", "dc01:0 dc01:1 ws01:1"},
		{"roles/base/files/new", "", "", "dc01:1"},
		{"roles/part/files/new", "", "", "dc01:1"},
	} {
		s.write(c.file, "x")
		var changed []string
		for host, digests := range s.plan(strings.Replace(hosts, c.old, c.new, 1)).Wanted() {
			for i, digest := range digests {
				if digest != before[host][i] {
					changed = append(changed, fmt.Sprint(host, ":", i))
				}
			}
		}
		if slices.Sort(changed); strings.Join(changed, " ") != c.want {
			t.Errorf("%+v: changed %v", c, changed)
		}
		s.must(os.Remove(filepath.Join(s.dir, c.file)))
	}
}

func TestASlipIsFoundWithItsFileAndLine(t *testing.T) {
	s := newSite(t, map[string]string{
		"roles/motd/tasks/main.yml": note, "roles/odd/tasks/main.yml": "- name: Fine\n  ping:\n- name: Not\n  no_such_module:\n",
		"tabs.yml": "a:\n\tb: 1\n", "list.yml": "- a\n",
	})
	for roles, want := range map[string][]string{
		"{role: mtod}":                             {"range.yaml:8", `no Ansible role "mtod"`, `did you mean "motd"?`},
		"{role: ../motd}":                          {"range.yaml:8", "a role's name"},
		"{role: motd, vars_files: none.yml}":       {"range.yaml:8", "none.yml", "does not exist"},
		"{role: motd, vars_files: tabs.yml}":       {"tabs.yml:2", "tab"},
		"{role: motd, vars_files: list.yml}":       {"list.yml:1", "keys and values"},
		"{role: motd, vars: tabs.yml}":             {"range.yaml:8", "vars_files"},
		"{role: motd, vars: {my-name: 1}}":         {"range.yaml:8", `"my-name"`},
		"{role: motd, vars: {a: {{ b }}}}":         {"range.yaml:8", "put it in quotes"},
		"{role: motd, after: dc1}":                 {"range.yaml:8", `did you mean "dc01"?`},
		"{role: motd, after: gw/motd}":             {"range.yaml:8", `gw has no Ansible role "motd"`},
		"[{role: motd, after: dc01}, {role: odd}]": {"range.yaml:8", "dc01/motd waits for dc01/odd waits for dc01/motd"},
	} {
		_, err := s.load("  - {name: dc01, address: 10.7.20.10, roles: dc,\n     ansible: " + roles + "}\n")
		wantError(t, err, want...)
	}
	wantError(t, s.plan("  - {name: dc01, address: 10.7.20.10, roles: dc, ansible: {role: odd}}\n").CheckSyntax(t.Context()), "no_such_module", "roles/odd/tasks/main.yml")
}

func TestRequirementsAreInstalledOnceAndCheckInstallsNothing(t *testing.T) {
	s := newSite(t, nil)
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	s.must(w.AddFS(fstest.MapFS{"motd/meta/main.yml": {Data: []byte("dependencies: []\n"), Mode: 0o644}, "motd/tasks/main.yml": {Data: []byte(note), Mode: 0o644}}))
	s.must(w.Close())
	s.write("motd.tar", archive.String())
	s.write("requirements.yml", "roles: [{src: motd.tar, name: somebody.motd}]\n")
	const hosts = "  - {name: dc01, address: 10.7.20.10, roles: dc, ansible: {role: somebody.motd}}\nansible: {requirements: requirements.yml}\n"
	spec, err := inventory.Parse(filepath.Join(s.dir, "range.yaml"), []byte(head+hosts))
	s.must(err)
	s.must(Check(t.Context(), spec, filepath.Join(s.dir, "state")))
	if _, err := os.Stat(filepath.Join(s.dir, "state")); err == nil {
		t.Error("Check wrote to the state folder")
	}
	if _, ran, err := s.apply(s.plan(hosts), nil); err != nil || ran != "dc01 somebody.motd" {
		t.Errorf("ran %q: %v", ran, err)
	}
	s.must(os.Remove(filepath.Join(s.dir, "motd.tar")))
	s.plan(hosts)
}
