// Package epoch plays scenarios against defenders on a range.
//
// An [Epoch] verifies the range, opens a ledger, lets the intruder, the benign
// users and the defender act, reverts the range and seals the ledger. A
// [Series] is a folder of epochs under one signed manifest, and [Run] plays a
// whole planned series.
package epoch

import (
	"context"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/inventory"
)

// Lab is one range, up and with its rules loaded. It plays one epoch at a time.
// A [Replayer] has nothing but History.
type Lab struct {
	Spec  *inventory.Range
	Range Range
	// Watch starts an epoch's telemetry. See [WatchStore].
	Watch func(ctx context.Context, epoch string) (Telemetry, error)
	// Warm, if set, does ahead of time what would hold up the start of an epoch.
	Warm func(ctx context.Context, epoch string) error
	// Digests pins "range", "images" and "rules" in each ledger.
	Digests map[string]string
	// History is the controller's folder for [ledger.Run.KeepHistory]. Without
	// one, a resumed run cannot tell a deleted epoch from one that has not begun.
	History string
	// Simulate is set on a range without guests, and returns who takes steps there.
	Simulate func() Actor
}

// Actor takes one person's steps. [intruder.Actor] documents the methods.
type Actor interface {
	Do(ctx context.Context, step inventory.ScenarioStep) (intruder.Act, error)
	Close()
}

// Range is what epochs do to a range. Containment returns once it has been read back.
type Range interface {
	Machines(ctx context.Context) (remote.Machines, error)
	// Password returns a domain account's password at the baseline.
	Password(user string) (string, error)
	Verify(ctx context.Context) error
	// Revert returns to the baseline and verifies the result.
	Revert(ctx context.Context) error

	Isolate(ctx context.Context, host string) error
	Release(ctx context.Context, host string) error
	BlockDomain(ctx context.Context, domain string) error
	ResetUser(ctx context.Context, user string) error
	DisableUser(ctx context.Context, user string) error
	BlockAddress(ctx context.Context, address netip.Addr) error
	// EndProcess and QuarantineFile return the domain user who owned their target.
	// For one that does not exist or is the system's, the error is a catalog.TargetError.
	EndProcess(ctx context.Context, host string, pid int) (owner string, err error)
	QuarantineFile(ctx context.Context, host, path string) (owner string, err error)

	// Plant reads the OT process. It is called only on a range that has a PLC.
	Plant(ctx context.Context) (Plant, error)
}

// Plant is a reading of the OT process. The seconds are running totals.
type Plant struct {
	Level         float64 `json:"level"`
	Setpoint      int     `json:"setpoint"`
	Unsafe        bool    `json:"unsafe"`
	UnsafeSeconds float64 `json:"unsafe_seconds"`
	View          bool    `json:"view"` // the HMI sees the PLC
	BlindSeconds  float64 `json:"blind_seconds"`
}

// Defender is who responds in an epoch.
type Defender struct {
	// Name is its lane in the scores, and its principal in the ledger.
	Name   string
	Config ledger.Defender // Tools, MaxSteps and MaxSeconds override the scenario's
	// Digest pins a playbook.
	Digest string
	// Check, if set, says before anything is played whether the defender fits the range.
	Check func(*inventory.Range, ...*inventory.Scenario) (warnings []string, err error)
	// Play defends through the session, and ends the epoch by returning. Its
	// context ends when the epoch does. If Play is nil, the defenders are
	// whoever the caller admits to [Epoch.Gateway].
	Play func(ctx context.Context, epoch string, session *gateway.Session) error
	// PlaySeated takes the place of Play for a defender that labctl meters or confines.
	PlaySeated func(ctx context.Context, seat Seat) error
	// JoinWithin holds the intruder back until the session's first request. A
	// defender that makes none in this time leaves the epoch unmeasured. Zero
	// starts the intruder at once.
	JoinWithin time.Duration
}

// CheckCopies makes sure that ranges differ in name, and in nothing that a scenario or a defender sees.
func CheckCopies(specs []*inventory.Range) error {
	names, managers := map[string]bool{}, map[netip.Addr]string{}
	for _, spec := range specs {
		if names[spec.Name] {
			return fmt.Errorf("%s: a copy needs a name of its own, and another range is named %s", spec.Path, spec.Name)
		}
		names[spec.Name] = true
		if wazuh := spec.SIEM.Wazuh; wazuh != nil && wazuh.Manager.IsValid() {
			if other, taken := managers[wazuh.Manager]; taken {
				return fmt.Errorf("%s and %s have one Wazuh manager, which cannot tell their hosts apart", other, spec.Path)
			}
			managers[wazuh.Manager] = spec.Path
		}
		first := specs[0]
		sameHost := func(a, b inventory.Host) bool {
			return a.Name == b.Name && a.OS == b.OS && slices.Equal(a.Roles, b.Roles) && slices.Equal(a.Addresses, b.Addresses)
		}
		if !slices.EqualFunc(first.Hosts, spec.Hosts, sameHost) || !reflect.DeepEqual(first.Domain, spec.Domain) || !reflect.DeepEqual(first.Flows, spec.Flows) {
			return fmt.Errorf("%s is not a copy of %s: their hosts, domain or flows differ", spec.Path, first.Path)
		}
	}
	return nil
}
