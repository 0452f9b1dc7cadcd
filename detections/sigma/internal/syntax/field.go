package syntax

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// maxValues limits the values of one rule, with its modifiers written out.
const maxValues = 50_000

var (
	positions   = []string{"contains", "startswith", "endswith"}
	rewrites    = []string{"base64", "base64offset", "wide", "utf16", "utf16le", "utf16be", "windash", "expand"}
	comparisons = []string{"lt", "lte", "gt", "gte"}
	timeParts   = []string{"minute", "hour", "day", "week", "month", "year"}
	regexFlags  = []string{"i", "m", "s", "ignorecase", "multiline", "dotall"}

	// companions lists the modifiers that may go with each one that says what
	// the values are. Values are text when none of them does.
	companions = map[string][]string{
		"":         slices.Concat(positions, rewrites, []string{"cased"}),
		"re":       slices.Concat(regexFlags, positions, []string{"expand"}),
		"cidr":     {"expand"},
		"exists":   nil,
		"fieldref": slices.Concat(positions, []string{"cased"}),
		"number":   slices.Concat(comparisons, timeParts),
	}
	modifierNames = slices.Concat(positions, rewrites, comparisons, timeParts, regexFlags,
		[]string{"all", "neq", "cased", "re", "cidr", "exists", "fieldref"})
)

// modifiers are what follows a field's name, in order.
type modifiers struct {
	names    []string // without all and neq
	kind     string   // a key of companions
	all, neq bool
}

func (m modifiers) among(group []string) []string {
	var found []string
	for _, name := range m.names {
		if slices.Contains(group, name) {
			found = append(found, name)
		}
	}
	return found
}

func parseModifiers(names []string) (modifiers, error) {
	var m modifiers
	var decider string
	for _, name := range names {
		_, decides := companions[name]
		switch {
		case !slices.Contains(modifierNames, name):
			return m, fmt.Errorf("unknown modifier %q; %s", name, yamlfile.Hint(name, modifierNames))
		case name == "all":
			m.all = true
		case name == "neq":
			m.neq = true
		case m.kind == "" && decides:
			m.kind, decider = name, name
		default:
			if m.kind == "" && slices.Contains(companions["number"], name) {
				m.kind, decider = "number", name
			}
			m.names = append(m.names, name)
		}
	}
	for _, name := range m.names {
		if allowed := slices.Contains(companions[m.kind], name); !allowed && m.kind == "" {
			return m, fmt.Errorf("modifier %s needs re", name)
		} else if !allowed {
			return m, fmt.Errorf("modifier %s does not go with %s", name, decider)
		}
	}
	for _, group := range [][]string{positions, comparisons, timeParts} {
		if found := m.among(group); len(found) > 1 {
			return m, fmt.Errorf("modifier %s does not go with %s", found[1], found[0])
		}
	}
	return m, nil
}

// field reads one entry of a selection. Its key is a name and modifiers.
func (p *parser) field(key string, line int, n *yaml.Node) *Expr {
	parts := strings.Split(key, "|")
	if key == "" {
		key = "keywords"
	}
	m, err := parseModifiers(parts[1:])
	values := items(n)
	switch {
	case err != nil:
	case len(values) == 0:
		err = errors.New("the list of values is empty")
	case parts[0] == "" && m.kind != "" && m.kind != "re":
		err = errors.New("these modifiers need a field name")
	case m.kind == "exists" && len(values) > 1:
		err = errors.New("exists takes one value, true or false")
	case m.all && len(values) == 1:
		p.Flawf(line, "%s: all needs a list of two or more values", key)
	}
	if err != nil {
		p.Failf(line, "%s: %v", key, err)
		return Join(Or)
	}
	var tests []*Expr
	for _, value := range values {
		if tests == nil || m.all {
			tests = append(tests, &Expr{Test: m.newTest(parts[0], line)})
		}
		if isNull(value) && len(values) > 1 {
			p.Flawf(value.Line, "%s: null may not be in a list; give it a selection of its own", key)
		}
		if err := p.addValue(tests[len(tests)-1].Test, m, value); err != nil {
			p.Failf(value.Line, "%s: %v", key, err)
			break
		}
	}
	if absent := m.kind == "exists" && strings.EqualFold(values[0].Value, "false"); absent != m.neq {
		return Join(Not, Join(And, tests...))
	}
	return Join(And, tests...)
}

func (m modifiers) newTest(field string, line int) *Test {
	only := func(group []string) string { return strings.Join(m.among(group), "") }
	return &Test{
		Field: field, Line: line, Cased: slices.Contains(m.names, "cased"),
		Compare: Comparison(only(comparisons)), TimePart: only(timeParts), Position: only(positions),
	}
}

func (p *parser) addValue(t *Test, m modifiers, n *yaml.Node) error {
	if err := p.valueSlip(t.Field, m, n); err != nil {
		return err
	}
	switch {
	case n.Kind != yaml.ScalarNode:
		return errors.New("a value must be text, a number or null")
	case isNull(n) && (t.Field == "" || m.kind != "" || len(m.names) > 0):
		return errors.New("null goes only with a plain field name")
	case isNull(n):
		t.Null, t.blank = true, isBlank(n)
		return nil
	}
	texts, err := p.expand(t, m, n.Value)
	if err != nil {
		return err
	}
	if n.Tag == "!!int" && m.kind == "" && m.names == nil && t.Field != "" && strings.HasPrefix(n.Value, "0x") {
		if number, err := strconv.ParseInt(n.Value, 0, 64); err == nil {
			texts = append(texts, strconv.FormatInt(number, 10)) // logs show such a number either way
		}
	}
	for _, text := range texts {
		before := len(t.Globs)
		if err := t.add(m, text); err != nil {
			return err
		}
		if p.values += max(1, len(t.Globs)-before); p.values > maxValues {
			return fmt.Errorf("the rule expands past the limit of %d values", maxValues)
		}
	}
	return nil
}

func (t *Test) add(m modifiers, text string) error {
	switch m.kind {
	case "re":
		re, err := compileRegexp(text, m, t.Position)
		t.Regexps = append(t.Regexps, re)
		return err
	case "cidr":
		net, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
			net = netip.PrefixFrom(addr, addr.BitLen())
		} else if err != nil {
			return fmt.Errorf("%q is not a CIDR range such as 10.0.0.0/8", text)
		}
		t.Nets = append(t.Nets, net.Masked())
	case "number":
		number, ok := pattern.Number(text)
		if !ok {
			return fmt.Errorf("%q is not a number", text)
		}
		t.Numbers = append(t.Numbers, number)
	case "exists":
		if t.Exists = true; !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
			return fmt.Errorf("exists takes true or false, not %q", text)
		}
	case "fieldref":
		if t.Refs = append(t.Refs, text); text == "" || strings.ContainsAny(text, "*?") {
			return fmt.Errorf("%q is not a field name", text)
		}
	default:
		globs, err := rewrite(pattern.Parse(text), m.names, t)
		t.Globs = append(t.Globs, globs...)
		return err
	}
	return nil
}
