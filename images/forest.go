package images

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// The files of a Samba controller's that dc.sh knows too.
const (
	forestStamp   = linuxStateDir + "/forest"
	forestArchive = linuxStateDir + "/forest.tar.gz"
)

// forestSteps create the forest on the first controller, and fill its directory.
//
// That takes an emulated guest minutes, and this machine seconds. So a guest of
// labctl's image gets a new forest ready-made if the image's Samba is in the
// cache. Nothing of a forest is cached: each has its own identifiers and keys.
func (l linux) forestSteps(vars variables) []step {
	filled := false
	create := func(ctx context.Context, m remote.Machine) (err error) {
		if filled, err = l.sendForest(ctx, m, vars); err != nil {
			return err
		}
		archive := ""
		if filled {
			archive = forestArchive
		}
		return run(ctx, m, bash("dc.sh", vars, variables{"archive": archive}))
	}
	fill := func(ctx context.Context, m remote.Machine) error {
		if filled {
			return nil
		}
		cmd, err := l.fillCommand()
		if err != nil {
			return err
		}
		return run(ctx, m, cmd)
	}
	return []step{
		{stageBase, "provisioning the domain", []any{bash("dc.sh", vars).Stdin, linuxFile("forest.py")}, create},
		{stageBase, "filling the directory", []any{l.spec.Domain, linuxFile("directory.py")}, fill},
	}
}

// sendForest reports whether it has put a new forest into the guest.
func (l linux) sendForest(ctx context.Context, m remote.Machine, vars variables) (bool, error) {
	disk := DebianDisk(l.cacheDir)
	if _, err := os.Stat(disk.sambaPath()); err != nil || !strings.HasSuffix(m.Host().Template, disk.Digest[:12]) {
		return false, nil
	}
	stamp, err := m.Run(ctx, remote.Command{Args: []string{"cat", forestStamp}})
	if err != nil || string(stamp.Stdout) == vars["forest"]+"\n" {
		return false, err
	}
	archive, err := l.makeForest(ctx, disk.sambaPath(), m.Host())
	if err != nil {
		if ctx.Err() == nil {
			progress.Printf(ctx, "leaving the domain to the guest, which is slower: %v", err)
		}
		return false, ctx.Err()
	}
	return true, m.Put(ctx, forestArchive, 0o600, bytes.NewReader(archive))
}

// makeForest runs the image's Samba on this machine, and returns its /var/lib/samba as a compressed archive.
func (l linux) makeForest(ctx context.Context, samba string, host *inventory.Host) (archive []byte, err error) {
	fill, err := l.fillCommand()
	if err != nil {
		return nil, err
	}
	// The range's own folder is private, and the next attempt clears what a killed one left.
	root := filepath.Join(l.stateDir, "forest")
	if err := errors.Join(os.RemoveAll(root), os.Mkdir(root, 0o700)); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()

	domain := l.spec.Domain
	for _, cmd := range []remote.Command{
		{Args: []string{"tar", "--extract", "--no-same-owner", "--file", samba, "--directory", root}},
		{Args: append(chrootCommand(root), "python3", "-c", linuxFile("forest.py"), strings.ToUpper(domain.Name), domain.NetBIOS, host.Name, host.Addresses[0].String())},
		{Args: append(chrootCommand(root), fill.Args...), Stdin: fill.Stdin},
		{Args: []string{"tar", "--create", "--gzip", "--owner=0", "--group=0", "--directory", filepath.Join(root, "var/lib/samba"), "."}},
	} {
		if archive, err = runHere(ctx, cmd); err != nil {
			return nil, err
		}
	}
	return archive, nil
}

// chrootCommand starts a command line that runs as root in a folder, for any user.
func chrootCommand(root string) []string {
	if os.Geteuid() == 0 {
		return []string{"unshare", "--root", root}
	}
	return []string{"unshare", "--root", root, "--map-root-user"}
}

// runHere runs a command on the controller, without the user's environment.
func runHere(ctx context.Context, cmd remote.Command) ([]byte, error) {
	var stderr bytes.Buffer
	process := exec.CommandContext(ctx, cmd.Args[0], cmd.Args[1:]...)
	process.Env, process.Stdin, process.Stderr = []string{"PATH=/usr/bin:/bin", "LC_ALL=C.UTF-8"}, bytes.NewReader(cmd.Stdin), &stderr
	output, err := process.Output()
	if err != nil {
		said := bytes.TrimSpace(stderr.Bytes())
		return nil, fmt.Errorf("%s: %w: %s", cmd.Args[0], err, said[bytes.LastIndexByte(said, '\n')+1:])
	}
	return output, nil
}
