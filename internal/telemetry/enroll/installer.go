package enroll

import (
	"bytes"
	"context"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/base/download"
	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/inventory"
)

const maxInstaller = 4 << 30

// Installer is an agent's package for one operating system, as its vendor publishes it.
type Installer struct {
	// Version is the agent's.
	Version string

	url, checksumURL string
}

// InstallerFor returns the amd64 installer of a range's agent.
func InstallerFor(settings inventory.SIEM, system inventory.OS) Installer {
	if settings.Agent == inventory.AgentDefend {
		version, platform := settings.Defend.Version, "linux-x86_64.tar.gz"
		if system.Windows() {
			platform = "windows-x86_64.zip"
		}
		address := "https://artifacts.elastic.co/downloads/beats/elastic-agent/elastic-agent-" + version + "-" + platform
		return Installer{version, address, address + ".sha512"}
	}
	const site = "https://packages.wazuh.com/4.x/"
	version := settings.Wazuh.Version
	file := "apt/pool/main/w/wazuh-agent/wazuh-agent_" + version + "-1_amd64.deb"
	if system.Windows() {
		file = "windows/wazuh-agent-" + version + "-1.msi"
	}
	return Installer{version, site + file, site + "checksums/wazuh/" + version + "/" + path.Base(file) + ".sha512"}
}

// Name is the installer's file name.
func (i Installer) Name() string { return path.Base(i.url) }

// In returns the installer's path in a folder, once it matches the SHA-512 file beside it.
func (i Installer) In(folder string) (string, error) {
	file := filepath.Join(folder, i.Name())
	if err := verify(file, file+".sha512"); err != nil {
		return "", fmt.Errorf("%w; the folder needs %s and %s", err, i.url, i.checksumURL)
	}
	return file, nil
}

// Fetch downloads the installer and its checksum into a folder, unless a good
// copy is there, and returns its path.
func (i Installer) Fetch(ctx context.Context, folder string) (string, error) {
	if file, err := i.In(folder); err == nil {
		return file, nil
	}
	defer progress.Step(ctx, "downloading %s", i.Name())()
	file := filepath.Join(folder, i.Name())
	err := i.fetch(ctx, file)
	if _, unreached := errors.AsType[*url.Error](err); unreached && ctx.Err() == nil {
		err = fmt.Errorf("%w; without internet, set siem.installers", err)
	}
	if err != nil {
		return "", err
	}
	return file, nil
}

func (i Installer) fetch(ctx context.Context, file string) error {
	var checksum bytes.Buffer
	if err := download.To(ctx, i.checksumURL, &checksum, 4096); err != nil {
		return err
	}
	if err := atomicfile.Write(file+".sha512", checksum.Bytes(), 0o644); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(file), "."+i.Name()+".*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(download.To(ctx, i.url, partial, maxInstaller), partial.Close()); err != nil {
		return err
	}
	if err := verify(partial.Name(), file+".sha512"); err != nil {
		return err
	}
	return os.Rename(partial.Name(), file)
}

func verify(file, checksumFile string) error {
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	text, err := yamlfile.ReadText(checksumFile)
	if err != nil {
		return err
	}
	sum := sha512.New()
	if _, err := io.Copy(sum, content); err != nil {
		return err
	}
	if words := strings.Fields(string(text)); len(words) == 0 || !strings.EqualFold(words[0], hex.EncodeToString(sum.Sum(nil))) {
		return fmt.Errorf("the installer does not match the checksum in %s", checksumFile)
	}
	return nil
}
