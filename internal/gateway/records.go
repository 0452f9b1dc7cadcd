package gateway

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/inventory"
)

// The site's records. They say what is allowed, where the other tables say what happened.
var (
	people   = newTable("people", "user_id department manager desk status")
	assets   = newTable("assets", "name kind department status summary")
	tickets  = newTable("tickets", "ticket_id category status user_id approver host_id domain subject summary")
	calendar = newTable("calendar", "entry_id category status user_id approver host_id domain subject low high starts_at ends_at summary")

	recordTables = []*table{people, assets, tickets, calendar}
)

// recordEntries returns the rows of a scenario's records, completed from the
// range. The calendar is counted from start. A record has no entities: that a
// name is on file is no evidence against it.
func recordEntries(r *inventory.Range, records inventory.ScenarioRecords, start time.Time) (entries []entry) {
	add := func(t *table, cells row) {
		id, _ := cells[t.columns[0]].(string)
		entries = append(entries, entry{t, cells, &document{id: id, kind: detect.Table(t.name), trust: ledger.Corroborated, body: cells.complete(t)}})
	}
	for _, user := range cmp.Or(r.Domain, &inventory.Domain{}).Users {
		var p inventory.ScenarioPerson
		if i := slices.IndexFunc(records.People, func(p inventory.ScenarioPerson) bool { return p.User == user.Name }); i >= 0 {
			p = records.People[i]
		}
		department := cmp.Or(append([]string{p.Department}, user.Groups...)...)
		add(people, row{"user_id": user.Name, "department": department, "manager": p.Manager, "desk": p.Desk, "status": cmp.Or(p.Status, "active")})
	}
	for _, a := range slices.Concat(unlistedHosts(r, records.Assets), records.Assets) {
		add(assets, row{"name": a.Name, "kind": a.Kind, "department": a.Department, "status": cmp.Or(a.Status, "active"), "summary": a.Summary})
	}
	for _, t := range records.Tickets {
		add(tickets, ticketRow("ticket_id", t))
	}
	for _, t := range records.Calendar {
		cells := ticketRow("entry_id", t)
		cells["low"], cells["high"] = known(t.Low), known(t.High)
		cells["starts_at"] = timestamp(start.Truncate(time.Minute).Add(time.Duration(t.Starts) * time.Minute))
		cells["ends_at"] = timestamp(start.Truncate(time.Minute).Add(time.Duration(t.Ends) * time.Minute))
		add(calendar, cells)
	}
	return entries
}

func unlistedHosts(r *inventory.Range, listed []inventory.ScenarioAsset) (hosts []inventory.ScenarioAsset) {
	for _, host := range r.Hosts {
		if slices.ContainsFunc(listed, func(a inventory.ScenarioAsset) bool { return a.Name == host.Name }) {
			continue
		}
		var roles []string
		for _, role := range host.Roles {
			roles = append(roles, string(role))
		}
		hosts = append(hosts, inventory.ScenarioAsset{Name: host.Name, Kind: "host", Summary: strings.Join(roles, ", ")})
	}
	return hosts
}

func ticketRow(idColumn string, t inventory.ScenarioTicket) row {
	return row{
		idColumn: t.ID, "category": t.Category, "status": cmp.Or(t.Status, "approved"), "user_id": t.User, "approver": t.Approver,
		"host_id": t.Host, "domain": t.Domain, "subject": t.Subject, "summary": t.Summary,
	}
}

// consulted picks the tables of records from those that a query reads.
func consulted(read []string) (names []string) {
	for _, t := range recordTables {
		if slices.Contains(read, t.name) {
			names = append(names, t.name)
		}
	}
	return names
}
