package images

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// domainSteps make a Linux host a controller or a member, if it is to be one.
func (l linux) domainSteps(host *inventory.Host) []step {
	if !inDomain(host) {
		return nil
	}
	domain, first := l.spec.Domain, l.firstDC()
	shares, folders := shareSections(domain, host)
	vars := variables{
		"smb": l.sambaConfig(host) + shares, "krb5": l.kerberosConfig(), "shares": folders,
		"realm": strings.ToUpper(domain.Name), "netbios": domain.NetBIOS,
		"address": host.Addresses[0].String(), "first_dc": first.Name + "." + domain.Name,
	}
	vars["forest"] = vars["realm"] + " " + vars["netbios"] + " " + vars["address"]
	credentials := func() (variables, error) {
		password, err := l.Password(domainAdministrator)
		return variables{"PASSWD": password}, err
	}
	switch {
	case host.Name == first.Name:
		vars["first_dc"] = ""
		return l.forestSteps(vars)
	case host.Is(catalog.ServesDirectory):
		return []step{scriptStep(stageReplica, "joining the domain as a controller", "dc.sh", vars, credentials)}
	}
	return []step{
		scriptStep(stageBase, "preparing for domain logons", "logons.sh", nil, nil),
		scriptStep(stageMember, "joining the domain", "member.sh", vars, credentials),
	}
}

// Machine passwords are frozen, or a guest's and its controller's snapshots could disagree.
const sambaCommon = `[global]
realm = %s
workgroup = %s
netbios name = %s
interfaces = lo %s
bind interfaces only = yes
machine password timeout = 0
disable netbios = yes
load printers = no
disable spoolss = yes
printcap name = /dev/null
`

// A reset must stop the old password at once, which by default works for another hour.
const sambaController = `server role = active directory domain controller
server services = s3fs rpc ldap cldap kdc winbindd dns%s
prefork children = 1
tls dh params file = tls/dh.pem
old password allowed period = 0
max log size = 0
log level = 0 auth_json_audit:3@%[2]s dsdb_json_audit:5@%[2]s dsdb_password_json_audit:5@%[2]s dsdb_group_json_audit:5@%[2]s

[sysvol]
path = /var/lib/samba/sysvol
read only = no

[netlogon]
path = /var/lib/samba/sysvol/%[3]s/scripts
read only = no
`

// The rid backend gives a user the same uid on every member.
// Every logon needs rpcd_lsad, which takes an emulated guest seconds to start, so it never retires.
const sambaMember = `security = ads
idmap config * : backend = tdb
idmap config * : range = 3000-7999
idmap config %[1]s : backend = rid
idmap config %[1]s : range = 100000-999999
winbind use default domain = yes
winbind offline logon = no
winbind reconnect delay = 2
rpcd_lsad:idle_seconds = 1000000000
template homedir = /home/%%U
template shell = /bin/bash
`

func (l linux) sambaConfig(host *inventory.Host) string {
	domain := l.spec.Domain
	common := fmt.Sprintf(sambaCommon, strings.ToUpper(domain.Name), domain.NetBIOS, strings.ToUpper(host.Name), joinAddresses(host.Addresses, " "))
	if !host.Is(catalog.ServesDirectory) {
		return common + fmt.Sprintf(sambaMember, domain.NetBIOS)
	}
	// These services start Python every few minutes, and a lone controller has no use for them.
	replication := ""
	if len(l.spec.HostsThat(catalog.ServesDirectory)) > 1 {
		replication = " drepl kcc dnsupdate"
	}
	return common + fmt.Sprintf(sambaController, replication, guest.SambaLog, domain.Name)
}

// shareSections returns a host's shares for smb.conf, and their folders one a line.
func shareSections(domain *inventory.Domain, host *inventory.Host) (sections, folders string) {
	for _, share := range domain.Shares {
		if share.Host != host.Name {
			continue
		}
		folder := "/srv/shares/" + share.Name
		folders += folder + "\n"
		sections += fmt.Sprintf("\n[%s]\npath = %s\nread only = no\nforce create mode = 0666\nforce directory mode = 0777\n", share.Name, folder)
		if len(share.Groups) > 0 {
			prefix := `"+` + domain.NetBIOS + `\`
			sections += "valid users = " + prefix + strings.Join(share.Groups, `" `+prefix) + "\"\n"
		}
	}
	return sections, folders
}

func (l linux) kerberosConfig() string {
	return "[libdefaults]\ndefault_realm = " + strings.ToUpper(l.spec.Domain.Name) + "\ndns_lookup_realm = false\ndns_lookup_kdc = true\nrdns = false"
}

// fillCommand makes a controller's directory match the range file.
func (l linux) fillCommand() (remote.Command, error) {
	passwords, err := l.passwords()
	if err != nil {
		return remote.Command{}, err
	}
	input, err := json.Marshal(map[string]any{"domain": l.spec.Domain, "passwords": passwords})
	return remote.Command{Args: []string{"python3", "-c", linuxFile("directory.py")}, Stdin: input}, err
}

func (linux) forget(ctx context.Context, m remote.Machine, host string) error {
	return run(ctx, m, bash("forget.sh", variables{"host": host}))
}

func (l linux) setPassword(ctx context.Context, m remote.Machine, user, password string) error {
	return run(ctx, m, bash("set-password.sh", variables{
		"partition": l.partition(), "user": user, "password": utf16Base64(`"` + password + `"`),
	}))
}

// partition names the domain's part of a controller's database.
func (l linux) partition() string {
	return "DC=" + strings.ReplaceAll(strings.ToUpper(l.spec.Domain.Name), ".", ",DC=")
}

func (l linux) disableUser(ctx context.Context, m remote.Machine, user string) error {
	return run(ctx, m, bash("disable-user.sh", variables{"partition": l.partition(), "user": user}))
}

func (l linux) endLogons(ctx context.Context, m remote.Machine, user string) error {
	return run(ctx, m, bash("end-logons.sh", variables{"netbios": l.spec.Domain.NetBIOS, "user": user}))
}
