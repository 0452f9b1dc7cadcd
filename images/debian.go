package images

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"labctl.invalid/labctl.git/internal/base/progress"
)

//go:embed debian
var debianRecipe embed.FS

const debianSuite = "bookworm"

// Disk is a template's disk image in the cache.
type Disk struct {
	// Digest is the SHA-256 of the recipe, in hex.
	Digest string
	// Path names the qcow2 file, which exists once the disk is built.
	Path string
}

// DebianDisk says where the cache folder keeps the Debian 12 disk. It builds nothing.
func DebianDisk(cache string) Disk {
	sum := sha256.New()
	fmt.Fprintln(sum, debianArguments())
	entries, _ := debianRecipe.ReadDir("debian") // Embedded files are always readable.
	for _, entry := range entries {
		data := embedded(debianRecipe, "debian/"+entry.Name())
		fmt.Fprintf(sum, "%s %d\n%s", entry.Name(), len(data), data)
	}
	digest := hex.EncodeToString(sum.Sum(nil))
	return Disk{Digest: digest, Path: filepath.Join(cache, "images", "labctl-debian-12-"+digest[:12]+".qcow2")}
}

// Built reports whether the disk is in the cache.
func (d Disk) Built() bool {
	_, err := os.Stat(d.Path)
	return err == nil
}

// sambaPath names the archive of the disk's Samba that is built with it.
func (d Disk) sambaPath() string { return strings.TrimSuffix(d.Path, ".qcow2") + "-samba.tar" }

// BuildDebian builds the Debian 12 disk unless the cache folder has it.
// Concurrent calls share one build, and a failed build leaves only its log.
func BuildDebian(ctx context.Context, cache string) (Disk, error) {
	disk := DebianDisk(cache)
	if disk.Built() {
		return disk, nil
	}
	defer progress.Step(ctx, "building the Debian image")()
	if err := buildDebian(ctx, disk); err != nil {
		return Disk{}, fmt.Errorf("building the Debian image: %w", err)
	}
	return disk, nil
}

func buildDebian(ctx context.Context, disk Disk) error {
	if err := checkBuildTools(); err != nil {
		return err
	}
	dir := filepath.Dir(disk.Path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "build.lock"))
	if _, err := lock.TryLockContext(ctx, time.Second); err != nil {
		return err
	}
	defer lock.Close()
	if disk.Built() {
		return nil
	}

	work := filepath.Join(dir, "work")
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := os.CopyFS(work, debianRecipe); err != nil {
		return err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	kept := make(chan error)
	go func() {
		defer reader.Close()
		err := keepResults(tar.NewReader(reader), work, disk.sambaPath(), disk.Path)
		_, _ = io.Copy(io.Discard, reader) // or the hook would fail for want of a reader
		kept <- err
	}()
	err = runMmdebstrap(ctx, work, filepath.Join(dir, "build.log"), writer)
	writer.Close()
	return cmp.Or(err, <-kept)
}

// keepResults stores an archive's files at paths, each once it is whole and on the disk.
func keepResults(archive *tar.Reader, work string, paths ...string) error {
	for _, path := range paths {
		if _, err := archive.Next(); err != nil {
			return fmt.Errorf("reading %s from mmdebstrap: %w", filepath.Base(path), err)
		}
		file, err := os.Create(filepath.Join(work, "result"))
		if err != nil {
			return err
		}
		_, err = io.Copy(file, archive)
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
		if err := os.Rename(file.Name(), path); err != nil {
			return err
		}
	}
	return nil
}

func checkBuildTools() error {
	needs := [][2]string{{"mmdebstrap", "mmdebstrap"}, {"qemu-img", "qemu-utils"}}
	if os.Geteuid() != 0 {
		needs = append(needs, [2]string{"newuidmap", "uidmap"})
	}
	var missing []string
	for _, need := range needs {
		if _, err := exec.LookPath(need[0]); err != nil {
			missing = append(missing, need[1])
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("programs are missing; install the packages %s", strings.Join(missing, ", "))
	}
	return nil
}

// debianPackages returns the names in packages.txt, from a heading on.
func debianPackages(heading string) []string {
	list := embedded(debianRecipe, "debian/packages.txt")
	var packages []string
	for line := range strings.Lines(list[strings.Index(list, heading):]) {
		names, _, _ := strings.Cut(line, "#")
		packages = append(packages, strings.Fields(names)...)
	}
	return packages
}

// debianArguments are those of mmdebstrap's that decide what the disk holds.
// Their paths are relative to a folder with a copy of the recipe. The results
// leave through descriptor 3, as an ordinary user's hooks cannot write to the cache.
func debianArguments() []string {
	return []string{
		"--variant=apt", "--architectures=amd64", "--format=null", "--skip=cleanup",
		"--include=" + strings.Join(debianPackages(""), ","),
		// Starting with a merged /usr saves usrmerge and all of Perl, and Samba needs only gpg of gnupg.
		`--setup-hook=for dir in bin sbin lib lib64; do mkdir -p "$1/usr/$dir" && ln -s "usr/$dir" "$1/$dir"; done`,
		`--setup-hook=printf 'Package: usrmerge gnupg\nPin: version *\nPin-Priority: -1\n' >"$1/etc/apt/preferences.d/labctl"`,
		// With --dpkgopt, mmdebstrap would start Python for each essential package.
		"--extract-hook=upload debian/dpkg.cfg /etc/dpkg/dpkg.cfg.d/labctl",
		`--customize-hook=mkdir "$1/build"`,
		"--customize-hook=sync-in debian /build",
		`--customize-hook=chroot "$1" sh /build/system.sh`,
		`--customize-hook=chroot "$1" sh /build/samba.sh`,
		`--customize-hook=chroot "$1" sh /build/disk.sh`,
		`--customize-hook=qemu-img convert -f raw -O qcow2 "$1/build/disk.raw" "$1/build/disk.qcow2"`,
		`--customize-hook=tar --create --directory "$1/build" samba.tar disk.qcow2 >&3`,
	}
}

func runMmdebstrap(ctx context.Context, work, logPath string, results *os.File) error {
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()

	mode := "--mode=unshare"
	if os.Geteuid() == 0 {
		mode = "--mode=root"
	}
	proxies := aptProxies(aptOutput(ctx, "apt-config", "dump"))
	sources := ownAptSources(ctx)
	cmd := exec.CommandContext(ctx, "mmdebstrap", slices.Concat([]string{mode}, debianArguments(), []string{debianSuite, "-"})...)
	// A mirror's or a proxy's address may hold a password, so neither is an argument.
	if len(sources) > 0 {
		cmd.Args, cmd.Stdin = append(cmd.Args, "-"), strings.NewReader(strings.Join(sources, "\n")+"\n")
	}
	if proxies != "" {
		if err := os.WriteFile(filepath.Join(work, "proxy.conf"), []byte(proxies), 0o644); err != nil {
			return err
		}
		cmd.Args = slices.Insert(cmd.Args, 1, "--aptopt=proxy.conf")
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = work, log, log, []*os.File{results}
	cmd.Env = append(os.Environ(), "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin", "TMPDIR="+scratchDir())
	// mmdebstrap removes its chroot when its whole group is interrupted.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	cmd.WaitDelay = time.Minute
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("mmdebstrap: %w; the end of %s:\n%s", err, logPath, logTail(logPath))
	}
	return nil
}
