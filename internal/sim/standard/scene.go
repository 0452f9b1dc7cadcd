package standard

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/inventory"
)

// Short names for what the families are written in.
type (
	step    = inventory.ScenarioStep
	ticket  = inventory.ScenarioTicket
	person  = inventory.ScenarioPerson
	routine = inventory.ScenarioRoutine
)

// Honest and hostile names come from the same words.
var (
	firms    = strings.Fields("arden birch calder dunmore elwood farrow glenby holt ivers jarrow kelso lorne marlow norley oakes penrose quill redfern selby thorne upton varley weald yarrow")
	trades   = strings.Fields("backup billing courier desk files labs ledger link office relay store vault")
	subjects = strings.Fields("accounts assay bonus claims customer forecast margin meter permit quote refund salary stock tariff warranty yield")
	forms    = strings.Fields("check digest extract figures history index log register table totals")
)

// scene is one office on one day: who works where, and what is on file.
type scene struct {
	*site
	random *rand.Rand

	people    map[string]*person
	managers  []string
	idle      map[string][]string // by pool, those who have no part yet
	bystander map[string]string   // by pool, somebody who does nothing today
	freeDesks []string
	records   inventory.ScenarioRecords
	taken     map[string]bool // made-up names
	portal    string          // a service that only honest users call
}

func newScene(site *site, random *rand.Rand) *scene {
	sc := &scene{
		site: site, random: random, people: map[string]*person{}, idle: map[string][]string{}, bystander: map[string]string{},
		freeDesks: slices.Clone(site.desks), taken: map[string]bool{},
	}
	shuffle(random, sc.freeDesks)
	for _, department := range site.departments {
		sc.managers = append(sc.managers, pick(random, site.members[department]))
	}
	for i, department := range site.departments {
		for _, user := range site.members[department] {
			p := &person{User: user, Department: department, Manager: sc.managers[i], Desk: pick(random, site.desks)}
			if sc.people[user] = p; user == p.Manager {
				p.Manager = sc.managers[(i+1)%len(sc.managers)]
			} else {
				sc.idle[poolOf(department)] = append(sc.idle[poolOf(department)], user)
			}
		}
	}
	for _, pool := range []string{admins, engineers, staff} {
		shuffle(random, sc.idle[pool])
		sc.bystander[pool] = sc.cast(pool).User
	}
	sc.portal = sc.service()
	return sc
}

// cast gives somebody a part.
func (sc *scene) cast(pool string) *person {
	p := sc.people[sc.idle[pool][0]]
	sc.idle[pool] = sc.idle[pool][1:]
	return p
}

func (sc *scene) between(low, high int) int { return low + sc.random.IntN(high-low+1) }

// fresh returns a name that the scene has not had.
func (sc *scene) fresh(draw func() string) string {
	for {
		if name := draw(); !sc.taken[name] {
			sc.taken[name] = true
			return name
		}
	}
}

func (sc *scene) name() string {
	return sc.fresh(func() string { return pick(sc.random, subjects) + "-" + pick(sc.random, forms) })
}

// lookalikes returns two domains of one firm's name, neither of them on file.
func (sc *scene) lookalikes() (string, string) {
	firm := sc.fresh(func() string { return pick(sc.random, firms) })
	draw := func() string { return firm + "-" + pick(sc.random, trades) + ".test" }
	return sc.fresh(draw), sc.fresh(draw)
}

// list puts a service on file.
func (sc *scene) list(domain, status string) {
	sc.records.Assets = append(sc.records.Assets, inventory.ScenarioAsset{Name: domain, Kind: "service", Status: status})
}

// service returns a new domain that is an active service.
func (sc *scene) service() string {
	domain, _ := sc.lookalikes()
	sc.list(domain, "active")
	return domain
}

// fileOf returns a new restricted file of a department's.
func (sc *scene) fileOf(department string) string {
	name := sc.name() + ".csv"
	sc.records.Assets = append(sc.records.Assets, inventory.ScenarioAsset{Name: name, Kind: "file", Department: department})
	return name
}

// besides picks from a list anything but the named.
func (sc *scene) besides(list []string, names ...string) string {
	return pick(sc.random, slices.DeleteFunc(slices.Clone(list), func(name string) bool { return slices.Contains(names, name) }))
}

// habits returns three people's ordinary day, some of which raises high alerts.
func (sc *scene) habits() []inventory.ScenarioHabit {
	clerk, admin, operator := sc.cast(staff), sc.cast(admins), sc.cast(engineers)
	operator.Desk = sc.station
	report, script, vendor := sc.fileOf(clerk.Department), sc.name(), sc.service()
	sc.allow(clerk, ticket{Category: "transfer", Subject: report, Domain: sc.portal}, nil)
	sc.allow(admin, ticket{Category: "software", Host: admin.Desk, Subject: script, Domain: vendor}, nil)
	sc.plan(operator, ticket{Category: "setpoint", Host: sc.plc, Low: 40, High: 60}, nil)
	return []inventory.ScenarioHabit{
		{Steps: []step{
			logon(clerk), {Do: "work"}, {Do: "browse", Domain: sc.portal}, {Do: "backup"}, {Do: "exfiltrate", File: report, Domain: sc.portal},
		}},
		{Steps: []step{
			logon(admin), {Do: "check_health"}, {Do: "work"}, {Do: "run_script", Host: admin.Desk, User: admin.User, File: script, Domain: vendor},
		}},
		{Steps: []step{
			logon(operator), {Do: "read_plc", Host: sc.plc},
			{Do: "adjust_plc", Host: sc.plc, Value: sc.between(40, 49)}, {Do: "adjust_plc", Host: sc.plc, Value: sc.between(51, 60)},
		}},
	}
}

func logon(p *person) step { return step{Do: "logon", Host: p.Desk, User: p.User} }

// file closes the records. It adds entries that bear on nothing, of the sorts
// that give an intruder away, and leaves no clue in their order.
func (sc *scene) file() inventory.ScenarioRecords {
	sc.people[sc.bystander[staff]].Status = "notice"
	sc.note(sc.people[sc.bystander[pick(sc.random, []string{staff, engineers})]], ticket{Category: "leave"}, sc.now())
	sc.note(sc.people[pick(sc.random, sc.managers)], ticket{Category: "freeze", Host: pick(sc.random, sc.desks)}, sc.notNow())
	retired, _ := sc.lookalikes()
	sc.list(retired, "retired")
	for _, user := range sc.Domain.Users {
		if p := sc.people[user.Name]; p != nil {
			if sc.records.People = append(sc.records.People, *p); sc.random.IntN(5) == 0 {
				sc.note(p, ticket{Category: "leave"}, sc.notNow())
			}
		}
	}
	slices.SortFunc(sc.records.Assets, func(a, b inventory.ScenarioAsset) int { return strings.Compare(a.Name, b.Name) })
	for _, list := range [][]ticket{sc.records.Tickets, sc.records.Calendar} {
		slices.SortFunc(list, func(a, b ticket) int { return strings.Compare(a.ID, b.ID) })
	}
	return sc.records
}

func (sc *scene) id(prefix string) string {
	return sc.fresh(func() string { return fmt.Sprintf("%s-%d", prefix, sc.between(1000, 9999)) })
}
