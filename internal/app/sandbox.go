package app

import (
	"fmt"
	"os"

	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/defender/sandbox"
)

// Sandbox says whether and how the remote defenders' command is confined.
type Sandbox struct {
	On bool
	sandbox.Limits
	// Dir is the folder of the agent's own files, if it has any.
	Dir string
}

func (s Sandbox) load(run *Run) (*sandbox.Sandbox, error) {
	dirs, err := home.Find()
	if err != nil {
		return nil, err
	}
	private := []string{dirs.State, dirs.Cache, run.Options.Dir}
	if run.recordings != nil {
		private = append(private, run.recordings.path)
	}
	for _, spec := range run.specs {
		private = append(private, spec.Path)
	}
	for _, scenario := range run.Options.Scenarios {
		if scenario != nil { // One that does not fit the range is being reported.
			private = append(private, scenario.Path)
		}
	}
	box := &sandbox.Sandbox{Limits: s.Limits, Private: append(private, ".", os.Getenv("HOME"))}
	if s.Dir != "" {
		if box.Files, err = sandbox.Pack(s.Dir, private, int64(s.MemoryMiB)<<20); err != nil {
			return nil, fmt.Errorf("--agent-dir: %w", err)
		}
	}
	return box, nil
}
