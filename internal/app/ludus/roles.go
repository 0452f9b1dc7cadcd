package ludus

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/inventory"
)

// readRoles carries the Ansible roles and their variables over, and returns those that roles/ lacks.
func (im *importer) readRoles(global value, online bool) (required []string) {
	used := false
	for _, v := range im.all() {
		v.Vars = im.variables(v.take("role_vars"))
		for _, entry := range v.take("roles").list() {
			role := im.readRole(entry)
			v.Ansible, used = append(v.Ansible, role), true
			if im.HasRole(role.Role) || slices.Contains(required, role.Role) {
				continue
			}
			if required = append(required, role.Role); !strings.Contains(role.Role, ".") {
				entry.note("Galaxy has no role %s: give it a src in %s, or put it in roles/ and take it out of that file", role.Role, im.Requirements)
			}
		}
	}
	if used && online {
		im.out.SetupInternet = inventory.AllSites
	}
	im.out.Ansible.Vars = im.variables(global)
	if required != nil {
		im.out.Ansible.Requirements = im.Requirements
	}
	return required
}

func (im *importer) readRole(entry value) role {
	if entry.node == nil || entry.node.Kind != yaml.MappingNode {
		return role{Role: entry.required().text()}
	}
	s := entry.section()
	r := role{Role: s.take("name").required().text()}
	for _, dependency := range s.take("depends_on").list() {
		d := dependency.section()
		name, earlier := d.take("vm_name").required(), d.take("role").required().text()
		if i := slices.IndexFunc(im.all(), func(v *vm) bool { return sameID(v.vmName) == sameID(name.text()) }); i >= 0 {
			r.After = append(r.After, im.all()[i].Name+"/"+earlier)
		} else if name.node != nil {
			name.problem("no VM has this vm_name")
		}
	}
	return r
}

// sameID spells the range's ID in one way.
func sameID(text string) string { return rangeID.ReplaceAllString(text, "{{ range_id }}") }

// variables returns a mapping in which the VMs go by their new names.
func (im *importer) variables(v value) *yaml.Node {
	if v.node == nil {
		return nil
	}
	var text inventory.AnsibleVars
	var document yaml.Node
	if err := cmp.Or(v.node.Decode(&text), yaml.Unmarshal([]byte(text), &document)); err != nil {
		v.problem("%v", err)
		return nil
	}
	var names [][2]string
	for _, m := range im.all() {
		for _, old := range []string{m.vmName, m.hostname} {
			if rangeID.MatchString(old) {
				names = append(names, [2]string{sameID(old), m.Name})
			}
		}
	}
	slices.SortStableFunc(names, func(a, b [2]string) int { return len(b[0]) - len(a[0]) })
	var pairs []string
	for _, name := range names {
		pairs = append(pairs, name[:]...)
	}
	rename(document.Content[0], strings.NewReplacer(pairs...))
	return document.Content[0]
}

func rename(node *yaml.Node, names *strings.Replacer) {
	node.Value = names.Replace(sameID(node.Value))
	for _, inner := range node.Content {
		rename(inner, names)
	}
}
