package provision

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
)

const stateVersion = 1

// The commands that take a baseline.
const (
	byUp       = "up"
	bySnapshot = "snapshot"
)

// state is what the cluster cannot tell. Without it Up sets every guest up again.
type state struct {
	Version int `json:"version"`
	// VMs maps VMIDs to hosts, from before a clone starts. It says where to
	// look, and is never proof of ownership.
	VMs map[int]string `json:"vms,omitempty"`
	// setUp is the baseline's.
	setUp
	// Unfinished is what the guests held when an Ansible role stopped an Up that was sealing.
	Unfinished setUp `json:"unfinished,omitzero"`
	// Sealing names the command that is about to make the VMs, as they are now,
	// the baseline. No epoch can run meanwhile, so they hold no leftovers.
	Sealing string `json:"sealing,omitempty"`
	// Dirty says why no epoch may start.
	Dirty string `json:"dirty,omitempty"`
	// NeedsRevert is set when passing the checks again does not make the range clean.
	NeedsRevert bool `json:"needs_revert,omitempty"`
	// Played is set from the start of an epoch until something sets out to undo it.
	Played bool `json:"played,omitempty"`
	// StopSeconds is how long ahead of its rollback a VM is stopped, if it is: see [Range.stopAhead].
	StopSeconds int `json:"stop_seconds,omitempty"`
	// Fabric holds the module's outputs.
	Fabric map[string]string `json:"fabric,omitempty"`

	path string
}

func (r *Range) loadState() (*state, error) {
	s := &state{Version: stateVersion, VMs: map[int]string{}, path: filepath.Join(r.dir, "provision.json")}
	data, err := os.ReadFile(s.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the range's state: %w", err)
	}
	if err == nil {
		err := json.Unmarshal(data, s)
		if s.Version > stateVersion {
			return nil, fmt.Errorf("%s has version %d, and this labctl reads up to %d: upgrade labctl", s.path, s.Version, stateVersion)
		}
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w; delete the file and labctl up will recover the range", s.path, err)
		}
	}
	return s, r.useOutputs(s.Fabric)
}

func (s *state) save() error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(s.path, append(data, '\n'), 0o600)
}

// markDirty records, before the first write, that only a revert makes the range clean.
func (s *state) markDirty(reason string) error {
	s.Dirty, s.NeedsRevert, s.Played = reason, true, false
	return s.save()
}

// conclude records how the checks ended, and returns their failure.
func (s *state) conclude(failure error) error {
	if failure != nil {
		s.Dirty = failure.Error()
		return errors.Join(fmt.Errorf("the range is dirty: %w", failure), s.save())
	}
	if s.Dirty == "" && !s.NeedsRevert {
		return nil
	}
	s.Dirty, s.NeedsRevert = "", false
	return s.save()
}

// sealed fails while a baseline is half taken.
func (s *state) sealed() error {
	if s.Sealing != "" {
		return fmt.Errorf("labctl %s has not finished the baseline: %w", s.Sealing, ErrNotUp)
	}
	return nil
}
