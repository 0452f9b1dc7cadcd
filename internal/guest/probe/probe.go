// Package probe shows that a guest's agent works now. A probe is a new word that
// a program in the guest is given as an argument, and that must then turn up in an event.
package probe

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"labctl.invalid/labctl.git/internal/guest/remote"
)

// Prefix starts every probe, so that its events can be kept from defenders.
const Prefix = "labctl-probe-"

// New returns a word that no event holds yet.
func New() string { return Prefix + strings.ToLower(rand.Text()) }

// Send runs a program that does nothing in the guest, and returns the probe that it was given.
func Send(ctx context.Context, m remote.Machine) (string, error) {
	word := New()
	args := []string{"/bin/true", word}
	if m.Host().OS.Windows() {
		args = []string{"cmd.exe", "/c", "echo", word}
	}
	if _, err := m.Run(ctx, remote.Command{Args: args}); err != nil {
		return "", fmt.Errorf("probing the telemetry of %s: %w", m.Host().Name, err)
	}
	return word, nil
}
