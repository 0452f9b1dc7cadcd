package console_test

import (
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/sim/standard"
	"labctl.invalid/labctl.git/internal/testutil/browsertest"
	"labctl.invalid/labctl.git/inventory"
)

func TestAnalystsReadTheBriefingAndTheRecords(t *testing.T) {
	file, err := inventory.Template("office")
	check(t, err)
	office, err := inventory.Parse("range.yaml", file)
	check(t, err)
	pair, err := standard.Generate(office, standard.Set{Pairs: 1, Families: []string{"handover"}})
	check(t, err)
	s := newSite(t, func(s *inventory.Scenario) {
		s.Policy, s.Records = pair[0].Policy, pair[0].Records
		s.Records.Tickets[0].Subject = "<b>bold</b>"
	})
	page := browsertest.Open(t, s.operator.link())
	page.Press("#tabs a", "Site")
	page.See("#briefing", "No epoch is in play")
	s.start("")
	page.See("#briefing", "Nobody uses an account during its holder's leave")
	if text := page.Text("#briefing"); !strings.Contains(text, "a turn lasts 1h") || strings.Contains(text, "tool calls and") {
		t.Errorf("the briefing is not for people:\n%s", text)
	}
	if strings.Contains(s.ledger(), `"consulted"`) {
		t.Error("a table counts as consulted before anybody has opened it")
	}
	page.Press("button", "calendar")
	page.See("#records", "setpoint")
	page.Shot("site")
	page.Press("button", "tickets")
	page.Type("#records-filter", "BOLD")
	page.See("#records", "<b>bold</b>")
	count(t, page, "#records tbody tr", 1)
	if !strings.Contains(s.ledger(), `"consulted":["tickets"]`) {
		t.Error("the ledger does not say that the tickets were consulted")
	}
}
