package images

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest/remote"
)

// EndProcess ends one process of a domain user's, and returns that user once
// the process is gone. It leaves any other process alone, and says why.
func (g *Guests) EndProcess(ctx context.Context, all remote.Machines, host string, pid int) (owner string, err error) {
	return g.seize(ctx, all, catalog.Process, host, strconv.Itoa(pid), system.endProcess)
}

// QuarantineFile moves one file of a domain user's to where only the host's
// administrator can read it, until the next revert, and returns that user. It
// leaves any other file alone, and says why.
func (g *Guests) QuarantineFile(ctx context.Context, all remote.Machines, host, path string) (owner string, err error) {
	return g.seize(ctx, all, catalog.File, host, path, system.quarantineFile)
}

// seize runs a script whose one line of output is "owner NAME" or "unfit REASON".
func (g *Guests) seize(ctx context.Context, all remote.Machines, kind *catalog.Target, name, part string, script func(system, string) remote.Command) (string, error) {
	host := g.spec.Host(name)
	if host == nil || all[host.Name] == nil {
		return "", fmt.Errorf("the range has no host %.80q that is up", name)
	}
	if part = kind.Spell(part, host.OS.Windows()); part == "" {
		return "", catalog.TargetError("that cannot name a " + kind.Name + " on " + host.Name)
	}
	if !inDomain(host) {
		return "", catalog.TargetError(host.Name + " is not in the domain, so all that it holds belongs to the system")
	}
	said, err := output(ctx, bounded(all)[host.Name], script(g.systemOf(host), part))
	if err != nil {
		return "", fmt.Errorf("%s: %w", host.Name, err)
	}
	switch verdict, rest, _ := strings.Cut(strings.TrimSpace(string(said)), " "); verdict {
	case "unfit":
		return "", catalog.TargetError(rest)
	case "owner":
		if owner := g.spec.Resolve(catalog.User, rest); owner != "" {
			return owner, nil
		}
	}
	return "", fmt.Errorf("%s: got the answer %.200q, want the %s's owner", host.Name, said, kind.Name)
}

// userNames lists the domain's users, each after a prefix.
func (g *Guests) userNames(prefix string) (names []string) {
	for _, user := range g.spec.Domain.Users {
		names = append(names, prefix+user.Name)
	}
	return names
}

func (l linux) seizeCommand(script string, vars variables) remote.Command {
	owners := variables{"netbios": l.spec.Domain.NetBIOS, "users": strings.Join(l.userNames(""), " ")}
	return bashText(linuxFile("owner.sh")+linuxFile(script), owners, vars)
}

func (l linux) endProcess(pid string) remote.Command {
	return l.seizeCommand("end-process.sh", variables{"pid": pid})
}

func (l linux) quarantineFile(file string) remote.Command {
	return l.seizeCommand("quarantine-file.sh", variables{"folder": path.Dir(file), "name": path.Base(file)})
}

func (w windows) endProcess(pid string) remote.Command {
	return powerShell("end-process.ps1", fields{"Id": pid, "Accounts": w.userNames(w.spec.Domain.NetBIOS + `\`)})
}

func (w windows) quarantineFile(file string) remote.Command {
	return powerShell("quarantine-file.ps1", fields{"Path": file, "Accounts": w.userNames(w.spec.Domain.NetBIOS + `\`)})
}
