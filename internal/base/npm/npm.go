// Package npm reads files out of npm packages that are pinned by version and digest.
package npm

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/base/download"
)

const (
	maxArchive   = 16 << 20
	fetchTimeout = time.Minute
)

// Package is one version of a package.
type Package struct {
	Name, Version string
	// Integrity is the archive's digest, as "npm view NAME dist.integrity" prints it.
	Integrity string
}

func (p Package) String() string { return p.Name + "@" + p.Version }

// fetching lets those who need a package at once share one download.
var fetching sync.Mutex

// Fetch returns the package's archive from the folder dir, and downloads it to there if it is missing or damaged.
func (p Package) Fetch(ctx context.Context, dir string) ([]byte, error) {
	// npm pack gives the file this name.
	file := filepath.Join(dir, strings.NewReplacer("@", "", "/", "-").Replace(p.Name)+"-"+p.Version+".tgz")
	if kept, _ := os.ReadFile(file); p.matches(kept) {
		return kept, nil
	}
	fetching.Lock()
	defer fetching.Unlock()
	if kept, _ := os.ReadFile(file); p.matches(kept) {
		return kept, nil
	}
	archive, err := p.download(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot fetch %s (%w). Run \"npm pack %[1]s\" on a machine with a network, and copy the result to %[3]s", p, err, file)
	}
	return archive, atomicfile.Write(file, archive, 0o644)
}

func (p Package) matches(archive []byte) bool {
	sum := sha512.Sum512(archive)
	return "sha512-"+base64.StdEncoding.EncodeToString(sum[:]) == p.Integrity
}

// findRegistry returns the registry that the user's npm uses.
func findRegistry(ctx context.Context) (*url.URL, error) {
	address := cmp.Or(os.Getenv("npm_config_registry"), os.Getenv("NPM_CONFIG_REGISTRY"))
	if address == "" {
		printed, err := exec.CommandContext(ctx, "npm", "config", "get", "registry").Output()
		if err != nil {
			return nil, fmt.Errorf("npm_config_registry is not set, and npm does not say which registry to use: %w", err)
		}
		address = strings.TrimSpace(string(printed))
	}
	registry, err := url.Parse(address)
	if err != nil { // It would quote a password.
		return nil, errors.New("npm_config_registry is not a URL")
	}
	return registry, nil
}

func (p Package) download(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	registry, err := findRegistry(ctx)
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	if err := download.To(ctx, registry.JoinPath(p.Name, "-", path.Base(p.Name)+"-"+p.Version+".tgz").String(), &archive, maxArchive); err != nil {
		return nil, err
	}
	if !p.matches(archive.Bytes()) {
		return nil, fmt.Errorf("what %s sent does not have the pinned digest", registry.Host)
	}
	return archive.Bytes(), nil
}

// ReadFile returns a file of an archive, by its path in the package, or [fs.ErrNotExist].
func ReadFile(archive []byte, name string) ([]byte, error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	for files := tar.NewReader(unpacked); ; {
		switch header, err := files.Next(); {
		case errors.Is(err, io.EOF):
			return nil, fs.ErrNotExist
		case err != nil:
			return nil, err
		case header.Name == "package/"+name:
			return io.ReadAll(files)
		}
	}
}
