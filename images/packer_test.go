package images

import (
	"context"
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

func packerBuild(t *testing.T, system inventory.OS) PackerBuild {
	media := t.TempDir()
	for _, name := range []string{"OpenSSH-Win64-v9.8.3.0.msi", "CloudbaseInitSetup_Stable_x64.msi", "sysmon64.EXE"} {
		mustWrite(t, filepath.Join(media, name), name)
	}
	return PackerBuild{
		Image: inventory.Image{OS: system, ISO: "isos:iso/a.iso", VirtIO: "isos:iso/virtio.iso", Media: media, Bridge: "vmbr0"},
		Site:  nodetest.Start(t, nodetest.Options{}).Proxmox(), CacheDir: t.TempDir(),
		Name: "labctl-test", Node: "pve1", VMID: 9999, DiskFormat: "raw",
	}
}

// stagedPacker returns a function that runs the real Packer on a system's staged build.
func stagedPacker(t *testing.T, system inventory.OS) func(input string, args ...string) string {
	program, dir, build := testenv.Tool(t, "packer"), t.TempDir(), packerBuild(t, system)
	must(t, build.stage(dir))
	env, err := build.environment(t.Context(), dir, "Z-9xsecret")
	must(t, err)
	return func(input string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, append(args, ".")...)
		cmd.Dir, cmd.Stdin, cmd.Env = dir, strings.NewReader(input), slices.Concat(os.Environ(), env, []string{"CHECKPOINT_DISABLE=1"})
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("packer %v for %s: %v\n%s", args, system, err, output)
		}
		return string(output)
	}
}

func TestPackerAcceptsEveryTemplate(t *testing.T) {
	for _, system := range []inventory.OS{inventory.Ubuntu2404, inventory.Windows2022} {
		packer := stagedPacker(t, system)
		packer("", "validate", "-syntax-only")
		packer("", "fmt", "-check", "-diff")
		if report := packer("", "inspect"); strings.Contains(report, "<unknown>") || strings.Contains(report, "Warning") {
			t.Errorf("%s has a variable without a value, or a value without a variable:\n%s", system, report)
		}
	}
}

func TestWindowsAnswersNameTheSystemsDriversAndEdition(t *testing.T) {
	for system, want := range map[inventory.OS][2]string{
		inventory.Windows2019: {`E:\vioscsi\2k19\amd64`, "2"},
		inventory.Windows10:   {`F:\NetKVM\w10\amd64`, "1"},
		inventory.Windows2022: {`E:\vioscsi\2k22\amd64`, "2"},
		inventory.Windows11:   {`F:\NetKVM\w11\amd64`, "1"},
	} {
		text := stagedPacker(t, system)("local.answers", "console")
		var answers struct {
			Drivers []string `xml:"settings>component>DriverPaths>PathAndCredentials>Path"`
			Edition string   `xml:"settings>component>ImageInstall>OSImage>InstallFrom>MetaData>Value"`
		}
		err := xml.Unmarshal([]byte(strings.ReplaceAll(text, "<sensitive>", "")), &answers)
		if err != nil || !slices.Contains(answers.Drivers, want[0]) || answers.Edition != want[1] {
			t.Errorf("%s: got %+v, %v from:\n%s", system, answers, err, text)
		}
	}
}

func TestUbuntusAnswersAreYAML(t *testing.T) {
	text := stagedPacker(t, inventory.Ubuntu2404)(`templatefile("user-data.pkrtpl", {password_hash = bcrypt(var.build_password)})`, "console")
	var answers struct {
		Autoinstall struct{ Identity struct{ Password string } }
	}
	if err := yaml.Unmarshal([]byte(text), &answers); err != nil || !strings.HasPrefix(answers.Autoinstall.Identity.Password, "$2a$") {
		t.Errorf("got %+v, %v from:\n%s", answers, err, text)
	}
	if packages := debianPackages("# Domain"); !slices.Contains(packages, "samba") || slices.Contains(packages, "linux-image-cloud-amd64") {
		t.Errorf("Ubuntu would install %v", packages)
	}
}

func TestThePackerDigestFollowsTheMedia(t *testing.T) {
	image := packerBuild(t, inventory.Windows11).Image
	first, err := PackerDigest(image)
	must(t, err)
	image.Bridge = "vmbr9"
	if again, _ := PackerDigest(image); again != first {
		t.Error("the build's bridge changed the digest")
	}
	mustWrite(t, filepath.Join(image.Media, "sysmonconfig.xml"), "<Sysmon/>")
	if changed, _ := PackerDigest(image); changed == first {
		t.Error("a Sysmon configuration did not change the digest")
	}
	mustWrite(t, filepath.Join(image.Media, "OpenSSH-Win64-v10.msi"), "")
	must(t, os.Remove(filepath.Join(image.Media, "sysmon64.EXE")))
	_, err = PackerDigest(image)
	wantError(t, err, "has OpenSSH-Win64-v10.msi and OpenSSH-Win64-v9.8.3.0.msi: keep one")
	wantError(t, err, "has no Sysmon64.exe")
}

// recordingPacker puts a shell script in Packer's place.
func recordingPacker(t *testing.T, script string) {
	bin := t.TempDir()
	for _, name := range []string{"packer", "xorriso"} {
		must(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script), 0o700))
	}
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func (b PackerBuild) log() string {
	log, _ := os.ReadFile(b.cacheFile(".log"))
	return string(log)
}

func TestPackerGetsItsSecretsByTheEnvironmentAlone(t *testing.T) {
	recordingPacker(t, `echo "args: $*"; [ "$1" = init ] && exit
		grep -rq -e "$PKR_VAR_token" -e "$PKR_VAR_build_password" . || echo "no secret in a file"
		echo "token: $PKR_VAR_token"; head -1 "$SSL_CERT_FILE"; cat cd/openssh.msi *.json`)
	build := packerBuild(t, inventory.Windows2022)
	build.Image.PackerVars = map[string]string{"disk_size": "80G"}
	must(t, BuildWithPacker(t.Context(), build))
	for _, want := range []string{
		"args: init .\nargs: build -color=false -on-error=abort .\nno secret in a file\ntoken: " + nodetest.Secret + "\n-----BEGIN CERTIFICATE-----\nOpenSSH-Win64",
		`"disk_size":"80G"`, `"iso_storage":"isos"`, `"proxmox_url":"` + build.Site.URL + `/api2/json"`,
	} {
		if !strings.Contains(build.log(), want) {
			t.Errorf("%q is not in:\n%s", want, build.log())
		}
	}
}

func TestAPackerBuildSaysWhyItFailed(t *testing.T) {
	recordingPacker(t, `echo no such ISO; seq -f 'aborted: skipping cleanup of step %g' 30; exit 1`)
	build := packerBuild(t, inventory.Ubuntu2404)
	wantError(t, BuildWithPacker(t.Context(), build), "no such ISO")
	build.Site.TLS.Fingerprint = strings.Repeat("00", 32)
	wantError(t, BuildWithPacker(t.Context(), build), "not the pinned")
	build.Image.PackerVars = map[string]string{"product_key": "x"}
	wantError(t, BuildWithPacker(t.Context(), build), `ubuntu-24.04 has no variable "product_key"`)
	build.Image.PackerVars = map[string]string{"build_password": "x"}
	wantError(t, BuildWithPacker(t.Context(), build), `labctl sets "build_password" itself`)
	t.Setenv("PATH", t.TempDir())
	wantError(t, BuildWithPacker(t.Context(), build), "packer is not on the PATH")
}

func TestAFailedBuildSaysHowToLookIntoItsVM(t *testing.T) {
	recordingPacker(t, `[ "$1" = init ] && exit; echo "password: $PKR_VAR_build_password"; mktemp; exit $STATUS`)
	build := packerBuild(t, inventory.Windows11)
	t.Setenv("STATUS", "1")
	wantError(t, BuildWithPacker(t.Context(), build),
		`VM 9999, its logs are in C:\Windows\Panther and C:\Windows\Temp\labctl-*.log. Log on as Administrator with the password in `+build.cacheFile(".password"))
	password, err := os.ReadFile(build.cacheFile(".password"))
	must(t, err)
	temporary, found := strings.CutPrefix(build.log(), "password: "+string(password))
	if _, err := os.Stat(strings.TrimSpace(temporary)); !found || err == nil {
		t.Errorf("the password %q is not the build's, or its temporary file is left:\n%s", password, build.log())
	}
	t.Setenv("STATUS", "0")
	must(t, BuildWithPacker(t.Context(), build))
	if _, err := os.Stat(build.cacheFile(".password")); err == nil {
		t.Error("a build that worked left its password")
	}
}

func TestAnInterruptedPackerGetsToEnd(t *testing.T) {
	recordingPacker(t, `trap '' INT; trap 'echo ended in order; exit 1' TERM; echo building; for i in $(seq 300); do sleep 0.1; done; exit 1`)
	build := packerBuild(t, inventory.Ubuntu2404)
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		for build.log() == "" && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	wantError(t, BuildWithPacker(ctx, build), "ended in order")
}
