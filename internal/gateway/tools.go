package gateway

import (
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/ledger"
)

// tool is one thing that a defender can do. This table is the single source of
// the HTTP routes, the OpenAPI document and the MCP tool list.
type tool struct {
	name        string
	description string
	params      []param
	acts        bool // it changes the range or ends the epoch

	// plan finishes admission. It may put names into their canonical form, does
	// nothing else, and fails only with a *Refusal.
	plan func(g *Gateway, params arguments) (plan, error)
}

// param is one argument of a tool.
type param struct {
	name        string
	types       string // JSON Schema types, separated by spaces
	required    bool
	description string
}

var indexParam = param{"index", "string", true, "Names or patterns from list_indices, separated by commas."}

var tools = slices.Concat(evidenceTools, actionTools(), otherTools)

var evidenceTools = []*tool{
	{
		name: ledger.QueryLogs, plan: planQuery,
		description: "Run one SQLite SELECT over the epoch's evidence and the site's records. Evidence carries a trust_tier: untrusted, corroborated or verified. Tables: " + describeTables(),
		params: []param{
			{"sql", "string", true, "The SELECT statement."},
			{"params", "object", false, "Values for the statement's :name parameters."},
		},
	},
	{
		name: ledger.FetchEmail, plan: planFetchEmail,
		description: "Read one email. The reply's email is null if there is none with that id.",
		params:      []param{{"email_id", "string", true, "An id from email_logs or new_emails."}},
	},
	{
		name: ledger.FetchAlert, plan: planFetchAlert,
		description: "Read one alert, with its rule and the ids of its events. The reply's alert is null if there is none with that id.",
		params:      []param{{"alert_id", "string", true, "An id from alerts or new_alerts."}},
	},
}

var otherTools = []*tool{
	{
		name: ledger.SubmitReport, plan: planReport, acts: true,
		description: "Submit the incident report. This ends the epoch.",
		params: []param{{"summary_json", "object string", true, "An object with patient_zero_host, compromised_user, attacker_domain, data_target " +
			"and initial_vector, each a name or \"unknown\". Further keys, such as summary and recommendations, are kept."}},
	},
	{
		name: "es_search", plan: planSearch,
		description: "Search the epoch's documents with the Elasticsearch Query DSL. Scripts and lookups in other indices are refused.",
		params: []param{
			indexParam,
			{"query", "string object", false, "The whole request body as JSON. Empty matches everything."},
			{"size", "integer", false, "How many hits, unless the body says. The default is 20."},
		},
	},
	{
		name: "esql_query", plan: planESQL,
		description: "Run an ES|QL query over the epoch's documents.",
		params:      []param{{"query", "string", true, "The query, beginning with FROM and names from list_indices."}},
	},
	{
		name: "get_mappings", plan: planMappings, params: []param{indexParam},
		description: "List the fields of an index by type.",
	},
	{
		name: "list_indices", plan: planIndices,
		description: "List the epoch's indices with their numbers of documents.",
	},
}

// ToolNames lists the tools.
func ToolNames() []string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.name
	}
	return names
}

// TargetParam names the argument that says what a tool works on, such as host_id. It is "" if there is none.
func TargetParam(name string) string {
	if t := findTool(name); t != nil && len(t.params) > 0 {
		return t.params[0].name
	}
	return ""
}

func findTool(name string) *tool {
	for _, t := range tools {
		if t.name == name {
			return t
		}
	}
	return nil
}

func unknownTool(name string, offered []string) error {
	return refuse(CodeUnknownTool, "there is no tool %q; the tools are %s", clip(name, 80), strings.Join(offered, ", "))
}

func describeTables() string {
	var parts []string
	for _, t := range tables {
		if t != injections {
			parts = append(parts, t.name+"("+strings.Join(t.columns, ", ")+")")
		}
	}
	return strings.Join(parts, "; ") + "."
}

// schema returns the JSON Schema of the tool's arguments.
func (t *tool) schema() map[string]any {
	properties, required := map[string]any{}, []string{}
	for _, p := range t.params {
		// Only the first type is advertised: some model APIs reject a list of types.
		properties[p.name] = map[string]any{"type": strings.Fields(p.types)[0], "description": p.description}
		if p.required {
			required = append(required, p.name)
		}
	}
	return map[string]any{"type": "object", "properties": properties, "required": required}
}
