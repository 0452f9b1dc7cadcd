package inventory

import (
	"fmt"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
)

// ScenarioRecords is the paperwork that defenders can query beside the telemetry.
type ScenarioRecords struct {
	People   []ScenarioPerson `yaml:"people,omitempty" json:"people,omitempty" doc:"The staff directory. A user of the range who is not listed is shown as active."`
	Assets   []ScenarioAsset  `yaml:"assets,omitempty" json:"assets,omitempty" doc:"The asset directory. The range's hosts are in it anyway."`
	Tickets  []ScenarioTicket `yaml:"tickets,omitempty" json:"tickets,omitempty" doc:"What people have asked for."`
	Calendar []ScenarioTicket `yaml:"calendar,omitempty" json:"calendar,omitempty" doc:"Changes, leave and whatever else has a start and an end."`
}

// ScenarioPerson is an entry of the staff directory.
type ScenarioPerson struct {
	User       string `yaml:"user" json:"user" required:"true" doc:"The person's account."`
	Department string `yaml:"department,omitempty" json:"department,omitempty" doc:"The default is the account's first group."`
	Manager    string `yaml:"manager,omitempty" json:"manager,omitempty" doc:"The account of whoever approves the person's requests."`
	Desk       string `yaml:"desk,omitempty" json:"desk,omitempty" doc:"The host at which the person works."`
	Status     string `yaml:"status,omitempty" json:"status,omitempty" doc:"Such as notice. The default is active."`
}

// ScenarioAsset is an entry of the asset directory.
type ScenarioAsset struct {
	Name       string `yaml:"name" json:"name" required:"true" doc:"A host's, a file's or a domain's name."`
	Kind       string `yaml:"kind" json:"kind" required:"true" enum:"host,file,service" doc:"A service is a domain outside the range."`
	Department string `yaml:"department,omitempty" json:"department,omitempty" doc:"Whose it is."`
	Status     string `yaml:"status,omitempty" json:"status,omitempty" doc:"Such as retired. The default is active."`
	Summary    string `yaml:"summary,omitempty" json:"summary,omitempty" doc:"What it is for."`
}

// ScenarioTicket is a ticket, or an entry of the calendar.
type ScenarioTicket struct {
	ID       string `yaml:"id" json:"id" required:"true" doc:"Names it to defenders."`
	Category string `yaml:"category" json:"category" required:"true" doc:"What sort of thing it allows or announces."`
	Status   string `yaml:"status,omitempty" json:"status,omitempty" doc:"Such as rejected. The default is approved."`
	User     string `yaml:"user,omitempty" json:"user,omitempty" doc:"Whom it is for."`
	Approver string `yaml:"approver,omitempty" json:"approver,omitempty" doc:"Who decided on it."`
	Host     string `yaml:"host,omitempty" json:"host,omitempty" doc:"The host that it covers."`
	Domain   string `yaml:"domain,omitempty" json:"domain,omitempty" doc:"The domain that it covers."`
	Subject  string `yaml:"subject,omitempty" json:"subject,omitempty" doc:"The file, account or other record that it covers."`
	Low      int    `yaml:"low,omitempty" json:"low,omitempty" doc:"The lowest setpoint that it covers."`
	High     int    `yaml:"high,omitempty" json:"high,omitempty" doc:"The highest setpoint that it covers."`
	Starts   int    `yaml:"starts,omitempty" json:"starts,omitempty" doc:"In the calendar, minutes after the epoch's start; -60 is an hour before it."`
	Ends     int    `yaml:"ends,omitempty" json:"ends,omitempty" doc:"In the calendar, minutes after the epoch's start."`
	Summary  string `yaml:"summary,omitempty" json:"summary,omitempty" doc:"Free text."`
}

// maxMinutes keeps the calendar within ten years of the epoch.
const maxMinutes = 10 * 366 * 24 * 60

func (r *ScenarioRecords) check(doc *yamlfile.Doc) {
	seen := map[string]bool{}
	once := func(path, kind, name string) {
		if key := kind + " " + strings.ToLower(name); seen[key] {
			doc.Problemf(path, "the %s %q is listed twice", kind, name)
		} else {
			seen[key] = true
		}
	}
	for i, person := range r.People {
		once(fmt.Sprintf("records.people[%d].user", i), "user", person.User)
	}
	for i, asset := range r.Assets {
		once(fmt.Sprintf("records.assets[%d].name", i), "asset", asset.Name)
	}
	for i, t := range slices.Concat(r.Tickets, r.Calendar) {
		path, dated := fmt.Sprintf("records.tickets[%d]", i), i >= len(r.Tickets)
		if dated {
			path = fmt.Sprintf("records.calendar[%d]", i-len(r.Tickets))
		}
		checkWord(doc, path+".id", t.ID)
		once(path+".id", "id", t.ID)
		switch {
		case t.Low > t.High:
			doc.Problemf(path+".low", "got %d, which is above high, %d", t.Low, t.High)
		case !dated && (t.Starts != 0 || t.Ends != 0):
			doc.Problemf(path, "a ticket has no start or end; put it in the calendar")
		case dated && (t.Ends <= t.Starts || t.Starts < -maxMinutes || t.Ends > maxMinutes):
			doc.Problemf(path, "want minutes from the epoch's start, with ends after starts and both within ten years")
		}
	}
}

// references passes each name of a host, a user or a domain to add.
func (r *ScenarioRecords) references(add func(kind *catalog.Target, name *string, hearsay bool, path string, args ...any)) {
	for i := range r.People {
		p := &r.People[i]
		add(catalog.User, &p.User, false, "records.people[%d].user", i)
		add(catalog.User, &p.Manager, false, "records.people[%d].manager", i)
		add(catalog.Host, &p.Desk, false, "records.people[%d].desk", i)
	}
	for i := range r.Assets {
		if kind := map[string]*catalog.Target{"host": catalog.Host, "service": catalog.Domain}[r.Assets[i].Kind]; kind != nil {
			add(kind, &r.Assets[i].Name, false, "records.assets[%d].name", i)
		}
	}
	for n, list := range [][]ScenarioTicket{r.Tickets, r.Calendar} {
		for i := range list {
			t, path := &list[i], fmt.Sprintf("records.%s[%d]", []string{"tickets", "calendar"}[n], i)
			add(catalog.User, &t.User, false, "%s.user", path)
			add(catalog.User, &t.Approver, false, "%s.approver", path)
			add(catalog.Host, &t.Host, false, "%s.host", path)
			add(catalog.Domain, &t.Domain, false, "%s.domain", path)
		}
	}
}
