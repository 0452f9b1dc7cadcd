package opensearch_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/local/opensearch"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

func connect(t *testing.T, url string) *search.Client {
	t.Helper()
	client, err := search.New(inventory.Server{URL: url})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// TestHelperParent is the parent that the test below kills.
func TestHelperParent(t *testing.T) {
	dir := os.Getenv("OPENSEARCH_TEST_DIR")
	if dir == "" {
		t.Skip("runs only as another test's child")
	}
	server, err := opensearch.Start(context.Background(), opensearch.Config{Dir: dir, Cache: testenv.Cache(t)})
	if err != nil {
		t.Fatal(err)
	}
	fmt.Println(server.URL)
	_, _ = os.Stdin.Read(make([]byte, 1))
}

func TestNodeDiesWithItsParentAndKeepsItsData(t *testing.T) {
	testenv.Long(t, "OpenSearch")
	private := t.TempDir()
	if err := os.Chmod(private, 0o700); err != nil {
		t.Fatal(err)
	}
	config := opensearch.Config{Dir: filepath.Join(private, "my search"), Cache: testenv.Cache(t)}
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestHelperParent$")
	parent.Env = append(os.Environ(), "OPENSEARCH_TEST_DIR="+config.Dir)
	stdin, _ := parent.StdinPipe()
	defer stdin.Close()
	stdout, _ := parent.StdoutPipe()
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	output := bufio.NewReader(stdout)
	url, _ := output.ReadString('\n')
	if url = strings.TrimSpace(url); !strings.HasPrefix(url, "http://127.0.0.1:") {
		rest, _ := output.ReadString(0)
		t.Fatalf("the node did not start on loopback: %s\n%s", url, rest)
	}
	if err := connect(t, url).Put(t.Context(), search.Doc{Index: "kept", Source: search.Object{"n": 1}}); err != nil {
		t.Fatal(err)
	}
	if _, err := opensearch.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "another one is running") {
		t.Errorf("a second node in the folder: %v", err)
	}

	_ = parent.Process.Kill()
	_ = parent.Wait()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		connection, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		if err != nil {
			break
		}
		if connection.Close(); time.Now().After(deadline) {
			t.Fatal("the node outlived its parent")
		}
	}

	server, err := opensearch.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	script := search.Object{"query": search.Object{"script": search.Object{"script": "doc['n'].value == 1"}}}
	if result, err := connect(t, server.URL).Search(t.Context(), "kept", script); err != nil || result.Total != 1 {
		t.Errorf("after the crash: %+v, %v", result, err)
	}
	if err := server.Stop(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(config.Dir, "node", "data")); err != nil {
		t.Errorf("the data is not in the folder: %v", err)
	}
	if _, err := os.Lstat(filepath.Join(config.Dir, "stage")); err == nil {
		t.Error("the stage remains")
	}
	if info, _ := os.Stat(private); info.Mode().Perm() != 0o700 {
		t.Errorf("the private folder was opened to %v", info.Mode())
	}
}
