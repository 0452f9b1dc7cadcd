package images

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// maxScript bounds a script of the user's. Files are streamed and have no limit.
const maxScript = 16 << 20

// ownSteps copy the user's files and then run the user's scripts.
func ownSteps(sys system, host *inventory.Host) ([]step, error) {
	var steps []step
	for _, file := range host.Files {
		s, err := copyStep(file)
		if err != nil {
			return nil, fmt.Errorf("the file for %s: %w", file.To, err)
		}
		steps = append(steps, s)
	}
	for _, path := range host.Scripts {
		script, err := readScript(path)
		if err != nil {
			return nil, fmt.Errorf("reading a script: %w", err)
		}
		name := filepath.Base(path)
		steps = append(steps, step{stageOwn, "running " + name, sha256.Sum256(script), func(ctx context.Context, m remote.Machine) error {
			return sys.runScript(ctx, m, name, script)
		}})
	}
	return steps, nil
}

func copyStep(file inventory.File) (step, error) {
	mode, err := strconv.ParseUint(file.Mode, 8, 32)
	if err != nil {
		return step{}, fmt.Errorf("the mode %q is not octal", file.Mode)
	}
	sum := sha256.New()
	if err := copyFile(sum, file.From); err != nil {
		return step{}, err
	}
	return step{stageOwn, "copying " + file.To, []any{mode, sum.Sum(nil)}, func(ctx context.Context, m remote.Machine) error {
		return putFile(ctx, m, file.From, file.To, fs.FileMode(mode))
	}}, nil
}

// readScript returns a script as UTF-8 with LF, whatever editor saved it.
func readScript(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxScript {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxScript>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := yamlfile.Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}
