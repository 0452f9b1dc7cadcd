// Command withsearch runs a command, usually go test, beside one OpenSearch,
// so that the tests of each package need not start their own.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"labctl.invalid/labctl.git/internal/local/opensearch"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

const urlVariable = "LABCTL_TEST_SEARCH_URL"

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: withsearch COMMAND [ARG...]")
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func run(program string, args []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if os.Getenv(urlVariable) != "" {
		return cmd.Run()
	}
	cache, err := testenv.CacheDir()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "labctl-searchtest-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := opensearch.Start(ctx, opensearch.Config{Dir: dir, Cache: cache, HeapMiB: 1024})
	if err != nil {
		return err
	}
	cmd.Env = append(os.Environ(), urlVariable+"="+server.URL)
	return errors.Join(cmd.Run(), server.Stop())
}
