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
	if !hasAny(doc, "logsource", "detection", "correlation", "filter") {
		if hasAny(doc, "transformations", "postprocessing", "finalizers") {
			p.Kind = KindPipeline
			return
		}
		if !hasAny(doc, "title", "action") {
			p.Failf(doc.Line, "this is not a Sigma rule: it has no title, logsource or detection")
			return
		}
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
		p.Description = p.prose(value, key)
	case "author":
		p.Author = p.prose(value, key)
	case "license":
		p.License = p.prose(value, key)
	case "taxonomy":
		p.text(value, key, 256)
	case "status":
		p.oneOf(value, key, statuses)
	case "level":
		p.Level = p.oneOf(value, key, levels)
	case "date", "modified":
		p.date(value, key)
	case "references":
		p.References = p.remarks(value, key)
	case "falsepositives", "fields", "scope":
		p.remarks(value, key)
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

func hasAny(n *yaml.Node, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return child(n, name) != nil })
}

// prose is text for people, which may be left blank.
func (p *parser) prose(n *yaml.Node, what string) string {
	if isNull(n) {
		p.Warnf(n.Line, "%s is blank", what)
		return ""
	}
	return p.text(n, what, 65535)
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

// oneOf reads one of the choices in any letter case, or else nothing.
func (p *parser) oneOf(n *yaml.Node, what string, choices []string) string {
	choice := strings.ToLower(n.Value)
	if !slices.Contains(choices, choice) {
		p.Flawf(n.Line, "unknown %s %q; %s", what, n.Value, yamlfile.Hint(n.Value, choices))
		return ""
	}
	if choice != n.Value {
		p.Warnf(n.Line, "%s %q is read as %q", what, n.Value, choice)
	}
	return choice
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

// eachRemark yields the distinct texts of a list that has no bearing on what the rule matches.
func (p *parser) eachRemark(n *yaml.Node, what string, yield func(text string, line int)) {
	if isNull(n) {
		return
	}
	seen := make(map[string]bool, 8)
	for _, item := range items(n) {
		switch text := p.prose(item, "an item of "+what); {
		case text == "":
		case seen[text]:
			p.Warnf(item.Line, "%s lists %q twice", what, text)
		default:
			seen[text] = true
			yield(text, item.Line)
		}
	}
}

func (p *parser) remarks(n *yaml.Node, what string) (texts []string) {
	p.eachRemark(n, what, func(text string, _ int) { texts = append(texts, text) })
	return texts
}

func (p *parser) tags(n *yaml.Node) {
	p.eachRemark(n, "tags", func(written string, line int) {
		tag := strings.ToLower(written)
		if !tagForm.MatchString(tag) {
			p.Warnf(line, "tag %q is not a namespace.name, such as attack.t1059", written)
		} else if tag != written {
			p.Warnf(line, "tag %q is read as %q", written, tag)
		}
		p.Tags = append(p.Tags, tag)
	})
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
		if part := parts[key.Value]; part != nil && value.Kind != yaml.ScalarNode {
			p.Failf(value.Line, "%s must be one name: write a rule for each", key.Value)
		} else if part != nil {
			*part = strings.ToLower(p.text(value, key.Value, 256))
		} else if key.Value == "definition" {
			continue
		} else if meant := yamlfile.Suggest(key.Value, []string{"product", "category", "service"}); meant != "" {
			p.Failf(key.Line, "unknown logsource key %q; did you mean %q?", key.Value, meant)
		}
	}
	if *s == (LogSource{}) {
		p.Failf(n.Line, "logsource needs a product, category or service")
	}
}
