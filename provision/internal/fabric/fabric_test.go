package fabric

import (
	"os/exec"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// Checking the resources' arguments would take the provider itself, which has to be downloaded.
func TestShippedModuleParsesAndIsFormatted(t *testing.T) {
	for _, program := range []string{"terraform", "tofu"} {
		cmd := exec.CommandContext(t.Context(), testenv.Tool(t, program), "fmt", "-check", "-diff", "shipped")
		cmd.Env = append(cmd.Environ(), "CHECKPOINT_DISABLE=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s fmt: %v\n%s", program, err, out)
		}
	}
}
