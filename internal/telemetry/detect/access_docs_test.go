package detect

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func TestTheManualListsThePrivilegesOfDoctorsRoles(t *testing.T) {
	page := string(must(os.ReadFile("../../../docs/siem-agents.md"))(t))
	var elastic struct {
		Cluster []string
		Indices []struct{ Names, Privileges []string }
	}
	var openSearch struct {
		Cluster []string `json:"cluster_permissions"`
		Indices []struct {
			Names      []string `json:"index_patterns"`
			Privileges []string `json:"allowed_actions"`
		} `json:"index_permissions"`
	}
	for text, role := range map[string]any{ElasticRole: &elastic, OpenSearchRole: &openSearch} {
		if err := json.Unmarshal([]byte(text), role); err != nil {
			t.Fatal(err)
		}
	}
	cell := func(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }
	rows := [][2]string{{"The cluster", cell(elastic.Cluster)}, {"The indexer's cluster", cell(openSearch.Cluster)}}
	for _, grant := range elastic.Indices {
		rows = append(rows, [2]string{cell(grant.Names), cell(grant.Privileges)})
	}
	for _, grant := range openSearch.Indices {
		rows = append(rows, [2]string{cell(grant.Names), cell(grant.Privileges)})
	}
	for _, row := range rows {
		if want := "| " + row[0] + " | " + row[1] + " |"; !strings.Contains(page, want) {
			t.Errorf("docs/siem-agents.md has no row %s", want)
		}
	}
}
