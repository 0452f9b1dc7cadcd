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
	root, err := os.MkdirTemp(scratchDir(), "labctl-forest-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()

	domain := l.spec.Domain
	for _, cmd := range []remote.Command{
		{Args: []string{"tar", "--extract", "--no-same-owner", "--preserve-permissions", "--file", samba, "--directory", root}},
		{Args: append(chrootCommand(root), "python3", "-c", linuxFile("forest.py"), strings.ToUpper(domain.Name), domain.NetBIOS, host.Name, host.Addresses[0].String())},
		{Args: append(chrootCommand(root), fill.Args...), Stdin: fill.Stdin},
	} {
		if _, err := runHere(ctx, cmd); err != nil {
			return nil, err
		}
	}
	// Only real root can give SYSVOL its owners and ACLs. dc.sh does it if they are missing.
	owners := []string{"--numeric-owner", "--xattrs", "--xattrs-include=security.NTACL", "--acls"}
	if _, err := runHere(ctx, remote.Command{Args: append(chrootCommand(root), "samba-tool", "ntacl", "sysvolreset")}); err != nil {
		owners = []string{"--owner=0", "--group=0"}
	}
	return runHere(ctx, remote.Command{Args: append(append([]string{"tar", "--create", "--gzip"}, owners...), "--directory", filepath.Join(root, "var/lib/samba"), ".")})
}

// enterChroot takes a folder and a command. Without urandom, Samba's Kerberos
// would spend seconds on making random numbers of its own.
const enterChroot = `mount --bind /dev/null "$0/dev/null" && mount --bind /dev/urandom "$0/dev/urandom" && exec chroot "$0" "$@"`

// chrootCommand starts a command line that runs as root in a folder, for any user.
func chrootCommand(root string) []string {
	namespace := "--map-root-user"
	if os.Geteuid() == 0 {
		namespace = "--"
	}
	return []string{"unshare", "--mount", namespace, "sh", "-c", enterChroot, root}
}

// runHere runs a command on the controller, without the user's environment.
// What it writes is thrown away, so Samba need not wait for the disk.
func runHere(ctx context.Context, cmd remote.Command) ([]byte, error) {
	var stderr bytes.Buffer
	process := exec.CommandContext(ctx, cmd.Args[0], cmd.Args[1:]...)
	process.Env, process.Stdin, process.Stderr = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C.UTF-8", "TDB_NO_FSYNC=1"}, bytes.NewReader(cmd.Stdin), &stderr
	output, err := process.Output()
	if err != nil {
		said := bytes.TrimSpace(stderr.Bytes())
		return nil, fmt.Errorf("%s: %w: %s", cmd.Args[0], err, said[bytes.LastIndexByte(said, '\n')+1:])
	}
	return output, nil
}
