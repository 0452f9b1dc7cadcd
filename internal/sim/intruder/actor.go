// Package intruder plays a scenario's intruder and its benign users inside the guests.
//
// Both are an [Actor]: a chain of SSH logons with domain accounts. The first
// logon is made on the host itself, and each further one through the logon
// before it, across the range's network. An actor knows nothing of containment:
// its step fails when the guest, the network or the directory makes it fail.
package intruder

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// World is the range that actors play in.
type World struct {
	Range    *inventory.Range
	Machines remote.Machines
	// Password returns a domain account's password as it is at the baseline.
	Password func(user string) (string, error)
}

// Act is one attempt at a step.
type Act struct {
	Step    inventory.ScenarioStep
	Started time.Time
	// Host is where the step ran, or for a move where it set out from.
	Host string
	// Hosts and Users are those of the logons that the step went through or tried.
	Hosts, Users []string
	// LoggedOn is set if the step's own logon was accepted, whatever followed.
	LoggedOn bool
	// Err says why the step failed in the guest, or is nil.
	Err error
}

// signalled is the exit status above which a signal has ended the command.
const signalled = 128

// unreachable marks a failure of labctl's own way into a guest, which says nothing about a step.
type unreachable struct{ error }

// Actor takes steps one at a time, and keeps its logons between them.
type Actor struct {
	world   World
	current *logon
	all     []*logon
}

// NewActor returns an actor that is logged on nowhere.
func NewActor(world World) *Actor { return &Actor{world: world} }

// Close ends the actor's logons.
func (a *Actor) Close() {
	for _, l := range slices.Backward(a.all) {
		l.drop()
	}
}

// Do attempts a step of a bound scenario. The error is for a fault of the
// infrastructure; the step's own failure is in the Act.
func (a *Actor) Do(ctx context.Context, step inventory.ScenarioStep) (Act, error) {
	act := Act{Step: step, Started: time.Now()}
	at := a.logonFor(step)
	act.Host = at.host.Name
	if step.Entry().Logon == catalog.LogonOnward {
		act.Host = at.via.host.Name
	}
	for l := at; l != nil; l = l.via {
		act.Hosts, act.Users = append(act.Hosts, l.host.Name), append(act.Users, l.user)
	}
	if act.Err = at.open(ctx); act.Err == nil {
		act.LoggedOn = step.Entry().LogsOn()
		act.Err = a.perform(ctx, at, step)
	}
	if act.Err == nil {
		a.current = at
	}
	if fault := (unreachable{}); errors.As(act.Err, &fault) {
		return act, fmt.Errorf("step %s: %w", step.ID, fault.error)
	}
	return act, ctx.Err()
}

func (a *Actor) logonFor(step inventory.ScenarioStep) *logon {
	if !step.Entry().LogsOn() {
		return a.current
	}
	l := &logon{world: &a.world, host: a.world.Range.Host(step.Host), user: step.User}
	if step.Entry().Logon == catalog.LogonOnward {
		l.via = a.current
	}
	a.all = append(a.all, l)
	return l
}

func (a *Actor) perform(ctx context.Context, at *logon, step inventory.ScenarioStep) error {
	dc := at.controller()
	to := peers{dc: dc.Name + "." + a.world.Range.Domain.Name}
	if !step.Entry().LogsOn() && step.Host != "" {
		to.plc, _ = a.world.Range.Route(at.host, a.world.Range.Host(step.Host), modbusPort)
	}
	system := systemOf(at.host)
	if step.Entry().UsesCanary() {
		content := fmt.Sprintf("%x,%s,made-up data for a training range\n", sha256.Sum256([]byte(step.File)), step.File)
		if err := put(ctx, at.machine(), system.canaries+step.File, 0o644, content); err != nil {
			return unreachable{fmt.Errorf("placing the canary %s on %s: %w", step.File, at.host.Name, err)}
		}
	}
	if err := at.grant(ctx, step); err != nil {
		return unreachable{fmt.Errorf("giving %s the right to %s: %w", at.user, step.Do, err)}
	}
	receipt := system.receipts + rand.Text()
	status, err := at.run(ctx, system.shell, system.input(step, to, receipt))
	if step.Entry().OnlyLogsOn && (err != nil || status.Status > signalled) {
		return nil
	}
	if err == nil {
		return status.Err()
	}
	// A defender may cut the connection on the very alert that the finished step raised.
	found, fault := ask(ctx, at.machine(), remote.Command{Args: append(slices.Clone(system.exists), receipt)})
	switch {
	case fault != nil:
		return unreachable{fmt.Errorf("asking %s how the step ended: %w", at.host.Name, fault)}
	case found.Status == 0:
		return nil
	}
	return err
}

// Techniques returns the ATT&CK techniques that the act stands in for.
func (a Act) Techniques() []string { return a.Step.Entry().Techniques }

// String says in a few words what was attempted, and why it failed if it did.
func (a Act) String() string {
	words := []string{string(a.Step.Do)}
	for _, part := range [][2]string{{"", a.Step.File}, {"for ", a.Step.Account}, {"to ", a.Step.Domain}, {"at ", a.Step.Host}} {
		if part[1] != "" {
			words = append(words, part[0]+part[1])
		}
	}
	words = append(words, "as "+a.Users[0])
	if a.Host != a.Step.Host {
		words = append(words, "from "+a.Host)
	}
	if a.Err != nil {
		words = append(words, "failed: "+a.Err.Error())
	}
	return strings.Join(words, " ")
}
