package syntax

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

var (
	correlationTypes = []string{EventCount, ValueCount, Temporal, TemporalOrdered, ValueSum, ValueAvg, ValuePercentile}
	correlationKeys  = []string{"type", "rules", "group-by", "aliases", "timespan", "condition", "generate"}
	conditionKeys    = []string{"gt", "gte", "lt", "lte", "eq", "neq", "field", "percentile"}

	timespanForm  = regexp.MustCompile(`^([1-9]\d{0,8})([smhdw])$`)
	timespanUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour}
)

const maxTimespanDays = 366

// correlation reads n. The specification puts generate beside it, and most
// tools put it inside.
func (p *parser) correlation(n, generate *yaml.Node) {
	c := &Correlation{Rules: p.references(child(n, "rules"))}
	p.Correlation = c
	for key, value := range pairs(n) {
		switch key.Value {
		case "rules":
		case "type":
			if c.Type = value.Value; !slices.Contains(correlationTypes, c.Type) {
				p.Failf(value.Line, "unknown correlation type %q; %s", c.Type, yamlfile.Hint(c.Type, correlationTypes))
			}
		case "group-by":
			c.GroupBy = p.names(value, "group-by", ", ")
		case "aliases":
			p.aliases(value)
		case "timespan":
			c.Timespan = p.timespan(value)
		case "condition":
			p.bounds(value)
		case "generate":
			generate = value
		default:
			p.Failf(key.Line, "unknown correlation key %q; %s", key.Value, yamlfile.Hint(key.Value, correlationKeys))
		}
	}
	if generate != nil {
		p.oneOf(&yaml.Node{Line: generate.Line, Value: strings.ToLower(generate.Value)}, "generate", []string{"true", "false"})
		c.Generate = strings.EqualFold(generate.Value, "true")
	}
	p.checkCorrelation(n)
}

func (p *parser) checkCorrelation(n *yaml.Node) {
	c, line := p.Correlation, p.LineOf("correlation")
	for _, key := range []string{"type", "timespan"} {
		if child(n, key) == nil {
			p.Failf(line, "correlation needs a %s", key)
		}
	}
	if condition := child(n, "condition"); condition != nil {
		line = condition.Line
	}
	for _, alias := range slices.Sorted(maps.Keys(c.Aliases)) {
		if !slices.Contains(c.GroupBy, alias) && !slices.Contains(c.Fields, alias) {
			p.Failf(child(n, "aliases").Line, "alias %s is not used in group-by or the condition", alias)
		}
	}
	switch measures := strings.HasPrefix(c.Type, "value_"); {
	case !slices.Contains(correlationTypes, c.Type):
	case c.Bounds == nil && (measures || c.Type == EventCount):
		p.Failf(line, "%s needs a condition such as gte: 5", c.Type)
	case c.Bounds != nil && c.Type == TemporalOrdered:
		p.Failf(line, "%s takes no condition: every rule must match, in order", c.Type)
	case measures && len(c.Fields) == 0:
		p.Failf(line, "%s needs a field in its condition", c.Type)
	case !measures && len(c.Fields) > 0:
		p.Failf(line, "%s takes no field in its condition", c.Type)
	case len(c.Fields) > 1 && c.Type != ValueCount:
		p.Failf(line, "%s takes one field", c.Type)
	case c.Percentile != nil && c.Type != ValuePercentile:
		p.Failf(line, "%s takes no percentile", c.Type)
	}
}

func (p *parser) timespan(n *yaml.Node) time.Duration {
	form := timespanForm.FindStringSubmatch(n.Value)
	if form == nil {
		p.Failf(n.Line, "timespan %q is not a count with s, m, h, d or w, such as 5m", n.Value)
		return 0
	}
	count, _ := strconv.Atoi(form[1])
	unit := timespanUnits[form[2]]
	if time.Duration(count) > maxTimespanDays*timespanUnits["d"]/unit {
		p.Failf(n.Line, "timespan %s is longer than the limit of %d days", n.Value, maxTimespanDays)
	}
	return time.Duration(count) * unit
}

func (p *parser) bounds(n *yaml.Node) {
	if !p.isMap(n, "a correlation's condition") {
		return
	}
	c := p.Correlation
	for key, value := range pairs(n) {
		number, isNumber := pattern.Number(value.Value)
		switch {
		case !slices.Contains(conditionKeys, key.Value):
			p.Failf(key.Line, "unknown condition key %q; %s", key.Value, yamlfile.Hint(key.Value, conditionKeys))
		case key.Value == "field":
			c.Fields = p.names(value, "field", ", ")
		case !isNumber:
			p.Failf(value.Line, "%s: %q is not a number", key.Value, value.Value)
		case key.Value != "percentile":
			c.Bounds = append(c.Bounds, Bound{Comparison(key.Value), number})
		case number < 0 || number > 100:
			p.Failf(value.Line, "percentile: got %v, want 0-100", number)
		default:
			c.Percentile = &number
		}
	}
}

func (p *parser) aliases(n *yaml.Node) {
	if !p.isMap(n, "aliases") {
		return
	}
	c := p.Correlation
	c.Aliases = map[string]map[string]string{}
	for alias, fields := range pairs(n) {
		if !p.isMap(fields, "alias "+alias.Value) {
			continue
		}
		c.Aliases[alias.Value] = map[string]string{}
		for rule, field := range pairs(fields) {
			c.Aliases[alias.Value][rule.Value] = p.text(field, "an alias's field", 256)
		}
	}
}
