// Package searchtest gives tests a real search cluster.
package searchtest

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"labctl.invalid/labctl.git/internal/local/opensearch"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// Server returns the cluster that LABCTL_TEST_SEARCH_URL names, or else an
// OpenSearch that this process starts once and that ends with it. Under -short
// the test is skipped.
//
// For a cluster with security on, LABCTL_TEST_SEARCH_USER and
// LABCTL_TEST_SEARCH_PASSWORD give the account, and LABCTL_TEST_SEARCH_CA_FILE
// the authority of its certificate.
func Server(tb testing.TB) inventory.Server {
	tb.Helper()
	testenv.Long(tb, "a search cluster")
	if url := os.Getenv("LABCTL_TEST_SEARCH_URL"); url != "" {
		server := inventory.Server{URL: url, TLS: inventory.TLS{CAFile: os.Getenv("LABCTL_TEST_SEARCH_CA_FILE")}}
		if server.User = os.Getenv("LABCTL_TEST_SEARCH_USER"); server.User != "" {
			server.Password.Env = "LABCTL_TEST_SEARCH_PASSWORD"
		}
		return server
	}
	own.Do(func() { own.url, own.err = start(testenv.Cache(tb)) })
	if own.err != nil {
		testenv.Missing(tb, "needs OpenSearch: %v", own.err)
	}
	return inventory.Server{URL: own.url}
}

// Client returns a client for [Server].
func Client(tb testing.TB) *search.Client {
	tb.Helper()
	client, err := search.New(Server(tb))
	if err != nil {
		tb.Fatal(err)
	}
	return client
}

// Name returns a new name that is valid for a range or an index. When the test
// ends, every index whose name contains it is deleted.
func Name(tb testing.TB) string {
	tb.Helper()
	client, name := Client(tb), "t"+strings.ToLower(rand.Text()[:10])
	tb.Cleanup(func() {
		if err := client.DeleteIndices(context.Background(), "*"+name+"*"); err != nil {
			tb.Error(err)
		}
	})
	return name
}

// own is the cluster that this process started.
var own struct {
	sync.Once
	url string
	err error
}

func start(cache string) (string, error) {
	dir, err := os.MkdirTemp("", "labctl-searchtest-")
	if err != nil {
		return "", err
	}
	if err := removeAtExit(dir); err != nil {
		return "", err
	}
	server, err := opensearch.Start(context.Background(), opensearch.Config{Dir: dir, Cache: cache, HeapMiB: 1024})
	if err != nil {
		return "", err
	}
	return server.URL, nil
}

// removeAtExit deletes dir, and the stage that it may link to, once this
// process has ended. Packages then need no TestMain, and a panic leaves nothing.
func removeAtExit(dir string) error {
	janitor := exec.Command("sh", "-c", `read -r _; sleep 1; rm -rf "$(readlink "$1/stage")" "$1"`, "sh", dir)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := janitor.StdinPipe(); err != nil {
		return err
	}
	if err := janitor.Start(); err != nil {
		return err
	}
	go func() { _ = janitor.Wait() }() // Waiting keeps the pipe open until this process ends.
	return nil
}
