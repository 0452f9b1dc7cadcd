package npm_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"labctl.invalid/labctl.git/internal/base/npm"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// registry serves one package, or a forgery of it, to an account.
type registry struct {
	npm.Package
	archive  []byte
	forges   atomic.Bool
	requests atomic.Int32
	server   *httptest.Server
}

func startRegistry(t *testing.T) *registry {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	if err := errors.Join(files.AddFS(fstest.MapFS{"package/lib/a.js": {Data: []byte("code")}}), files.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	sum := sha512.Sum512(archive.Bytes())
	r := &registry{Package: npm.Package{Name: "@maker/thing", Version: "1.2.3", Integrity: "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}, archive: archive.Bytes()}
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		switch _, password, _ := request.BasicAuth(); {
		case password != "hunter2" || request.URL.Path != "/mirror/@maker/thing/-/thing-1.2.3.tgz":
			http.NotFound(w, request)
		case r.forges.Load():
			w.Write([]byte("forged"))
		default:
			w.Write(r.archive)
		}
	}))
	t.Cleanup(r.server.Close)
	t.Setenv("npm_config_registry", "")
	t.Setenv("NPM_CONFIG_REGISTRY", strings.Replace(r.server.URL, "//", "//me:hunter2@", 1)+"/mirror/")
	return r
}

func TestAPackageIsFetchedOnceAndAgainIfDamaged(t *testing.T) {
	r, dir := startRegistry(t), t.TempDir()
	for i, want := range []int32{1, 1, 2} {
		if i == 2 {
			_ = os.Truncate(filepath.Join(dir, "maker-thing-1.2.3.tgz"), 10) // or the count is off
		}
		archive, err := r.Fetch(t.Context(), dir)
		file, errFile := npm.ReadFile(archive, "lib/a.js")
		if err != nil || string(file) != "code" || r.requests.Load() != want {
			t.Errorf("use %d: got %q, %v and %v after %d requests", i, file, err, errFile, r.requests.Load())
		}
	}
	if _, err := npm.ReadFile(r.archive, "lib/b.js"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("for a missing file: got %v", err)
	}
}

func TestNpmSaysWhichRegistryToUse(t *testing.T) {
	testenv.Tool(t, "npm")
	r, settings := startRegistry(t), filepath.Join(t.TempDir(), "npmrc")
	if err := os.WriteFile(settings, []byte("registry="+r.server.URL+"/own/\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("NPM_CONFIG_REGISTRY", "")
	t.Setenv("npm_config_userconfig", settings)
	t.Setenv("npm_config_update_notifier", "false")
	if registry, err := npm.FindRegistry(t.Context()); err != nil || registry.String() != r.server.URL+"/own/" {
		t.Errorf("got %v, %v", registry, err)
	}
}

func TestAFailureSaysWhatToPutWhere(t *testing.T) {
	r, dir := startRegistry(t), t.TempDir()
	file := filepath.Join(dir, "maker-thing-1.2.3.tgz")
	for _, c := range []struct {
		cause string
		spoil func()
	}{
		{"the pinned digest", func() { r.forges.Store(true) }},
		{"404", func() { t.Setenv("npm_config_registry", os.Getenv("NPM_CONFIG_REGISTRY")+"wrong") }},
		{"connection refused", r.server.Close},
		{"not a URL", func() { t.Setenv("npm_config_registry", "http://me:hunter2@127.0.0.1:port") }},
		{"npm_config_registry is not set", func() {
			for _, name := range []string{"npm_config_registry", "NPM_CONFIG_REGISTRY", "PATH"} {
				t.Setenv(name, "")
			}
		}},
	} {
		c.spoil()
		_, err := r.Fetch(t.Context(), dir)
		for _, want := range []string{c.cause, "npm pack @maker/thing@1.2.3", file} {
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %q and no password", err, want)
			}
		}
		if kept, _ := os.ReadDir(dir); len(kept) > 0 {
			t.Errorf("%s: the cache keeps %v", c.cause, kept)
		}
	}
	if err := os.WriteFile(file, r.archive, 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := r.Fetch(t.Context(), dir); err != nil {
		t.Errorf("with the file in place: %v", err)
	}
}
