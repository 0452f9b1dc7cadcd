package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// go install path@version refuses a module that git cannot serve under its
// name, that does not fit a module archive, or that replaces another.
func TestTheModuleCanBeInstalledFromAGitURL(t *testing.T) {
	git, root, repo := testenv.Tool(t, "git"), testenv.Root(t), t.TempDir()
	environment := append(os.Environ(), "GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw", "GOPRIVATE=labctl.invalid",
		"GIT_CONFIG_GLOBAL=/dev/null", "GIT_ALLOW_PROTOCOL=file:https", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+repo+".insteadOf", "GIT_CONFIG_VALUE_0=https://labctl.invalid/labctl")
	run := func(program string, args ...string) []byte {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env, cmd.Stderr = repo, environment, t.Output()
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, output)
		}
		return output
	}
	run(git, "init", "--quiet")
	run(git, "--work-tree", root, "add", "--all")
	run(git, "-c", "user.name=test", "-c", "user.email=test@labctl.invalid", "commit", "--quiet", "--message", "The working tree")

	var module struct {
		Dir              string
		Replace, Exclude []any
	}
	if err := json.Unmarshal(run("go", "mod", "download", "-json", "labctl.invalid/labctl.git@latest"), &module); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(run("go", "mod", "edit", "-json", filepath.Join(module.Dir, "go.mod")), &module); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(module.Dir, "cmd", "labctl", "main.go")); err != nil || len(module.Replace)+len(module.Exclude) > 0 {
		t.Errorf("got %+v, %v", module, err)
	}
}
