package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/searchtest"
	"labctl.invalid/labctl.git/inventory"
)

func TestRulesLoad(t *testing.T) {
	demo, err := inventory.Template("demo")
	if err != nil {
		t.Fatal(err)
	}
	declared := strings.NewReplacer(
		"name: demo", "name: "+searchtest.Name(t),
		"agent: sensor", "search: {url: '"+searchtest.Server(t).URL+"'}",
	).Replace(string(demo))
	t.Setenv("LABCTL_HOME", t.TempDir())
	t.Chdir(t.TempDir())
	const rule = "title: Own\nlogsource: {product: linux, category: process_creation}\ndetection: {a: {Image: /bin/own}, condition: %s}\n"
	for name, text := range map[string]string{
		"range.yaml": declared,
		"own.yml":    fmt.Sprintf(rule, "a"),
		"bad.yml":    fmt.Sprintf(rule, "b"),
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args, want string
		status     int
	}{
		{"", "does not collect", 0},
		{"", "(0 added, 0 changed, 0 removed)", 0},
		{"shipped own.yml", "(1 added, 0 changed, 0 removed)", 0},
		{"--strict own.yml bad.yml", "bad.yml:3", statusFailed},
		{"bad.yml", "bad.yml:3", statusFailed},
		{"own.yml bad.yml", "skipped bad.yml:3", 0},
		{"absent.yml", "absent.yml", statusUsage},
		{"--json own.yml", `"rules":1,"added":0,"changed":0`, 0},
	} {
		stdout, stderr, status := labctl(t, strings.Fields("rules load "+c.args)...)
		if status != c.status || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("rules load %s: status %d\n%s%s", c.args, status, stdout, stderr)
		}
	}
}
