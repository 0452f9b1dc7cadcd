// Package probe shows that a guest reports now. A probe is a new word that a
// guest is told to use, and that must then turn up in each of its streams of events.
package probe

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guest/remote"
)

// Prefix starts every probe, so that its events can be kept from defenders.
const Prefix = "labctl-probe-"

// viaInbox ends a probe that went into [guest.ProbeInbox] too.
const viaInbox = "+inbox"

// linuxScript is itself a program with the word among its arguments. Vendor
// agents read logons from the journal, so the word goes there as well.
const linuxScript = `[ ! -e "$2" ] || { echo "$1" >>"$2" && echo inbox; }
if [ -d /opt/Elastic ] || [ -d /var/ossec ]; then exec logger -p authpriv.info -t labctl "$1"; fi`

// New returns a word that no event holds yet.
func New() string { return Prefix + strings.ToLower(rand.Text()) }

// Word returns what a probe's events hold, and whether the sensor's inbox took it.
func Word(probe string) (word string, inbox bool) { return strings.CutSuffix(probe, viaInbox) }

// Send gives a new probe to every stream of the guest's, and returns it.
func Send(ctx context.Context, m remote.Machine) (string, error) { return Repeat(ctx, m, New()) }

// Repeat sends a probe again, for an agent that may have lost it.
func Repeat(ctx context.Context, m remote.Machine, probe string) (string, error) {
	word, _ := Word(probe)
	args := []string{"sh", "-c", linuxScript, "sh", word, guest.ProbeInbox}
	if m.Host().OS.Windows() {
		args = []string{"cmd.exe", "/c", "echo", word}
	}
	result, err := m.Run(ctx, remote.Command{Args: args})
	if err == nil {
		err = result.Err()
	}
	if err != nil {
		return "", fmt.Errorf("probing the telemetry of %s: %w", m.Host().Name, err)
	}
	if bytes.HasPrefix(result.Stdout, []byte("inbox")) {
		return word + viaInbox, nil
	}
	return word, nil
}
