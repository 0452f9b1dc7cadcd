package gatewaytest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// Example returns the first code block in a language from a page of the docs.
func Example(tb testing.TB, page, language string) string {
	tb.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(tb), "docs", page))
	must(tb, err)
	_, rest, found := strings.Cut(string(text), "```"+language+"\n")
	if !found {
		tb.Fatalf("%s has no %s block", page, language)
	}
	code, _, _ := strings.Cut(rest, "```")
	return code
}

// BuildMCPAgent installs and compiles a copy of examples/mcp-agent, and returns the command that runs it.
func BuildMCPAgent(tb testing.TB) []string {
	tb.Helper()
	node, npm, dir := testenv.Tool(tb, "node"), testenv.Tool(tb, "npm"), tb.TempDir()
	for _, name := range []string{"package.json", "package-lock.json", "tsconfig.json", "agent.ts"} {
		data, err := os.ReadFile(filepath.Join(testenv.Root(tb), "examples", "mcp-agent", name))
		must(tb, err)
		must(tb, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	run := func(args ...string) ([]byte, error) {
		command := exec.CommandContext(tb.Context(), npm, args...)
		command.Dir = dir
		return command.CombinedOutput()
	}
	if output, err := run("ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"); err != nil {
		testenv.Missing(tb, "needs the MCP SDK from npm: %v\n%s", err, output)
	}
	if output, err := run("run", "build"); err != nil {
		tb.Fatalf("compiling the agent: %v\n%s", err, output)
	}
	return []string{node, filepath.Join(dir, "dist", "agent.js")}
}
