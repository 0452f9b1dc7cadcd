package opensearch

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// release is an archive laid out as the makers' is.
func release(t *testing.T) []byte {
	t.Helper()
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	for _, name := range []string{agentJar, "jdk/bin/java"} {
		if err := archive.WriteHeader(&tar.Header{Name: "opensearch-" + version + "/" + name, Mode: 0o755}); err != nil {
			t.Fatal(err)
		}
	}
	archive.Close()
	zipped.Close()
	return data.Bytes()
}

func TestArchiveIsUnpackedOnlyWithItsChecksum(t *testing.T) {
	archive := release(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/good", "/unsigned":
			w.Write(archive)
		case "/altered":
			w.Write(append(bytes.Clone(archive), 0))
		case "/good.sha512", "/altered.sha512":
			fmt.Fprintf(w, "%x  opensearch.tar.gz\n", sha512.Sum512(archive))
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	cache := t.TempDir()
	dir := filepath.Join(cache, "opensearch")
	for path, want := range map[string]string{"/altered": "not the published", "/unsigned": "404"} {
		err := fetchArchive(t.Context(), server.URL+path, dir)
		if left, _ := os.ReadDir(cache); err == nil || !strings.Contains(err.Error(), want) || len(left) > 0 {
			t.Errorf("%s: %v, leaving %v", path, err, left)
		}
	}
	if err := fetchArchive(t.Context(), server.URL+"/good", dir); err != nil {
		t.Fatal(err)
	}
	if found := distributionAt(dir); !found.usable() || found.java() != filepath.Join(dir, "jdk", "bin", "java") {
		t.Errorf("unpacked, the Java is %q", found.java())
	}
}

func TestWrongHomeIsAnErrorAndNoDownload(t *testing.T) {
	t.Setenv("OPENSEARCH_HOME", t.TempDir())
	if _, err := install(t.Context(), t.TempDir()); err == nil || !strings.Contains(err.Error(), "OPENSEARCH_HOME") {
		t.Errorf("got %v", err)
	}
}

func TestFailedStartQuotesTheLogAndFreesTheFolder(t *testing.T) {
	program := distribution{t.TempDir()}
	if err := os.MkdirAll(filepath.Join(program.root, "jdk", "bin"), 0o755); err != nil {
		t.Fatal(err)
	}
	script := "#!/bin/sh\necho \"no space left, as $(id -u)\"\nexit 1\n"
	if err := os.WriteFile(filepath.Join(program.root, "jdk", "bin", "java"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	config := Config{Dir: t.TempDir()}
	for range 2 {
		_, err := start(t.Context(), config, program)
		if err == nil || !strings.Contains(err.Error(), "no space left, as ") || strings.HasSuffix(err.Error(), "as 0") {
			t.Errorf("got %v", err)
		}
	}
}
