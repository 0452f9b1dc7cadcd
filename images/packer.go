package images

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/inventory"
)

// packerStopTimeout is how long an interrupted Packer gets to end.
const packerStopTimeout = 5 * time.Minute

// ownVariables are not for packer_vars: secrets stay out of range files, and
// labctl finds a template by what it chose for the others.
var ownVariables = []string{"token", "build_password", "system", "name", "node", "vmid"}

// PackerBuild is one template for Packer to make.
type PackerBuild struct {
	Image inventory.Image
	Site  inventory.Proxmox
	// CacheDir gets the build's log.
	CacheDir string

	// The template's name and place.
	Name, Node, Pool string
	VMID             int
	// DiskFormat is qcow2 or raw.
	DiskFormat string
}

// recipeVariables returns the variables that decide what is in a template.
func recipeVariables(image inventory.Image) map[string]string {
	vars := map[string]string{"system": string(image.OS), "iso": image.ISO}
	if image.OS.Windows() {
		vars["virtio_iso"] = image.VirtIO
	} else {
		vars["packages"] = strings.Join(debianPackages("# Domain"), " ") // Those before it only boot Debian.
	}
	maps.Copy(vars, image.PackerVars)
	return vars
}

// PackerDigest returns the SHA-256, in hex, of a template's recipe, its settings
// and the installers in its media folder. It fails if one of those is missing.
func PackerDigest(image inventory.Image) (string, error) {
	files, err := readRecipe(image)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	json.NewEncoder(sum).Encode([]any{files, recipeVariables(image)})
	media, err := findMedia(image)
	if err != nil {
		return "", err
	}
	for _, name := range slices.Sorted(maps.Keys(media)) {
		if err := copyFile(sum, media[name]); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// BuildWithPacker has Packer's Proxmox builder make a template. A build that
// fails or is interrupted leaves its VM, named "building-" and the template's
// name, and the error says how to look into it.
func BuildWithPacker(ctx context.Context, build PackerBuild) error {
	if err := checkPackerTools(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "labctl-packer-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := build.stage(dir); err != nil {
		return err
	}
	password := derivePassword(rand.Text(), "build")
	secrets, err := build.environment(ctx, dir, password)
	if err != nil {
		return err
	}
	logPath := build.cacheFile(".log")
	if err := os.MkdirAll(filepath.Dir(logPath), 0o700); err != nil {
		return err
	}
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	progress.Printf(ctx, "Packer's output goes to %s", logPath)
	if err := runPacker(ctx, dir, log, nil, "init", "."); err != nil {
		return err
	}
	passwordPath := build.cacheFile(".password")
	if err := os.WriteFile(passwordPath, []byte(password+"\n"), 0o600); err != nil {
		return err
	}
	// By default Packer removes the VM of a failed build, and the installers' logs with it.
	err = runPacker(ctx, dir, log, secrets, "build", "-color=false", "-on-error=abort", ".")
	if err == nil || ctx.Err() != nil {
		return errors.Join(err, os.Remove(passwordPath))
	}
	account, logs := "packer", "/var/log/installer"
	if build.Image.OS.Windows() {
		account, logs = "Administrator", `C:\Windows\Panther and C:\Windows\Temp\labctl-*.log`
	}
	return fmt.Errorf("%w\nIf Packer made VM %d, its logs are in %s. Log on as %s with the password in %s", err, build.VMID, logs, account, passwordPath)
}

func (b PackerBuild) cacheFile(extension string) string {
	return filepath.Join(b.CacheDir, "images", b.Name+extension)
}

func checkPackerTools() error {
	onPath := func(program string) bool {
		_, err := exec.LookPath(program)
		return err == nil
	}
	if !onPath("packer") {
		return errors.New("packer is not on the PATH: install it from HashiCorp or conda-forge")
	}
	if !slices.ContainsFunc([]string{"xorriso", "mkisofs", "hdiutil", "oscdimg"}, onPath) {
		return errors.New("xorriso is not on the PATH: Packer needs it to make the installer's CD")
	}
	return nil
}

// stage writes the recipe, the media and the variables that are no secrets into dir.
func (b PackerBuild) stage(dir string) error {
	isoStorage, _, _ := strings.Cut(b.Image.ISO, ":")
	vars := map[string]string{
		"proxmox_url": b.Site.URL + "/api2/json", "token_id": b.Site.TokenID,
		"storage": b.Site.Storage, "disk_format": b.DiskFormat, "iso_storage": isoStorage, "bridge": b.Image.Bridge, "pool": b.Pool,
	}
	maps.Copy(vars, recipeVariables(b.Image))
	vars["name"], vars["node"], vars["vmid"] = b.Name, b.Node, strconv.Itoa(b.VMID)
	files, err := readRecipe(b.Image)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(b.Image.PackerVars)) {
		if slices.Contains(ownVariables, name) {
			return fmt.Errorf("packer_vars: labctl sets %q itself; remove it", name)
		}
		if !files.declares(name) {
			return fmt.Errorf("packer_vars: the recipe for %s has no variable %q", b.Image.OS, name)
		}
	}
	files["labctl.auto.pkrvars.json"], _ = json.Marshal(vars) // A map of strings cannot fail.
	if err := files.write(dir); err != nil {
		return err
	}
	return stageMedia(b.Image, filepath.Join(dir, "cd"))
}

// environment returns the build's secrets and what Packer is to trust.
func (b PackerBuild) environment(ctx context.Context, dir, password string) ([]string, error) {
	token, err := b.Site.Token.Read()
	if err != nil {
		return nil, err
	}
	env := []string{"PKR_VAR_token=" + token, "PKR_VAR_build_password=" + password}
	trusted, err := authorities(ctx, b.Site)
	if err != nil {
		return nil, fmt.Errorf("getting the certificate of %s for Packer: %w", b.Site.URL, err)
	}
	if trusted == nil {
		return env, nil
	}
	path := filepath.Join(dir, "trusted.pem")
	return append(env, "SSL_CERT_FILE="+path), os.WriteFile(path, trusted, 0o600)
}

func runPacker(ctx context.Context, dir string, log *os.File, env []string, args ...string) error {
	cmd := exec.CommandContext(ctx, "packer", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	// A failed build also leaves its temporary files, such as the CD of answers, so they go into dir.
	cmd.Env = slices.Concat(os.Environ(), []string{"CHECKPOINT_DISABLE=1", "PACKER_NO_COLOR=1", "TMPDIR=" + dir}, env)
	// In a group of its own, Packer gets one signal for a Ctrl-C. A second would kill it in mid-request.
	// It has to be SIGTERM: Packer's first process passes that on to the one that builds, and drops SIGINT.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, packerStopTimeout
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("packer %s: %w; %s ends:\n%s", args[0], cmp.Or(ctx.Err(), err), log.Name(), packerLogTail(log.Name()))
	}
	return nil
}

// packerLogTail returns enough of a log to hold a script's error, which Packer follows with many lines of its own.
func packerLogTail(path string) string {
	output, _ := os.ReadFile(path) // The error names the file in any case.
	lines := slices.DeleteFunc(strings.Split(string(output), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.Contains(line, "aborted: skipping cleanup")
	})
	return strings.Join(lines[max(0, len(lines)-25):], "\n")
}
