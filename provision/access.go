package provision

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/guest/ansible"
	"labctl.invalid/labctl.git/provision/internal/guestssh"
)

// SSHConfig returns an OpenSSH client configuration with an entry for each
// host, under its name. The guests' keys are kept in the state folder.
func (r *Range) SSHConfig(ctx context.Context) ([]byte, error) {
	all, err := r.Machines(ctx)
	if err != nil {
		return nil, err
	}
	knownHosts := filepath.Join(r.dir, "known_hosts")
	keys, err := r.knownHosts(ctx, all)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	entry := func(name, alias, address, user, keyFile string) {
		fmt.Fprintf(&out, "Host %s\n  HostName %s\n  User %s\n  IdentityFile %s\n  IdentitiesOnly yes\n", name, address, user, sshPath(keyFile))
		fmt.Fprintf(&out, "  HostKeyAlias %s\n  UserKnownHostsFile %s\n  StrictHostKeyChecking yes\n", alias, sshPath(knownHosts))
	}
	jump, jumpName := r.site().Management.Jump, "jump-host."+r.tag()
	if jump != nil {
		address, port, _ := net.SplitHostPort(guestssh.JumpAddress(jump))
		entry(jumpName, jumpName, address, jump.User, jump.KeyFile)
		fmt.Fprintf(&out, "  Port %s\n\n", port)
		keys += jumpName + " " + strings.TrimSpace(jump.HostKey) + "\n"
	}
	for _, host := range r.spec.Hosts {
		alias := r.vmName(host.Name)
		entry(host.Name+" "+alias, alias, all[host.Name].NICs()[0].Address.Addr().String(), guestssh.User(host.OS.Windows()), r.keyFile())
		if jump != nil {
			fmt.Fprintf(&out, "  ProxyJump %s\n", jumpName)
		}
		out.WriteByte('\n')
	}
	return out.Bytes(), atomicfile.Write(knownHosts, []byte(keys), 0o600)
}

// sshPath quotes a path for ssh_config, where % starts a token.
func sshPath(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(path) + `"`
}

func (r *Range) knownHosts(ctx context.Context, all Machines) (string, error) {
	var machines []*machine
	for _, host := range r.spec.Hosts {
		machines = append(machines, all[host.Name].(*machine))
	}
	var mu sync.Mutex
	var lines strings.Builder
	err := each(machines, func(m *machine) error {
		key, err := m.HostKey(ctx, true)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintf(&lines, "%s %s\n", r.vmName(m.host.Name), guestssh.Line(key))
		return nil
	})
	return lines.String(), err
}

// AnsibleInventory returns an inventory in YAML, with a group for each role and
// system. It connects by an SSH configuration in the state folder.
func (r *Range) AnsibleInventory(ctx context.Context) ([]byte, error) {
	config, err := r.SSHConfig(ctx)
	if err != nil {
		return nil, err
	}
	configFile := filepath.Join(r.dir, "ssh_config")
	if err := atomicfile.Write(configFile, config, 0o600); err != nil {
		return nil, err
	}
	return ansible.Inventory(r.spec, configFile, guestssh.User)
}

// Dial opens a TCP connection from inside a host. It works beside a writer.
func (r *Range) Dial(ctx context.Context, host, address string) (net.Conn, error) {
	v, err := r.locate(ctx, host)
	if err != nil {
		return nil, err
	}
	m, err := r.machine(v)
	if err != nil {
		return nil, err
	}
	return m.Dial(ctx, address)
}
