package kibana

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/search"
)

// Rule is a Query DSL clause that Kibana runs again and again.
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

// runsPerMinute is what labctl asks of Kibana. With its defaults Kibana may start
// as few as 200 tasks a minute, and it has tasks of its own.
const runsPerMinute = 150

// Interval is the time between two runs of a rule in a set of that many. It
// grows in steps of five minutes, because a new interval means sending every rule again.
func Interval(rules int) time.Duration {
	if rules <= runsPerMinute {
		return time.Minute
	}
	const perStep = 5 * runsPerMinute
	return time.Duration((rules+perStep-1)/perStep) * 5 * time.Minute
}

// maxQueryDepth is how deep a filter's query may nest objects. Kibana stores it
// two levels down in a flattened field, which Elasticsearch limits to 20.
const maxQueryDepth = 18

// storable returns the query, wrapped as text if it nests too deep. Elasticsearch
// runs both forms alike, but only the plain one can be read in Kibana.
func storable(query json.RawMessage) (any, error) {
	var tree any
	if err := json.Unmarshal(query, &tree); err != nil || objectDepth(tree) <= maxQueryDepth {
		return query, err
	}
	return search.Object{"wrapper": search.Object{"query": []byte(query)}}, nil
}

func objectDepth(node any) (depth int) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			depth = max(depth, objectDepth(item))
		}
	case map[string]any:
		for _, value := range node {
			depth = max(depth, objectDepth(value))
		}
		depth++
	}
	return depth
}

// encode returns the rule's line of an import, and the digest that the line carries.
func (r Rule) encode(tag string, interval time.Duration) (line []byte, digest string, err error) {
	query, err := storable(r.Query)
	if err != nil {
		return nil, "", err
	}
	definition := r.definition(tag, query, int(interval.Minutes()))
	if line, err = json.Marshal(definition); err != nil {
		return nil, "", err
	}
	digest = fmt.Sprintf("%x", sha256.Sum256(line))
	definition["meta"] = search.Object{"labctl_digest": digest}
	line, err = json.Marshal(definition)
	return append(line, '\n'), digest, err
}

func (r Rule) definition(tag string, query any, minutes int) search.Object {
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
		"filters":     []search.Object{{"meta": search.Object{"negate": false, "disabled": false}, "query": query}},
		"interval":    fmt.Sprintf("%dm", minutes),
		"from":        fmt.Sprintf("now-%dm", minutes+5),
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
