package intruder

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/inventory"
)

const (
	cacheVersion  = 1
	chooseTimeout = 2 * time.Minute
)

// situation is what a chooser's command reads. Its digest is the cache's key.
type situation struct {
	Scenario  string                   `json:"scenario"`
	Seed      uint64                   `json:"seed"`
	Objective string                   `json:"objective"`
	State     string                   `json:"state"`
	History   []Attempt                `json:"history"`
	Options   []inventory.ScenarioStep `json:"options"`
}

func (s situation) offers(id string) bool {
	return slices.ContainsFunc(s.Options, func(step inventory.ScenarioStep) bool { return step.ID == id })
}

type replayCache struct {
	Version int               `json:"version"`
	Choices map[string]string `json:"choices"`
}

// Chooser lets an outside command pick among the steps that a state allows,
// and remembers its answers. Concurrent use is safe.
type Chooser struct {
	command, path string

	mu    sync.Mutex
	cache replayCache
}

// OpenChooser returns a chooser whose replay cache is the file at path. The
// command is a line for sh. Without one, only what the cache holds is answered.
func OpenChooser(command, path string) (*Chooser, error) {
	c := &Chooser{command: command, path: path, cache: replayCache{cacheVersion, map[string]string{}}}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && command != "" {
		return c, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the replay cache: %w", err)
	}
	c.cache.Version = 0
	err = json.Unmarshal(data, &c.cache)
	switch {
	case c.cache.Version > cacheVersion:
		return nil, fmt.Errorf("%s: the replay cache has version %d, and this labctl reads version %d; upgrade labctl", path, c.cache.Version, cacheVersion)
	case err != nil || c.cache.Version < 1 || c.cache.Choices == nil:
		return nil, fmt.Errorf("%s is not a replay cache that labctl wrote", path)
	}
	return c, nil
}

// choose returns the id of one of the situation's options.
func (c *Chooser) choose(ctx context.Context, s situation) (string, error) {
	question, err := json.Marshal(s)
	if err != nil {
		return "", err
	}
	key := fmt.Sprintf("%x", sha256.Sum256(question))
	c.mu.Lock()
	defer c.mu.Unlock()
	if id := c.cache.Choices[key]; s.offers(id) {
		return id, nil
	}
	if c.command == "" {
		return "", fmt.Errorf("%s holds no choice for this situation, and no command was given", c.path)
	}
	id, err := c.ask(ctx, question)
	if err != nil {
		return "", err
	}
	if !s.offers(id) {
		return "", fmt.Errorf("the command printed %.80q, which is not the id of an option", id)
	}
	c.cache.Choices[key] = id
	data, err := json.MarshalIndent(c.cache, "", "  ")
	if err != nil {
		return "", err
	}
	return id, atomicfile.Write(c.path, append(data, '\n'), 0o644)
}

func (c *Chooser) ask(ctx context.Context, question []byte) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, chooseTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", c.command)
	cmd.Stdin, cmd.WaitDelay = bytes.NewReader(append(question, '\n')), time.Second
	answer, err := cmd.Output()
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
		return "", fmt.Errorf("the command failed: %w: %.500s", err, bytes.TrimSpace(exit.Stderr))
	}
	return strings.TrimSpace(string(answer)), err
}
