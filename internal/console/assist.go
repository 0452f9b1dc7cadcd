package console

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/playbooks"
)

// assist runs a playbook beside the people, under a name of its own.
func assist(ctx context.Context, gate *gateway.Gateway, playbook *playbooks.Playbook) error {
	if playbook == nil {
		return nil
	}
	return playbook.Run(ctx, assistant{gate.Admit(gateway.Grant{Principal: "playbook:" + playbook.Name()}), gate})
}

// assistant is a playbook's session that is never called on to report while
// play lasts. That is left to the people, since a report ends the epoch.
type assistant struct {
	*gateway.Session
	gate *gateway.Gateway
}

func (a assistant) NextAlert(ctx context.Context) (json.RawMessage, error) {
	for {
		_, changed := a.gate.Feed(0)
		alert, err := a.Session.NextAlert(ctx)
		if !errors.Is(err, io.EOF) {
			return alert, err
		}
		select {
		case <-a.gate.Done():
			return nil, &gateway.Refusal{Code: gateway.CodeEpochOver, Reason: "the epoch is over"}
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-changed:
		}
	}
}

// Approve withdraws its request as soon as somebody has done what it asks for.
func (a assistant) Approve(ctx context.Context, tool, target, reason string, evidence []string, timeout time.Duration, byDefault bool) (bool, error) {
	asking, withdraw := context.WithCancel(ctx)
	defer withdraw()
	go func() {
		defer withdraw()
		for asking.Err() == nil {
			_, changed := a.gate.Feed(0)
			if a.isDone(catalog.ActionNamed(tool), target) {
				return
			}
			select {
			case <-changed:
			case <-asking.Done():
			}
		}
	}()
	approved, err := a.Session.Approve(asking, tool, target, reason, evidence, timeout, byDefault)
	if errors.Is(err, context.Canceled) {
		err = cmp.Or(ctx.Err(), gateway.ErrNeedless)
	}
	return approved, err
}

// isDone reports whether an action would change nothing.
func (a assistant) isDone(action *catalog.Action, target string) bool {
	return action != nil && slices.Contains(a.gate.Containment().Targets(cmp.Or(action.Undoes, action.Name)), target) == (action.Undoes == "")
}
