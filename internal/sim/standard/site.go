package standard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/inventory"
)

// The pools that people are drawn from. Any department but the first two is office staff.
const (
	admins    = "IT"
	engineers = "Engineering"
	staff     = "another group"
)

// storiesPerScene is also the number of workstations that a scene needs.
const storiesPerScene = 4

// site is what a range offers the set.
type site struct {
	*inventory.Range
	desks                []string
	server, station, plc string
	departments          []string
	members              map[string][]string // users by department
}

func poolOf(department string) string {
	for _, pool := range []string{admins, engineers} {
		if strings.EqualFold(department, pool) {
			return pool
		}
	}
	return staff
}

// survey finds the set's parts in a range, or says what it lacks.
func survey(r *inventory.Range) (*site, error) {
	s, domain := &site{Range: r, members: map[string][]string{}}, cmp.Or(r.Domain, &inventory.Domain{})
	for _, host := range r.HostsThat(catalog.JoinsDomain) {
		switch {
		case host.Is(catalog.ShowsProcess):
			s.station = host.Name
		case slices.ContainsFunc(domain.Shares, func(share inventory.Share) bool { return share.Host == host.Name }):
			s.server = host.Name
		default:
			s.desks = append(s.desks, host.Name)
		}
	}
	if plcs := r.HostsThat(catalog.RunsProcess); len(plcs) > 0 {
		s.plc = plcs[0].Name
	}
	free := map[string]int{} // people who manage nobody
	for _, user := range domain.Users {
		if len(user.Groups) == 0 {
			continue
		}
		department := user.Groups[0]
		if s.members[department] = append(s.members[department], user.Name); len(s.members[department]) == 1 {
			s.departments = append(s.departments, department)
		} else {
			free[poolOf(department)]++
		}
	}
	var lacks []string
	need := func(met bool, format string, args ...any) {
		if !met {
			lacks = append(lacks, fmt.Sprintf(format, args...))
		}
	}
	need(len(s.desks) >= storiesPerScene, "%d workstations", storiesPerScene)
	need(s.server != "", "a member with a share")
	need(s.station != "" && s.plc != "", "a PLC, and an HMI that is a member")
	// Each pool also fills a habit and a bystander, and an office story may take two more people.
	need(free[admins] >= storiesPerScene+2, "%d users in the group %s", storiesPerScene+3, admins)
	need(free[engineers] >= storiesPerScene+2, "%d users in the group %s", storiesPerScene+3, engineers)
	need(free[staff] >= 2*storiesPerScene+2, "%d users in other groups, beside a manager for each", 2*storiesPerScene+2)
	if len(lacks) > 0 {
		return nil, fmt.Errorf("%s: the standard set needs %s; write a range that has them with 'labctl init --template office'", r.Path, strings.Join(lacks, "; "))
	}
	return s, nil
}
