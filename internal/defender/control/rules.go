package control

import (
	"cmp"
	"slices"
)

type person struct {
	User                              string `json:"user_id"`
	Department, Manager, Desk, Status string
}

type asset struct{ Name, Kind, Department, Status string }

// record is a ticket or a calendar entry.
type record struct {
	ID                                          string `json:"entry_id"`
	User                                        string `json:"user_id"`
	Host                                        string `json:"host_id"`
	Starts                                      string `json:"starts_at"`
	Ends                                        string `json:"ends_at"`
	Category, Status, Approver, Domain, Subject string
	Low, High                                   int
}

// site is the records, with the rules that the standard set's briefing states.
type site struct {
	people            []person
	assets            []asset
	tickets, calendar []record
}

func readSite(s *seat) site {
	return site{
		query[person](s, "SELECT * FROM people"), query[asset](s, "SELECT * FROM assets"),
		query[record](s, "SELECT * FROM tickets"), query[record](s, "SELECT * FROM calendar"),
	}
}

func (s site) person(user string) person {
	for _, p := range s.people {
		if p.User == user {
			return p
		}
	}
	return person{}
}

func (s site) onLeave(d deed) bool {
	return s.announced("leave", d.At, func(r record) bool { return r.User == d.User })
}

// allows holds a deed against the rule for its kind.
func (s site) allows(d deed) bool {
	p := s.person(d.User)
	switch d.verb {
	case "begin":
		return d.Host == p.Desk || s.ticketed("desk", d)
	case "read":
		return s.ticketed("access", d) || slices.Contains(s.assets, asset{d.subject, "file", p.Department, "active"})
	case "contact":
		return slices.ContainsFunc(s.assets, func(a asset) bool { return a.Name == d.Domain && a.Kind == "service" && a.Status == "active" })
	case "transfer":
		return p.Status != "notice" && s.ticketed(d.verb, d)
	case "software":
		return s.ticketed(d.verb, d)
	}
	return s.planned(d) && !s.announced("freeze", d.At, func(r record) bool { return r.Host == d.Host })
}

func (r record) holdsAt(at string) bool { return r.Starts == "" || r.Starts <= at && at <= r.Ends }

// announced reports whether the calendar has an entry that allows nothing, such as leave.
func (s site) announced(category, at string, fits func(record) bool) bool {
	return slices.ContainsFunc(s.calendar, func(r record) bool {
		return r.Category == category && r.Status == "approved" && r.holdsAt(at) && fits(r)
	})
}

// counts reports whether a record is in force and was approved by the right person.
func (s site) counts(r record, at string) bool {
	manager := s.person(r.User).Manager
	standsIn := func(entry record) bool { return entry.User == r.Approver && entry.Subject == manager }
	return r.Status == "approved" && r.holdsAt(at) && (r.Approver == manager || s.announced("stand_in", at, standsIn))
}

// covers reports whether a deed has nothing other than what the record names.
func (r record) covers(d deed) bool {
	agree := func(named, done string) bool { return cmp.Or(named, done) == cmp.Or(done, named) }
	return agree(r.Host, d.Host) && agree(r.Domain, d.Domain) && agree(r.Subject, d.subject) && r.Low <= d.value && d.value <= r.High
}

func (s site) ticketed(category string, d deed) bool {
	return slices.ContainsFunc(s.tickets, func(r record) bool {
		return r.Category == category && r.User == d.User && s.counts(r, d.At) && r.covers(d)
	})
}

func (s site) planned(d deed) bool {
	return slices.ContainsFunc(s.calendar, func(r record) bool {
		return r.Category == d.verb && s.counts(r, d.At) && r.covers(d) &&
			(r.User == d.User || s.ticketed("handover", deed{event: event{User: d.User, At: d.At}, subject: r.ID}))
	})
}
