package playbooks

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A CACAO condition is comparisons joined by AND. A trigger's are of the form
// __alert__:level IN ('high', 'critical'), and a step's __rows_NAME__:count >= 2.
var (
	quotedText = regexp.MustCompile(`'(?:[^'\\]|\\.)*'`)
	comparison = regexp.MustCompile(`^\s*(__\w+__):(\w+)\s*(?:IN\s*\(((?:\s*` + quotedText.String() + `\s*,?)+)\)|=\s*(` + quotedText.String() + `)|([<>]=?|=)\s*(\d{1,9}))\s*(?:AND\b|$)`)
	rowsName   = regexp.MustCompile(`^__rows_(\w+)__$`)

	quoter   = strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	unquoter = strings.NewReplacer(`\\`, `\`, `\'`, `'`)
)

func triggerCondition(t trigger) string {
	var clauses []string
	add := func(field string, values []string) {
		quoted := make([]string, len(values))
		for i, value := range values {
			quoted[i] = "'" + quoter.Replace(value) + "'"
		}
		if len(values) > 0 {
			clauses = append(clauses, fmt.Sprintf("%s:%s IN (%s)", alertVariable, field, strings.Join(quoted, ", ")))
		}
	}
	add("level", levels[max(0, slices.Index(levels, t.MinLevel)):])
	add("rule", t.Rules)
	add("tag", t.Tags)
	return strings.Join(clauses, " AND ")
}

func rowsCondition(when []condition) string {
	var clauses []string
	for _, c := range when {
		if c.AtLeast != nil || c.AtMost == nil {
			clauses = append(clauses, fmt.Sprintf("%s:count >= %d", rowsVariable(c.Evidence), c.least()))
		}
		if c.AtMost != nil {
			clauses = append(clauses, fmt.Sprintf("%s:count <= %d", rowsVariable(c.Evidence), *c.AtMost))
		}
	}
	return strings.Join(clauses, " AND ")
}

// clause is one comparison: with a list of values, or with a number.
type clause struct {
	variable, field string
	values          []string
	operator        string
	number          int
}

// unbracketed takes off the brackets that STIX's grammar puts around a condition.
func unbracketed(text string) string {
	text = strings.TrimSpace(text)
	if inner, ok := strings.CutPrefix(text, "["); ok && strings.HasSuffix(inner, "]") {
		return strings.TrimSpace(strings.TrimSuffix(inner, "]"))
	}
	return text
}

func parseCondition(text string) (clauses []clause, err error) {
	for text = unbracketed(text); ; {
		m := comparison.FindStringSubmatch(text)
		if m == nil {
			return nil, fmt.Errorf("the condition cannot be read at %.60q; want comparisons with IN, =, <, <=, > or >=, joined by AND", text)
		}
		c := clause{variable: m[1], field: m[2], operator: m[5]}
		c.number, _ = strconv.Atoi(m[6])
		for _, quoted := range quotedText.FindAllString(m[3]+m[4], -1) {
			c.values = append(c.values, unquoter.Replace(quoted[1:len(quoted)-1]))
		}
		if clauses, text = append(clauses, c), text[len(m[0]):]; text == "" {
			return clauses, nil
		}
	}
}

func parseTrigger(text string) (t trigger, err error) {
	clauses, err := parseCondition(text)
	var given []string
	lists := map[string]*[]string{"level": &given, "rule": &t.Rules, "tag": &t.Tags}
	for _, c := range clauses {
		list := lists[c.field]
		if c.variable != alertVariable || list == nil || *list != nil || c.values == nil {
			return t, fmt.Errorf("a trigger tests each of %s:level, :rule and :tag at most once, with IN or =", alertVariable)
		}
		*list = c.values
	}
	if len(given) > 0 {
		slices.SortFunc(given, func(a, b string) int { return slices.Index(levels, a) - slices.Index(levels, b) })
		least := slices.Index(levels, given[0])
		if least < 0 || !slices.Equal(given, levels[least:]) {
			return t, fmt.Errorf("the levels must be one of %s with all those above it", strings.Join(levels, ", "))
		}
		if least > 0 {
			t.MinLevel = given[0]
		}
	}
	return t, err
}

func parseWhen(text string) (when []condition, err error) {
	clauses, err := parseCondition(text)
	for _, c := range clauses {
		name := rowsName.FindStringSubmatch(c.variable)
		switch {
		case name == nil || c.field != "count" || c.operator == "":
			return nil, errors.New("a condition within a response compares __rows_NAME__:count with a number")
		case c.operator == ">=":
			when = append(when, condition{Evidence: name[1], AtLeast: &c.number})
		case c.operator == ">":
			when = append(when, condition{Evidence: name[1], AtLeast: new(c.number + 1)})
		case c.operator == "<":
			when = append(when, condition{Evidence: name[1], AtMost: new(c.number - 1)})
		case c.operator == "=":
			when = append(when, condition{Evidence: name[1], AtLeast: &c.number, AtMost: &c.number})
		default:
			when = append(when, condition{Evidence: name[1], AtMost: &c.number})
		}
	}
	return when, err
}
