package opensearch

import (
	"bytes"
	"context"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"labctl.invalid/labctl.git/internal/base/download"
	"labctl.invalid/labctl.git/internal/base/progress"
)

const (
	version  = "3.5.0"
	releases = "https://artifacts.opensearch.org/releases/core/opensearch/"
	agentJar = "agent/opensearch-agent.jar" // OpenSearch 3 has it
)

// distribution is an install of OpenSearch: a conda prefix, or the makers' layout.
type distribution struct{ root string }

func (d distribution) home() string {
	if conda := filepath.Join(d.root, "libexec", "opensearch"); exists(conda) {
		return conda
	}
	return d.root
}

func (d distribution) java() string {
	for _, dir := range []string{filepath.Join(d.root, "lib", "jvm"), filepath.Join(d.root, "jdk"), os.Getenv("JAVA_HOME")} {
		if java := filepath.Join(dir, "bin", "java"); dir != "" && exists(java) {
			return java
		}
	}
	java, _ := exec.LookPath("java")
	return java
}

func (d distribution) usable() bool {
	return exists(filepath.Join(d.home(), agentJar)) && d.java() != ""
}

// distributionAt takes OpenSearch's home, or the conda prefix around it.
func distributionAt(dir string) distribution {
	dir, _ = filepath.Abs(dir)
	return distribution{strings.TrimSuffix(dir, "/libexec/opensearch")}
}

// findInstalled looks for an install that labctl did not make.
func findInstalled() (found distribution, ok bool, err error) {
	if dir := os.Getenv("OPENSEARCH_HOME"); dir != "" {
		if found = distributionAt(dir); !found.usable() {
			return found, false, fmt.Errorf("OPENSEARCH_HOME is %s, which does not hold OpenSearch 3 with Java", dir)
		}
		return found, true, nil
	}
	dirs := []string{"/usr/share/opensearch"}
	if script, err := exec.LookPath("opensearch"); err == nil {
		if script, err = filepath.EvalSymlinks(script); err == nil {
			dirs = append([]string{filepath.Dir(filepath.Dir(script))}, dirs...)
		}
	}
	for _, dir := range dirs {
		if found = distributionAt(dir); found.usable() {
			return found, true, nil
		}
	}
	return found, false, nil
}

// install returns the machine's OpenSearch, or else the one in cache, which it
// fetches if need be. Processes that share a cache take turns.
func install(ctx context.Context, cache string) (distribution, error) {
	if found, ok, err := findInstalled(); ok || err != nil {
		return found, err
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return distribution{}, err
	}
	own := distributionAt(filepath.Join(cache, "opensearch-"+version))
	lock := flock.New(own.root + ".lock")
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return own, err
	}
	defer lock.Close()
	complete := filepath.Join(own.root, ".complete")
	if exists(complete) && own.usable() {
		return own, nil
	}
	if err := fetch(ctx, own.root); err != nil {
		return own, errors.Join(err, os.RemoveAll(own.root))
	}
	if !own.usable() {
		return own, fmt.Errorf("%s lacks OpenSearch or Java", own.root)
	}
	return own, os.WriteFile(complete, nil, 0o644)
}

// fetch installs into dir from conda-forge, or failing that from the makers.
func fetch(ctx context.Context, dir string) error {
	var errs []error
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if program, err := exec.LookPath(name); err == nil {
			if err = fetchConda(ctx, program, dir); err == nil || ctx.Err() != nil {
				return err
			}
			errs = append(errs, err)
			break
		}
	}
	arch := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	err := fetchArchive(ctx, fmt.Sprintf("%s%s/opensearch-min-%[2]s-linux-%s.tar.gz", releases, version, arch), dir)
	if err == nil {
		return nil
	}
	return errors.Join(append(errs, err, errors.New("to use a copy of your own, set OPENSEARCH_HOME"))...)
}

func fetchConda(ctx context.Context, program, dir string) error {
	defer progress.Step(ctx, "installing OpenSearch %s from conda-forge", version)()
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, "create", "--yes", "--quiet", "--prefix", dir,
		"--override-channels", "--channel", "conda-forge", "opensearch="+version)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", filepath.Base(program), err, bytes.TrimSpace(out[max(0, len(out)-500):]))
	}
	return nil
}

// fetchArchive unpacks the archive at url into dir, if its SHA-512 is the one
// published beside it.
func fetchArchive(ctx context.Context, url, dir string) error {
	defer progress.Step(ctx, "downloading %s", url)()
	var published bytes.Buffer
	if err := download.To(ctx, url+".sha512", &published, 1<<10); err != nil {
		return err
	}
	archive, err := os.Create(dir + ".tar.gz")
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name())
	hash := sha512.New()
	if err := errors.Join(download.To(ctx, url, io.MultiWriter(archive, hash), 2<<30), archive.Close()); err != nil {
		return err
	}
	want, _, _ := strings.Cut(strings.TrimSpace(published.String()), " ")
	if got := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(got, want) {
		return fmt.Errorf("%s has the SHA-512 %s, not the published %q", url, got, want)
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return err
	}
	return run("tar", "--extract", "--gzip", "--no-same-owner", "--strip-components=1", "--file", archive.Name(), "--directory", dir)
}
