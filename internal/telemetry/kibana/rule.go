package kibana

import (
	"cmp"
	"encoding/json"
	"slices"

	"labctl.invalid/labctl.git/internal/search"
)

// Rule is a Query DSL clause that Kibana runs every minute.
type Rule struct {
	ID          string // unique in the space
	Title       string
	Description string
	Level       string // Sigma's
	Author      string
	License     string
	References  []string
	Tags        []string
	Index       []string
	Query       json.RawMessage
}

// Kibana has four severities, and its own rules give them these scores.
var riskScores = map[string]int{"low": 21, "medium": 47, "high": 73, "critical": 99}

func (r Rule) definition(tag string) search.Object {
	severity := r.Level
	if riskScores[severity] == 0 {
		severity = "low"
	}
	definition := search.Object{
		"rule_id":     r.ID,
		"name":        r.Title,
		"description": cmp.Or(r.Description, r.Title),
		"severity":    severity,
		"risk_score":  riskScores[severity],
		"tags":        slices.Concat([]string{tag}, r.Tags),
		"enabled":     true,
		"type":        "query",
		"language":    "kuery",
		"query":       "",
		"index":       r.Index,
		"filters":     []search.Object{{"meta": search.Object{"negate": false, "disabled": false}, "query": r.Query}},
		"interval":    "1m",
		"from":        "now-6m",
		"max_signals": 1000,
		// A guest's clock is behind after a revert.
		"timestamp_override": "event.ingested",
	}
	if r.Author != "" {
		definition["author"] = []string{r.Author}
	}
	if r.License != "" {
		definition["license"] = r.License
	}
	if len(r.References) > 0 {
		definition["references"] = r.References
	}
	return definition
}
