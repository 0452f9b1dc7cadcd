package syntax

import (
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// Placeholders holds the values that the expand modifier puts for %name%.
type Placeholders map[string][]string

// Parse reads a file's rules. A file that cannot be read yields a rule that
// holds only the problem.
func Parse(data []byte, placeholders Placeholders) []*Rule {
	docs, problem := documents(data)
	var rules []*Rule
	for _, doc := range docs {
		p := parser{Rule: &Rule{Line: doc.Line, Kind: KindDetection, lines: map[string]int{}}, placeholders: placeholders, data: data}
		p.document(doc)
		rules = append(rules, p.Rule)
	}
	if problem == nil && rules == nil {
		problem = &Problem{1, "the file holds no rule", true}
	}
	if problem != nil {
		rules = append(rules, &Rule{Line: problem.Line, Kind: KindDetection, Problems: []Problem{*problem}})
	}
	return rules
}

type parser struct {
	*Rule
	placeholders Placeholders
	values       int // in the rule so far, with modifiers written out

	data   []byte   // the file
	source [][]byte // its lines, once they are needed
}

var (
	statuses  = []string{"stable", "test", "experimental", "deprecated", "unsupported"}
	levels    = []string{"informational", "low", "medium", "high", "critical"}
	relations = []string{"derived", "obsolete", "merged", "renamed", "similar"}

	uuidForm = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	tagForm  = regexp.MustCompile(`^[a-z0-9_-]+\.[a-z0-9._-]+$`)
)

func (p *parser) document(doc *yaml.Node) {
	if !p.isMap(doc, "a rule") {
		return
	}
	var bodies []*yaml.Node
	for key, value := range pairs(doc) {
		p.lines[key.Value] = key.Line
		switch kind := Kind(key.Value); kind {
		case KindDetection, KindCorrelation, KindFilter:
			p.Kind, bodies = kind, append(bodies, value)
		default:
			p.metadata(key.Value, value)
		}
	}
	p.keySlips(doc)
	if strings.TrimSpace(p.Title) == "" {
		p.Failf(p.LineOf("title"), "title is missing")
	}
	if _, ok := p.lines["logsource"]; !ok && p.Kind != KindCorrelation {
		p.Failf(p.Line, "logsource is missing")
	}
	switch {
	case len(bodies) == 0:
		p.Failf(p.Line, "detection is missing")
	case len(bodies) > 1:
		p.Failf(p.LineOf(string(p.Kind)), "a document takes only one of detection, correlation and filter")
	case !p.isMap(bodies[0], string(p.Kind)):
	case p.Kind == KindCorrelation:
		p.correlation(bodies[0], child(doc, "generate"))
	case p.Kind == KindFilter:
		p.filter(bodies[0])
	default:
		p.Detection = p.detection(bodies[0], "")
	}
}

// metadata reads one top-level key. Sigma allows keys of the author's own.
func (p *parser) metadata(key string, value *yaml.Node) {
	switch key {
	case "title":
		p.Title = p.text(value, key, 256)
	case "id":
		p.ID = p.uuid(value, key)
	case "name":
		p.Name = p.text(value, key, 256)
	case "description":
		p.Description = p.text(value, key, 65535)
	case "author":
		p.Author = p.text(value, key, 65535)
	case "license":
		p.License = p.text(value, key, 65535)
	case "taxonomy":
		p.text(value, key, 256)
	case "status":
		p.oneOf(value, key, statuses)
	case "level":
		p.Level = p.oneOf(value, key, levels)
	case "date", "modified":
		p.date(value, key)
	case "references":
		p.References = p.list(value, key)
	case "falsepositives", "fields", "scope":
		p.list(value, key)
	case "tags":
		p.tags(value)
	case "related":
		p.related(value)
	case "logsource":
		p.logSource(value)
	case "action":
		p.Failf(value.Line, "action is not part of Sigma 2: write each document as a whole rule")
	}
}

func (p *parser) isMap(n *yaml.Node, what string) bool {
	if n.Kind != yaml.MappingNode {
		p.Failf(n.Line, "%s must be a map", what)
	}
	return n.Kind == yaml.MappingNode
}

func child(n *yaml.Node, name string) *yaml.Node {
	for key, value := range pairs(n) {
		if key.Value == name {
			return value
		}
	}
	return nil
}

func (p *parser) text(n *yaml.Node, what string, limit int) string {
	if n.Kind != yaml.ScalarNode || isNull(n) {
		p.Flawf(n.Line, "%s must be text", what)
		return ""
	}
	if len(n.Value) > limit && utf8.RuneCountInString(n.Value) > limit {
		p.Flawf(n.Line, "%s is longer than the limit of %d characters", what, limit)
	}
	return n.Value
}

func (p *parser) uuid(n *yaml.Node, what string) string {
	id := p.text(n, what, 256)
	if n.Kind == yaml.ScalarNode && !isNull(n) && !uuidForm.MatchString(id) {
		p.Flawf(n.Line, "%s %q is not a UUID", what, id)
	}
	return id
}

func (p *parser) oneOf(n *yaml.Node, what string, choices []string) string {
	if !slices.Contains(choices, n.Value) {
		p.Flawf(n.Line, "unknown %s %q; %s", what, n.Value, yamlfile.Hint(n.Value, choices))
	}
	return n.Value
}

func (p *parser) date(n *yaml.Node, what string) {
	for _, spelling := range []string{time.DateOnly, "2006/1/2"} {
		if _, err := time.Parse(spelling, n.Value); err == nil {
			return
		}
	}
	p.Flawf(n.Line, "%s %q is not a date such as 2025-01-31", what, n.Value)
}

// list reads distinct texts, or one text.
func (p *parser) list(n *yaml.Node, what string) []string {
	if isNull(n) {
		return nil
	}
	var texts []string
	seen := make(map[string]bool, 8)
	for _, item := range items(n) {
		text := p.text(item, "an item of "+what, 65535)
		if seen[text] {
			p.Flawf(item.Line, "%s lists %q twice", what, text)
		}
		seen[text], texts = true, append(texts, text)
	}
	return texts
}

func (p *parser) tags(n *yaml.Node) {
	p.Tags = p.list(n, "tags")
	for i, tag := range p.Tags {
		if !tagForm.MatchString(tag) {
			p.Flawf(items(n)[i].Line, "tag %q is not a lower-case namespace.name, such as attack.t1059", tag)
		}
	}
}

func (p *parser) related(n *yaml.Node) {
	for _, item := range items(n) {
		id, relation := child(item, "id"), child(item, "type")
		if id == nil || relation == nil {
			p.Flawf(item.Line, "an item of related needs an id and a type")
			continue
		}
		p.uuid(id, "related id")
		p.oneOf(relation, "related type", relations)
	}
}

func (p *parser) logSource(n *yaml.Node) {
	if !p.isMap(n, "logsource") {
		return
	}
	s := &p.LogSource
	parts := map[string]*string{"product": &s.Product, "category": &s.Category, "service": &s.Service}
	for key, value := range pairs(n) {
		if part := parts[key.Value]; part != nil {
			*part = strings.ToLower(p.text(value, key.Value, 256))
		} else if meant := yamlfile.Suggest(key.Value, []string{"product", "category", "service"}); meant != "" {
			p.Failf(key.Line, "unknown logsource key %q; did you mean %q?", key.Value, meant)
		}
	}
	if *s == (LogSource{}) {
		p.Failf(n.Line, "logsource needs a product, category or service")
	}
}
