package quick

import (
	"context"
	"fmt"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/inventory"
)

const (
	sshPort      = 22
	kerberosPort = 88
	modbusPort   = 502
)

// session is a logon, made at its host or through another.
type session struct {
	host *inventory.Host
	user string
	via  *session
}

// actor takes steps as [intruder.Actor] does, and fails where that would.
type actor struct {
	*world
	current *session
}

func (a *actor) Close() {}

func (a *actor) Do(ctx context.Context, step inventory.ScenarioStep) (intruder.Act, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry, at := step.Entry(), a.current
	if entry.LogsOn() {
		at = &session{host: a.spec.Host(step.Host), user: step.User}
	}
	act := intruder.Act{Step: step, Started: time.Now(), Host: at.host.Name}
	if entry.Logon == catalog.LogonOnward {
		at.via, act.Host = a.current, a.current.host.Name
	}
	for s := at; s != nil; s = s.via {
		act.Hosts, act.Users = append(act.Hosts, s.host.Name), append(act.Users, s.user)
	}
	sh := &shell{world: a.world, session: at, step: step, act: epoch.ActNumber(ctx)}
	if act.Err = a.answers(at); act.Err == nil && entry.LogsOn() {
		act.Err = sh.logOn()
		act.LoggedOn = act.Err == nil
	}
	if act.Err == nil {
		act.Err = sh.perform()
	}
	if act.Err == nil {
		a.current = at
	}
	return act, ctx.Err()
}

// answers says why a session, or one that it goes through, is cut.
func (w *world) answers(s *session) error {
	if s.via != nil {
		if err := w.answers(s.via); err != nil {
			return err
		}
		if err := w.reach(s.via.host, s.host, sshPort); err != nil {
			return err
		}
	}
	if slices.Contains(w.lockedOut, s.user) {
		return fmt.Errorf("logging on to %s as %s: the password is refused", s.host.Name, s.user)
	}
	return nil
}
