package app

import (
	"context"
	"errors"
	"os"
	"os/user"
	"path/filepath"

	"labctl.invalid/labctl.git/internal/ledger"
)

// Password returns the password that a domain account has at the baseline.
func (l *Lab) Password(account string) (string, error) { return l.guests.Password(account) }

// Contain isolates or releases a host for an operator, outside any epoch. The
// range's journal gets the intent first and then the outcome.
func (l *Lab) Contain(ctx context.Context, host string, isolate bool) (err error) {
	tool, act := "release_host", l.Release
	if isolate {
		tool, act = "isolate_host", l.Isolate
	}
	key, err := ledger.ControllerKey(l.services.Dirs.Keys())
	if err != nil {
		return err
	}
	dir := l.services.Dirs.Range(l.Spec.Name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	journal, err := ledger.OpenJournal(filepath.Join(dir, "operator.jsonl"), l.Spec.Name, key)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, journal.Seal()) }()

	operator := "operator"
	if account, err := user.Current(); err == nil {
		operator = account.Username
	}
	intent, err := journal.Append(operator, ledger.Intent{Tool: tool, Params: map[string]any{"host_id": host}})
	if err != nil {
		return err
	}
	failure := act(ctx, host)
	outcome := ledger.Outcome{Intent: intent, OK: failure == nil}
	if failure != nil {
		outcome.Error = failure.Error()
	}
	_, err = journal.Append(operator, outcome)
	return errors.Join(failure, err)
}
