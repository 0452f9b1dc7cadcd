package syntax

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// detection reads selections and their condition. The key skip is neither.
func (p *parser) detection(n *yaml.Node, skip string) *Expr {
	var selections []*selection
	for key, value := range pairs(n) {
		switch key.Value {
		case "condition", skip:
		case "timeframe":
			p.Failf(key.Line, "timeframe is not part of Sigma 2: write a correlation rule")
		default:
			selections = append(selections, &selection{name: key.Value, line: key.Line, expr: p.selection(key.Value, value)})
		}
	}
	condition := child(n, "condition")
	if condition == nil || isNull(condition) || len(items(condition)) == 0 {
		p.Failf(p.LineOf(string(p.Kind)), "condition is missing")
		return nil
	}
	var alternatives []*Expr
	for _, item := range items(condition) {
		expr, err := parseCondition(item.Value, selections)
		if err != nil {
			p.Failf(item.Line, "condition: %v", err)
			return nil
		}
		alternatives = append(alternatives, expr)
	}
	for _, s := range selections {
		if !s.used && !strings.HasPrefix(s.name, "_") {
			p.Flawf(s.line, "selection %q is unused: the condition does not name it", s.name)
		}
	}
	expr := Join(Or, alternatives...)
	if budget := maxValues; !fits(expr, &budget) {
		p.Failf(condition.Line, "the condition uses more than the limit of %d values", maxValues)
	} else {
		p.checkBlanks(expr, false)
		p.checkPossible(expr, condition.Line)
	}
	return expr
}

// fits counts a selection's values once for each time that it is named.
func fits(e *Expr, budget *int) bool {
	if t := e.Test; t != nil {
		*budget -= max(1, len(t.Globs)+len(t.Regexps)+len(t.Nets)+len(t.Numbers)+len(t.Refs))
	}
	for _, arg := range e.Args {
		if !fits(arg, budget) {
			return false
		}
	}
	return *budget >= 0
}

// selection reads a map of fields, a list of such maps, or keywords.
func (p *parser) selection(name string, n *yaml.Node) *Expr {
	if isNull(n) || n.Kind != yaml.ScalarNode && len(n.Content) == 0 {
		p.Failf(n.Line, "selection %q is empty", name)
		return Join(Or)
	}
	if n.Kind == yaml.MappingNode {
		var fields []*Expr
		for key, value := range pairs(n) {
			fields = append(fields, p.field(key.Value, key.Line, value))
		}
		return Join(And, fields...)
	}
	var alternatives []*Expr
	keywords := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range items(n) {
		if item.Kind == yaml.MappingNode {
			alternatives = append(alternatives, p.selection(name, item))
		} else {
			keywords.Content = append(keywords.Content, item)
		}
	}
	if keywords.Content != nil {
		alternatives = append(alternatives, p.field("", n.Line, keywords))
	}
	return Join(Or, alternatives...)
}

func (p *parser) filter(n *yaml.Node) {
	p.Filter = &Filter{Condition: p.detection(n, "rules")}
	rules := child(n, "rules")
	if p.Filter.Any = rules != nil && rules.Value == "any"; !p.Filter.Any {
		p.Filter.Rules = p.references(rules)
	}
}

func (p *parser) references(n *yaml.Node) []Reference {
	if n == nil || isNull(n) || len(items(n)) == 0 {
		p.Failf(p.LineOf(string(p.Kind)), "%s needs rules: a list of ids or names", p.Kind)
		return nil
	}
	var references []Reference
	for i, to := range p.list(n, "rules") {
		references = append(references, Reference{to, items(n)[i].Line})
	}
	return references
}
