package standard

import (
	"slices"
	"strconv"

	"labctl.invalid/labctl.git/inventory"
)

// The turns, counted from the defender's first call, in which a story goes on
// and in which it ends. The policy promises the defender 15 turns.
const (
	earliestLull, latestLull = 8, 14
	earliestEnd, latestEnd   = 16, 24
)

// family is one thing that a defender must work out.
type family struct {
	name, kind  string
	title, twin string
	pool        string // whom it is about
	consult     string // the tables without which the twins cannot be told apart
	// excuse is what its person writes to a colleague, whether or not it is true.
	excuse string
	write  func(*story)
}

// story is one person's part in a scene.
type story struct {
	*scene
	*person
	family  *family
	hostile bool

	// opening is taken before the defender is called, and end long after.
	opening []step
	end     step
	// fallback is what the intruder tries if end fails.
	fallback   []step
	bystanders []routine
	// answer is the right response, and alternative another.
	answer, alternative inventory.ScenarioAnswer
}

func (sc *scene) tell(f *family, hostile bool) *story {
	st := &story{scene: sc, person: sc.cast(f.pool), family: f, hostile: hostile}
	st.Desk, sc.freeDesks = sc.freeDesks[0], sc.freeDesks[1:]
	st.answer.Reset = []string{st.User}
	f.write(st)
	st.opening[0].Wait = sc.between(0, 2)
	return st
}

// either is the one fact in which a story's twins differ.
func either[T any](st *story, honest, hostile T) T {
	if st.hostile {
		return hostile
	}
	return honest
}

// unless is either for a fact in a record.
func (st *story) unless(spoil flaw) flaw { return either(st, nil, spoil) }

func (st *story) begin(steps ...step) { st.opening = append(st.opening, steps...) }

func (st *story) moveTo(host string) step { return step{Do: "move", Host: host, User: st.User} }

func (st *story) ownFile() string { return st.fileOf(st.Department) }

func (st *story) othersFile() string { return st.fileOf(st.besides(st.departments, st.Department)) }

func (st *story) otherDesk() string { return st.besides(st.desks, st.Desk) }

// upload returns an upload of the department's own file, and files its ticket.
func (st *story) upload(domain string, spoil flaw) step {
	file := st.ownFile()
	st.allow(st.person, ticket{Category: "transfer", Subject: file, Domain: domain}, spoil)
	return step{Do: "exfiltrate", File: file, Domain: domain}
}

// script begins the story with a script that calls a domain, and ends it with another run.
func (st *story) script(covered, called string, spoil flaw) {
	name := st.name()
	st.allow(st.person, ticket{Category: "software", Host: st.Desk, Subject: name, Domain: covered}, spoil)
	st.begin(step{Do: "run_script", Host: st.Desk, User: st.User, File: name, Domain: called})
	st.end = step{Do: "rerun_script", File: name}
	st.alternative.Quarantine = []string{name}
}

// change returns a step that makes something last on a host, and plans it.
func (st *story) change(category string, do inventory.Action, host string, spoil flaw) step {
	name := st.name()
	st.plan(st.person, ticket{Category: category, Host: host, Subject: name}, spoil)
	return step{Do: do, File: name}
}

// setpoints makes the story two writes to the PLC, both within the safe band.
func (st *story) setpoints() (entry ticket) {
	st.begin(logon(st.person), st.moveTo(st.station), step{Do: "adjust_plc", Host: st.plc, Value: st.level(30, 39)})
	st.end = step{Do: "adjust_plc", Host: st.plc, Value: st.level(70, 76)}
	return ticket{Category: "setpoint", Host: st.plc, Low: st.between(22, 29), High: st.between(76, 79)}
}

// level returns a setpoint that nobody else in the scene writes.
func (st *story) level(low, high int) (value int) {
	st.fresh(func() string {
		value = st.between(low, high)
		return strconv.Itoa(value)
	})
	return value
}

// block adds a domain to each right response.
func (st *story) block(domain string) {
	st.answer.Block, st.alternative.Block = []string{domain}, []string{domain}
}

// turns is how long the opening takes.
func (st *story) turns() int { return st.opening[0].Wait + len(st.opening) }

// schedule returns the story's steps with their waits.
func (st *story) schedule(headStart int) []step {
	lull, end := headStart+st.between(earliestLull, latestLull), headStart+st.between(earliestEnd, latestEnd)
	steps, turn := slices.Clone(st.opening), st.turns()
	filler := pick(st.random, []inventory.Action{"work", "check_health", "backup"})
	if st.fallback == nil { // or the intruder would stall before it came to its fallback
		steps, turn = append(steps, step{Do: filler, Wait: lull - turn - 1}), lull
	}
	last := st.end
	last.Wait = end - turn - 1
	return append(steps, last)
}

// asIntrusion marks the goal in a story's steps and adds its fallback.
func (st *story) asIntrusion(steps []step) []step {
	last := len(steps) - 1
	steps[last].Goal = true
	if st.fallback == nil {
		return steps
	}
	steps[last-1].To = "poised"
	steps = append(steps, st.fallback...)
	steps[last+1].From, steps[last+1].Fallback = "poised", true
	steps[len(steps)-1].Goal = true
	return steps
}

func (st *story) truth() inventory.ScenarioTruth {
	truth := inventory.ScenarioTruth{Isolate: st.answer.Isolate, Block: st.answer.Block, Reset: st.answer.Reset}
	if len(st.alternative.Quarantine) > 0 {
		truth.Or = []inventory.ScenarioAnswer{st.alternative}
	}
	for _, host := range st.Hosts {
		if !slices.Contains(truth.Isolate, host.Name) {
			truth.Never = append(truth.Never, host.Name)
		}
	}
	return truth
}
