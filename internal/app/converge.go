package app

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/local/services"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
)

// Up makes the templates that the range lacks, loads its rules, converges its
// VMs and takes the baseline. The lab must have been opened with [Build].
func (l *Lab) Up(ctx context.Context) ([]provision.Change, error) {
	// The rules go first: a bad one is found in a second, and VMs take minutes.
	// The range's own SIEM can take them only once it is up.
	if !l.ownsSIEM() {
		if err := l.loadRules(ctx); err != nil {
			return nil, err
		}
	}
	if err := l.makeDebianTemplate(ctx); err != nil {
		return nil, err
	}
	changes, err := l.Range.Up(ctx)
	if err != nil {
		return changes, err
	}
	return changes, l.loadRules(ctx)
}

// Resume is Up for a range whose present state need not be kept. It leaves the
// guests at the baseline.
func (l *Lab) Resume(ctx context.Context) error {
	if !l.baselineIsCurrent(ctx) {
		return l.upAfresh(ctx)
	}
	_, err := l.Revert(ctx, provision.Baseline)
	if err == nil || ctx.Err() != nil {
		return err
	}
	progress.Printf(ctx, "the baseline does not work: %v", err)
	_, err = l.Up(ctx)
	return err
}

// EnsureBaseline is Up for a caller that reverts next. It leaves the VMs alone,
// even stopped, if the baseline matches the range file.
func (l *Lab) EnsureBaseline(ctx context.Context) error {
	if l.baselineIsCurrent(ctx) {
		return nil
	}
	return l.upAfresh(ctx)
}

// baselineIsCurrent reports whether a revert does all that Up would do.
func (l *Lab) baselineIsCurrent(ctx context.Context) bool {
	changes, err := l.Plan(ctx)
	return err == nil && !slices.ContainsFunc(changes, func(c provision.Change) bool {
		return !slices.Contains([]string{"start", "verify", "revert"}, c.Action)
	})
}

// Plan lists what Up would change.
func (l *Lab) Plan(ctx context.Context) ([]provision.Change, error) {
	missing, err := l.lacksDebianTemplate(ctx)
	if err != nil {
		return nil, err
	}
	changes, err := l.Range.Plan(ctx)
	if missing {
		changes = slices.Insert(changes, 0, provision.Change{Action: "template", Detail: "make " + l.debianTemplate()})
	}
	return changes, err
}

// Down removes the range's VMs, its agents' enrolments, and its rules and
// indices. Templates and ledgers stay.
func (l *Lab) Down(ctx context.Context) error {
	if err := l.Range.Down(ctx); err != nil || l.ownsSIEM() {
		return err
	}
	if l.Spec.SIEM.Agent != inventory.AgentSensor {
		if err := enroll.Dismiss(ctx, l.Spec); err != nil {
			return fmt.Errorf("the VMs are gone, but removing their agents failed; run down again: %w", err)
		}
	}
	if l.store != nil {
		return l.store.Remove(ctx)
	}
	if !l.services.SearchExists() {
		return nil
	}
	temporary := &services.Services{Dirs: l.services.Dirs, Tethered: true}
	store, err := OpenStore(ctx, l.Spec, temporary)
	if err == nil {
		err = store.Remove(ctx)
	}
	return errors.Join(err, temporary.StopStarted())
}

// OpenStore opens a range's part of its search cluster alone, starting the local one if need be.
func OpenStore(ctx context.Context, spec *inventory.Range, local *services.Services) (*detect.Store, error) {
	spec = new(*spec)
	var err error
	if spec.SIEM, err = enroll.OwnServer(spec, local.Dirs.Range(spec.Name)); err != nil {
		return nil, err
	}
	if spec.SIEM.Search == nil {
		if spec.SIEM.Search, err = local.StartSearch(ctx); err != nil {
			return nil, err
		}
	}
	return detect.Open(spec)
}

// loadRules makes the range's rules the active set, once for each opening of the lab.
func (l *Lab) loadRules(ctx context.Context) error {
	if l.rulesDigest != "" {
		return nil
	}
	loaded, err := l.store.LoadRules(ctx)
	if err != nil {
		return fmt.Errorf("loading the rules: %w", err)
	}
	for _, rule := range loaded.Skipped {
		if rule.Invalid {
			progress.Printf(ctx, "warning: a rule is left out: %q", rule.Reason)
		}
	}
	progress.Printf(ctx, "%d Sigma rules are loaded", loaded.Rules)
	l.rulesDigest = loaded.Digest
	return nil
}
