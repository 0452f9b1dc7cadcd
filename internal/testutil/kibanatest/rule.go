package kibanatest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

var dateMath = regexp.MustCompile(`^now(-\d+[smhd])?$`)

// minutes reads a rule's interval. It is 0 for one that Kibana cannot read.
func minutes(interval any) float64 {
	text, _ := interval.(string)
	length, _ := time.ParseDuration(text)
	return length.Minutes()
}

// checkSchema follows the schema of a query rule, for the keys that labctl sends.
func checkSchema(rule object) error {
	filled := func(value any) bool { text, _ := value.(string); return text != "" }
	texts := func(value any) bool {
		list, ok := value.([]any)
		return value == nil || ok && !slices.ContainsFunc(list, func(item any) bool { _, ok := item.(string); return !ok })
	}
	oneOf := func(values ...any) func(any) bool {
		return func(value any) bool { return slices.Contains(values, value) }
	}
	between := func(least, most float64) func(any) bool {
		return func(value any) bool { n, ok := value.(float64); return ok && least <= n && n <= most }
	}
	for key, valid := range map[string]func(any) bool{
		"rule_id": filled, "name": filled, "description": filled,
		"author": texts, "references": texts, "tags": texts, "index": texts,
		"type": oneOf("query"), "language": oneOf(nil, "kuery", "lucene"), "severity": oneOf("low", "medium", "high", "critical"),
		"risk_score":  between(0, 100),
		"max_signals": func(value any) bool { return value == nil || between(1, 1<<53)(value) },
		"interval":    func(value any) bool { return minutes(value) > 0 },
		"from":        func(value any) bool { return value == nil || dateMath.MatchString(fmt.Sprint(value)) },
	} {
		if !valid(rule[key]) {
			return fmt.Errorf("%s: invalid value", key)
		}
	}
	return nil
}

// checkFlattened is Elasticsearch's check of the field in which Kibana keeps a
// rule's parameters. Objects count towards the depth, and lists do not.
func checkFlattened(node any, depth int) error {
	var errs []error
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			errs = append(errs, checkFlattened(item, depth))
		}
	case object:
		if depth > 20 {
			return errors.New("the flattened field alert.params exceeds the maximum depth limit of 20")
		}
		for key, value := range node {
			if strings.ContainsRune(key, 0) {
				return errors.New("a key in a flattened field cannot hold the character \\0")
			}
			errs = append(errs, checkFlattened(value, depth+1))
		}
	}
	return errors.Join(errs...)
}
