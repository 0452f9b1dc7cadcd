package standard

import (
	"path"
	"strings"
)

// flaw makes a record fall short. It draws nothing, as only one twin calls it.
type flaw func(*ticket)

// window is a stretch of the calendar, in minutes from the epoch's start.
type window struct{ starts, ends int }

func (w window) on(t *ticket) { t.Starts, t.Ends = w.starts, w.ends }

// now and notNow keep two hours clear of their edge, so that no epoch outlasts the difference.
func (sc *scene) now() window { return window{-sc.between(30, 600), sc.between(120, 600)} }

func (sc *scene) notNow() window {
	near, length := sc.between(120, 1500), sc.between(150, 1200)
	return pick(sc.random, []window{{near, near + length}, {-near - length, -near}})
}

// allow files a ticket for a person, approved by their manager.
func (sc *scene) allow(p *person, t ticket, spoil flaw) {
	t.User, t.Approver = p.User, p.Manager
	sc.enter(&sc.records.Tickets, "TKT", t, spoil, nil)
}

// plan is allow for a calendar entry that holds now. It returns the entry's id.
func (sc *scene) plan(p *person, t ticket, spoil flaw) string {
	t.User, t.Approver = p.User, p.Manager
	sc.now().on(&t)
	return sc.enter(&sc.records.Calendar, "CAL", t, spoil, sc.notNow().on)
}

// note puts an entry in the calendar that allows nothing, such as leave.
func (sc *scene) note(p *person, t ticket, when window) {
	t.ID, t.User, t.Approver = sc.id("CAL"), p.User, p.Manager
	when.on(&t)
	sc.records.Calendar = append(sc.records.Calendar, t)
}

// enter files a record beside a useless one like it. A flawed record is thus
// no sign of an intruder: only the want of a sound one is.
func (sc *scene) enter(list *[]ticket, prefix string, t ticket, spoil, outdate flaw) string {
	flaws := []flaw{
		func(t *ticket) { t.Status = "rejected" },
		func(t *ticket) { t.Status = "cancelled" },
		func(t *ticket) { t.Approver = t.User },
	}
	if outdate != nil {
		flaws = append(flaws, outdate)
	}
	if other := sc.name(); t.Subject != "" && t.Category != "handover" && t.Category != "group" {
		flaws = append(flaws, func(t *ticket) { t.Subject = other + t.Subject[len(stem(t.Subject)):] })
	}
	useless := t
	pick(sc.random, flaws)(&useless)
	t.ID, useless.ID = sc.id(prefix), sc.id(prefix)
	if spoil != nil {
		spoil(&t)
	}
	*list = append(*list, t, useless)
	return t.ID
}

func stem(file string) string { return strings.TrimSuffix(file, path.Ext(file)) }
