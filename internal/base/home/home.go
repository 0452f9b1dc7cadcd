// Package home says where labctl keeps its state and its caches.
package home

import (
	"fmt"
	"os"
	"path/filepath"
)

// Dirs are labctl's two folders. Whatever is in Cache can be made again.
type Dirs struct{ State, Cache string }

// At returns the folders under one root, as LABCTL_HOME gives them.
func At(root string) Dirs {
	return Dirs{State: filepath.Join(root, "state"), Cache: filepath.Join(root, "cache")}
}

// Find returns the folders under LABCTL_HOME, or else the XDG ones. It creates nothing.
func Find() (Dirs, error) {
	if root := os.Getenv("LABCTL_HOME"); root != "" {
		root, err := filepath.Abs(root)
		return At(root), err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return Dirs{}, fmt.Errorf("finding a folder for state: %w; set LABCTL_HOME", err)
	}
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		user, err := os.UserHomeDir()
		if err != nil {
			return Dirs{}, fmt.Errorf("finding a folder for state: %w; set LABCTL_HOME", err)
		}
		state = filepath.Join(user, ".local", "state")
	}
	return Dirs{State: filepath.Join(state, "labctl"), Cache: filepath.Join(cache, "labctl")}, nil
}

// Range is the folder for one range's state and secrets.
func (d Dirs) Range(name string) string { return filepath.Join(d.State, "ranges", name) }

// Local is the folder of the local node and the local search cluster.
func (d Dirs) Local() string { return filepath.Join(d.State, "local") }

// Keys is the folder of the controller's signing key.
func (d Dirs) Keys() string { return filepath.Join(d.State, "keys") }

// History is the folder where the controller notes which epochs of each run have begun.
func (d Dirs) History() string { return filepath.Join(d.State, "history") }
