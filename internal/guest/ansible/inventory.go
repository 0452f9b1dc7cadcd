package ansible

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/inventory"
)

type group struct {
	Vars     object            `yaml:"vars,omitempty"`
	Hosts    map[string]object `yaml:"hosts,omitempty"`
	Children map[string]group  `yaml:"children,omitempty"`
}

// Inventory returns a range's inventory in YAML. It holds no secret. sshConfig is an OpenSSH
// configuration with an entry under each host's name, and user returns a host's administrator.
func Inventory(spec *inventory.Range, sshConfig string, user func(windows bool) string) ([]byte, error) {
	all := group{Hosts: map[string]object{}, Children: map[string]group{}}
	all.Vars = object{"range_id": spec.Name, "range_second_octet": spec.Networks[0].CIDR.Addr().As4()[1]}
	all.Vars["ansible_ssh_common_args"] = "-F '" + strings.ReplaceAll(sshConfig, "'", `'\''`) + "'"
	for _, host := range spec.Hosts {
		// Roles take ansible_host for the address that other guests use. SSH goes by the other.
		vars := object{
			"ansible_host": host.Addresses[0], "ansible_ssh_host": host.Name,
			"ansible_user": user(host.OS.Windows()), "range_addresses": host.Addresses,
		}
		maps.Copy(vars, ludusHostVars(spec.In(host.Domain), host.Name))
		system, _, _ := strings.Cut(string(host.OS), "-")
		groups := append([]string{system}, host.AnsibleGroups...)
		if host.OS.Windows() {
			vars["ansible_shell_type"] = "cmd"
		} else {
			groups = append(groups, "linux")
		}
		for _, role := range host.Roles {
			groups = append(groups, string(role))
		}
		all.Hosts[host.Name] = vars
		for _, name := range slices.DeleteFunc(groups, func(name string) bool { return name == "all" }) {
			if all.Children[name].Hosts == nil {
				all.Children[name] = group{Hosts: map[string]object{}}
			}
			all.Children[name].Hosts[host.Name] = nil
		}
	}
	return yaml.Marshal(map[string]group{"all": all})
}

// ludusVMs describes the hosts as a Ludus config would, for the roles that look other hosts up in it.
func ludusVMs(spec *inventory.Range) (vms []object) {
	for _, host := range spec.Hosts {
		if host.Is(catalog.Routes) {
			continue
		}
		address, roles := host.Addresses[0].As4(), []string{}
		for _, role := range host.Ansible {
			roles = append(roles, role.Role)
		}
		vm := object{"vm_name": host.Name, "hostname": host.Name, "vlan": address[2], "ip_last_octet": address[3], "roles": roles}
		if host.OS.Windows() {
			vm["windows"] = object{}
		} else {
			vm["linux"] = true
		}
		if view := spec.In(host.Domain); view.Host(host.Name).Is(catalog.InDomain) {
			vm["domain"] = object{"fqdn": view.Domain.Name, "role": domainRole(view, view.Host(host.Name))}
		}
		var vars yaml.Node
		if yaml.Unmarshal([]byte(host.AnsibleVars), &vars) == nil && len(vars.Content) > 0 {
			vm["role_vars"] = vars.Content[0]
		}
		vms = append(vms, vm)
	}
	return vms
}

func domainRole(spec *inventory.Range, host *inventory.Host) string {
	switch {
	case !host.Is(catalog.ServesDirectory):
		return "member"
	case spec.HostsThat(catalog.ServesDirectory)[0].Name == host.Name:
		return "primary-dc"
	}
	return "alt-dc"
}

func ludusHostVars(spec *inventory.Range, name string) object {
	host := spec.Host(name)
	vars := object{"ludus_dns_server": spec.NetworkOf(host.Addresses[0]).Gateway()}
	if host.Is(catalog.InDomain) {
		dc := spec.HostsThat(catalog.ServesDirectory)[0]
		first, rest, _ := strings.Cut(spec.Domain.Name, ".")
		maps.Copy(vars, object{
			"ludus_domain_fqdn": spec.Domain.Name, "ludus_domain_netbios_name": first, "ludus_domain_fqdn_tail": rest,
			"ludus_dc_vm_name": dc.Name, "ludus_dc_hostname": dc.Name, "ludus_dc_ip": dc.Addresses[0],
		})
	}
	return vars
}

// ludusDefaults returns the variable in which Ludus roles look for the domain's accounts, and the secrets in it.
func ludusDefaults(spec *inventory.Range, password func(string) (string, error)) (defaults object, secrets []string, _ error) {
	defaults = object{"timezone": "UTC"}
	if spec.Domain == nil || password == nil {
		return defaults, nil, nil
	}
	accounts := map[string]string{"ad_domain_admin": "Administrator"}
	if len(spec.Domain.Users) > 0 {
		accounts["ad_domain_user"] = spec.Domain.Users[0].Name
	}
	for key, name := range accounts {
		secret, err := password(name + "@" + spec.Domain.Name)
		if err != nil {
			return nil, nil, err
		}
		defaults[key], defaults[key+"_password"], secrets = name, secret, append(secrets, secret)
	}
	return defaults, secrets, nil
}
