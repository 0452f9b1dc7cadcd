package images

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guest/plantfile"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

//go:embed linux
var linuxFiles embed.FS

// linuxStateDir holds the marker and the user's scripts.
const linuxStateDir = "/var/lib/labctl"

// linux is the system of Debian and Ubuntu guests.
type linux struct{ *Guests }

func linuxFile(name string) string { return embedded(linuxFiles, "linux/"+name) }

// variables are a script's input.
type variables map[string]string

// bash returns the command that runs one of the role scripts. Script and
// variables travel on standard input, so the variables may hold secrets.
func bash(script string, sets ...variables) remote.Command {
	return bashText(linuxFile(script), sets...)
}

func bashText(script string, sets ...variables) remote.Command {
	var text bytes.Buffer
	for _, set := range sets {
		for _, name := range slices.Sorted(maps.Keys(set)) {
			fmt.Fprintf(&text, "%s='%s'\n", name, strings.ReplaceAll(set[name], "'", `'\''`))
		}
	}
	// The braces make bash read all of the script before a command could.
	fmt.Fprintf(&text, "{\n%s\n%s\n} </dev/null\n", linuxFile("lib.sh"), script)
	return remote.Command{Args: []string{"bash", "-s"}, Stdin: text.Bytes()}
}

// scriptStep runs a role script. secrets, if not nil, returns further variables
// when the step runs.
func scriptStep(at stage, name, script string, vars variables, secrets func() (variables, error)) step {
	return step{at, name, bash(script, vars).Stdin, func(ctx context.Context, m remote.Machine) (err error) {
		var hidden variables
		if secrets != nil {
			if hidden, err = secrets(); err != nil {
				return err
			}
		}
		return run(ctx, m, bash(script, vars, hidden))
	}}
}

func (l linux) steps(host *inventory.Host) ([]step, error) {
	domain, member := l.in(host)
	steps := []step{linux{domain}.baseStep(member)}
	if host.Is(catalog.Routes) {
		steps = append(steps, scriptStep(stageBase, "setting up the router", "router.sh",
			variables{"firewall": firewall(l.spec), "dns": dnsConfig(l.spec), "dns_log": guest.DNSLog}, nil))
	}
	steps = append(steps, linux{domain}.domainSteps(member)...)
	for _, role := range catalog.RolesNamed(host.Roles) {
		if role.LinuxScript != "" {
			steps = append(steps, scriptStep(stageMember, "setting up the role "+role.Name, role.LinuxScript, variables{"name": host.Name}, nil))
		}
	}
	if host.Is(catalog.Collects) {
		steps = append(steps, l.siemStep())
	}
	if host.Agent == inventory.AgentNone {
		return steps, nil
	}
	config, err := l.programConfig(host)
	return append(steps, l.programSteps(host, config)...), err
}

func (l linux) baseStep(host *inventory.Host) step {
	names, resolver := host.Name, "nameserver "+l.spec.NetworkOf(host.Addresses[0]).Gateway().String()
	if host.Is(catalog.Routes) {
		resolver = "nameserver 127.0.0.1"
	}
	if l.spec.Domain != nil {
		names = host.Name + "." + l.spec.Domain.Name + " " + host.Name
		resolver += "\nsearch " + l.spec.Domain.Name
	}
	return scriptStep(stageBase, "naming the host", "base.sh", variables{
		"name":     host.Name,
		"hosts":    fmt.Sprintf("127.0.0.1 localhost\n%s %s", host.Addresses[0], names),
		"resolver": resolver + "\noptions timeout:2",
		"services": strings.Join(roleServices(host), " "),
	}, nil)
}

// programSteps install labctl-guest. The copy comes early, while the forest keeps the others waiting.
func (l linux) programSteps(host *inventory.Host, config guest.Config) []step {
	service := scriptStep(stageAgent, "starting "+programName, "service.sh",
		variables{"program": guest.ProgramPath, "config_path": guest.ConfigPath},
		func() (variables, error) {
			token, err := l.telemetry.Token(host.Name)
			if err != nil {
				return nil, err
			}
			config := config
			config.Token = token
			text, err := json.Marshal(config)
			return variables{"config": string(text)}, err
		})
	service.input = []any{service.input, config}
	return []step{{stageBase, "copying " + programName, programDigest(), l.copyProgram}, service}
}

func (l linux) programConfig(host *inventory.Host) (config guest.Config, err error) {
	config = guest.Config{
		Intake: l.spec.SIEM.Intake.String(),
		Hosts:  map[string]string{},
		Audit:  l.spec.SIEM.Agent == inventory.AgentSensor,
		Samba:  catalog.HasTrait(host.Roles, catalog.ServesDirectory),
	}
	if host.Is(catalog.RunsProcess) {
		if config.PLC, err = plantfile.Load(host.Plant); err != nil {
			return config, err
		}
	}
	for _, other := range l.spec.Hosts {
		for _, address := range other.Addresses {
			config.Hosts[address.String()] = other.Name
		}
	}
	if host.Is(catalog.Routes) {
		config.Sink = net.JoinHostPort(sinkAddress(l.spec).String(), "80")
	}
	// The nth HMI shows the nth PLC, or else the last.
	plcs := l.spec.HostsThat(catalog.RunsProcess)
	for i, hmi := range l.spec.HostsThat(catalog.ShowsProcess) {
		if hmi.Name == host.Name && len(plcs) > 0 {
			plc := plcs[min(i, len(plcs)-1)]
			config.HMI = plc.Addresses[0].String()
			config.Shown, err = plantfile.Load(plc.Plant)
		}
	}
	return config, err
}

func (l linux) copyProgram(ctx context.Context, m remote.Machine) error {
	program, err := l.loadedProgram(ctx)
	if err != nil {
		return err
	}
	present, err := m.Run(ctx, remote.Command{Args: []string{"sha256sum", guest.ProgramPath}})
	if err != nil || bytes.HasPrefix(present.Stdout, fmt.Appendf(nil, "%x", sha256.Sum256(program))) {
		return err
	}
	return m.Put(ctx, guest.ProgramPath, 0o755, bytes.NewReader(program))
}

func (l linux) loadedProgram(ctx context.Context) (program []byte, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.program == nil {
		if program, err = loadProgram(ctx, l.cacheDir); err != nil {
			return nil, err
		}
		l.program = program
	}
	return l.program, nil
}

// runScript gives a script without a #! line to bash.
func (linux) runScript(ctx context.Context, m remote.Machine, name string, script []byte) error {
	path := linuxStateDir + "/scripts/" + name
	if err := m.Put(ctx, path, 0o700, bytes.NewReader(script)); err != nil {
		return err
	}
	args := []string{"bash", path}
	if bytes.HasPrefix(script, []byte("#!")) {
		args = args[1:]
	}
	return run(ctx, m, remote.Command{Args: args})
}

// roleServices returns the systemd units that a host's roles run.
func roleServices(host *inventory.Host) []string {
	var services []string
	for _, role := range catalog.RolesNamed(host.Roles) {
		services = append(services, role.Services...)
	}
	return services
}
