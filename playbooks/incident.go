package playbooks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// retryPause is the time between the attempts of a query.
const retryPause = time.Second

// incident is one response at work on one alert.
type incident struct {
	*responder
	response *response
	alert    *gateway.Headline
	detail   alertDetail
	evidence map[string]*reply
	// metDenial is set if the current step came to a move that was denied on an
	// earlier alert. on_failure has run for that one, but the response still stops.
	metDenial bool
}

func (c *incident) work(ctx context.Context) error {
	for _, s := range c.response.Steps {
		c.metDenial = false
		ok, err := c.run(ctx, &s.Task)
		for i := 0; err == nil && !ok && i < len(s.OnFailure); i++ {
			_, err = c.run(ctx, &s.OnFailure[i])
		}
		if err != nil || s.Stop && (!ok || c.metDenial) {
			return err
		}
	}
	return nil
}

// run carries out a task and reports whether it went well. One that is skipped did.
func (c *incident) run(ctx context.Context, t *task) (bool, error) {
	for _, when := range t.When {
		if !when.holds(len(c.found(when.Evidence).Rows)) {
			return true, nil
		}
	}
	if t.Query != "" {
		return c.query(ctx, t)
	}
	evidence, column := t.source()
	found, ok := c.found(evidence), true
	var tried []string
	for _, row := range found.Rows {
		target := targetIn(row, column, catalog.ActionNamed(t.Action).Target)
		if target == "" || slices.Contains(tried, target) {
			continue
		}
		tried = append(tried, target)
		done, err := c.act(ctx, t, move{t.Action, target}, found)
		if err != nil {
			return false, err
		}
		ok = ok && done
	}
	return ok, nil
}

// found returns a query's reply, which is empty if the query was skipped.
func (c *incident) found(evidence string) *reply {
	if found := c.evidence[evidence]; found != nil {
		return found
	}
	return &reply{}
}

func (c *incident) query(ctx context.Context, t *task) (bool, error) {
	params := bind(alertParams, c.alert.ID, c.alert.Rule, c.alert.Host, c.alert.User, c.detail.Domain)
	for attempt := 1; ; attempt++ {
		found, err := c.call(ctx, ledger.QueryLogs, map[string]any{"sql": t.Query, "params": params})
		if err != nil {
			return false, err
		}
		if c.evidence[t.Evidence] = found; !found.OK || len(found.Rows) > 0 || attempt >= t.Attempts {
			return found.OK, nil
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// act takes one action on one target, if the guards and the approver let it.
// named is the reply that the target came from.
func (c *incident) act(ctx context.Context, t *task, m move, named *reply) (bool, error) {
	if c.needless(m) {
		c.metDenial = c.metDenial || c.denied[m]
		return true, nil
	}
	if strings.HasPrefix(m.target, catalog.OnHost("", "")) && catalog.ActionNamed(m.action).Target.Part != nil {
		return true, c.holdBack(m, "its row has no host_id")
	}
	seen, err := c.witness(ctx, m, named)
	if err != nil {
		return false, err
	}
	if !c.trusts(seen.trust) {
		return true, c.holdBack(m, fmt.Sprintf("no event that is at least %s has it in a field", c.MinTrust))
	}
	if why := c.objection(m, seen.users); why != "" {
		c.decided[m] = true
		return true, c.holdBack(m, why)
	}
	reason := fmt.Sprintf("%s: %.200s (alert %s)", c.response.Name, c.alert.Title, c.alert.ID)
	if a := t.Approval; a != nil {
		evidence := append([]string{c.alert.ID}, c.detail.EventIDs...)
		approved, err := c.gateway.Approve(ctx, m.action, m.target, reason, evidence, a.Timeout, a.Default == "approve")
		if errors.Is(err, gateway.ErrNeedless) {
			return true, nil
		}
		if err != nil || !approved {
			c.decided[m], c.denied[m] = true, true
			return false, err
		}
	}
	ok, err := c.perform(ctx, m, reason)
	if ok && t.ReleaseAfter > 0 {
		c.releases = append(c.releases, release{move{catalog.ActionNamed(m.action).Undo().Name, m.target}, time.Now().Add(t.ReleaseAfter)})
		slices.SortStableFunc(c.releases, func(a, b release) int { return a.due.Compare(b.due) })
	}
	return ok, err
}

func (c *incident) holdBack(m move, why string) error {
	return c.gateway.Note(ledger.HeldBack, c.alert.ID, fmt.Sprintf("%s %.253q: %s", m.action, m.target, why))
}
