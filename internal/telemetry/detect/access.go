package detect

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/source"
	"labctl.invalid/labctl.git/inventory"
)

// CheckAccess returns what labctl needs of the cluster and its account may not
// do. It changes nothing: each request names something that does not exist, or
// is invalid in a way that the cluster finds only after it has checked the
// privilege. OpenSearch has no way to ask about privileges.
func (s *Store) CheckAccess(ctx context.Context) (lacking []string, err error) {
	for _, trial := range s.accessTrials() {
		var bulk struct {
			Items []map[string]struct{ Status int }
		}
		err := s.client.Do(ctx, trial.request, &bulk)
		switch status := search.Status(err); {
		case status == http.StatusForbidden, len(bulk.Items) > 0 && bulk.Items[0]["delete"].Status == http.StatusForbidden:
			lacking = append(lacking, trial.what)
		case err != nil && (status == 0 || status == http.StatusUnauthorized):
			return nil, err
		}
	}
	return lacking, nil
}

type accessTrial struct {
	what    string
	request esapi.Request
}

func (s *Store) accessTrials() []accessTrial {
	everything := func() search.Object { return search.Object{"query": search.Object{"match_all": search.Object{}}} }
	reading := func(name string, index []string) []accessTrial {
		return []accessTrial{
			{"search " + name, esapi.SearchRequest{Index: index}},
			{"read the mappings of " + name, esapi.IndicesGetRequest{Index: index}},
		}
	}
	own := []string{"labctl-epoch." + s.rng.Name + ".absent"}
	trials := append(reading("labctl-*", own), []accessTrial{
		{"ask for its version", esapi.InfoRequest{}},
		{"make index templates", esapi.IndicesPutIndexTemplateRequest{Name: own[0], Body: search.Body(search.Object{"index_patterns": own, "composed_of": own})}},
		{"create labctl-*", esapi.IndicesCreateRequest{Index: own[0], Body: search.Body(search.Object{"settings": search.Object{"no_such_setting": 1}})}},
		// OpenSearch notices the missing index first. There the next trial stands for writing.
		{"write to labctl-*", esapi.BulkRequest{Index: own[0], Body: strings.NewReader(`{"delete":{"_id":"absent"}}` + "\n")}},
		{"delete from labctl-*", esapi.DeleteByQueryRequest{Index: own, Body: search.Body(everything())}},
		{"refresh labctl-*", esapi.IndicesRefreshRequest{Index: own}},
		{"flush labctl-*", esapi.IndicesFlushRequest{Index: own}},
		{"delete labctl-*", esapi.IndicesDeleteRequest{Index: own}},
		{"run several searches at once", esapi.MsearchRequest{Index: own, Body: strings.NewReader("{}\n{}\n")}},
		{"end a scroll", esapi.ClearScrollRequest{ScrollID: []string{"absent"}}},
	}...)
	for _, pattern := range vendorIndices[s.rng.SIEM.Agent] {
		name := strings.ReplaceAll(pattern, "*", "absent")
		if s.rng.SIEM.Agent == inventory.AgentDefend {
			name += "-" + source.Namespace(s.rng.Name)
		}
		trials = append(trials, reading(pattern, []string{name})...)
	}
	return trials
}

// vendorIndices cover what a vendor agent writes to, in any range.
var vendorIndices = map[inventory.Agent][]string{
	inventory.AgentDefend: {"logs-endpoint.*", "logs-system.*", "logs-windows.*", "logs-winlog.*"},
	inventory.AgentWazuh:  {"wazuh-archives-4.x-*"},
}

// ElasticRole is all that labctl needs of Elasticsearch and Kibana, for any
// number of ranges. Kibana runs each rule with the privileges of whoever loaded it.
const ElasticRole = `{"cluster":["monitor","manage_index_templates"],"indices":[` +
	`{"names":["labctl-*"],"privileges":["all"]},` +
	`{"names":["logs-*"],"privileges":["read","view_index_metadata","maintenance"]},` +
	`{"names":[".alerts-security.alerts-*",".lists-*",".items-*"],"privileges":["manage","write","read","view_index_metadata"]}],` +
	`"applications":[{"application":"kibana-.kibana","privileges":["all"],"resources":["*"]}]}`

// OpenSearchRole is all that labctl needs of OpenSearch, and so of Wazuh's
// indexer. Bulk writes, multi-searches and scrolls are cluster permissions there.
const OpenSearchRole = `{"cluster_permissions":["cluster_monitor","cluster_composite_ops","indices:data/read/scroll*","indices:admin/index_template/put"],"index_permissions":[` +
	`{"index_patterns":["labctl-*"],"allowed_actions":["indices_all"]},` +
	`{"index_patterns":["wazuh-archives-4.x-*"],"allowed_actions":["read","indices:admin/get","indices:monitor/settings/get","indices:admin/refresh*"]}]}`

// RoleFix returns the commands with which an administrator gives an account of
// the range's cluster, or of its Kibana, the role that labctl needs.
func RoleFix(r *inventory.Range, account inventory.Server, openSearch bool) string {
	cluster := r.SIEM.Search
	if cluster == nil {
		return "give the account every privilege of Kibana's Security app"
	}
	put := func(admin, path, body string) string {
		trust := ""
		if cluster.TLS.CAFile != "" {
			trust = fmt.Sprintf(" --cacert '%s'", cluster.TLS.CAFile)
		} else if cluster.TLS.Fingerprint != "" {
			trust = " -k" // curl cannot pin a certificate.
		}
		return fmt.Sprintf("curl%s -u %s -X PUT '%s/%s' -H 'Content-Type: application/json' -d '%s'", trust, admin, strings.TrimRight(cluster.URL, "/"), path, body)
	}
	switch {
	case openSearch:
		const api = "_plugins/_security/api/"
		return put("admin", api+"roles/labctl", OpenSearchRole) + " && " + put("admin", api+"rolesmapping/labctl", fmt.Sprintf(`{"users":[%q]}`, account.User))
	case account.User == "":
		return "make a new API key with this role descriptor: " + ElasticRole
	}
	return put("elastic", "_security/role/labctl", ElasticRole) + " && " + put("elastic", "_security/user/"+account.User, `{"roles":["labctl"]}`)
}
