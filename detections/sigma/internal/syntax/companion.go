package syntax

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// companionVersion is the version of the files that go with rules: tests and placeholders.
const companionVersion = "1"

// readCompanion checks the version and keys of each document, and passes it to read.
func readCompanion(data []byte, keys []string, read func(p *parser, doc *yaml.Node)) []Problem {
	p := &parser{Rule: &Rule{}, data: data}
	docs, problem := documents(data)
	if problem != nil {
		return []Problem{*problem}
	}
	if docs == nil {
		return []Problem{{1, "the file is empty", true}}
	}
	for i, doc := range docs {
		if !p.isMap(doc, "a document") {
			continue
		}
		switch version := child(doc, "version"); {
		case version == nil && i == 0:
			p.Failf(doc.Line, "version is missing; write version: %s", companionVersion)
		case version != nil && version.Value != companionVersion:
			p.Failf(version.Line, "version: got %q, but this labctl reads version %s", version.Value, companionVersion)
			return p.Problems
		}
		for key := range pairs(doc) {
			if key.Value != "version" && !slices.Contains(keys, key.Value) && !strings.HasPrefix(key.Value, "x-") {
				p.Failf(key.Line, "unknown key %q; %s", key.Value, yamlfile.Hint(key.Value, keys))
			}
		}
		read(p, doc)
	}
	return p.Problems
}

// ParsePlaceholders reads a file of placeholders.
func ParsePlaceholders(data []byte) (Placeholders, []Problem) {
	all := Placeholders{}
	problems := readCompanion(data, []string{"placeholders"}, func(p *parser, doc *yaml.Node) {
		if n := child(doc, "placeholders"); n != nil && p.isMap(n, "placeholders") {
			for name, values := range pairs(n) {
				all[strings.Trim(name.Value, "%")] = p.names(values, name.Value, ",")
			}
		}
	})
	if problems == nil && len(all) == 0 {
		problems = []Problem{{1, "the file gives no placeholders", true}}
	}
	return all, problems
}

// Case is events that a rule must or must not match.
type Case struct {
	Rule   Reference // empty for the last rule of the file beside the tests
	Line   int
	Match  bool
	Events []map[string]any
}

// ParseCases reads a file of tests.
func ParseCases(data []byte) (cases []Case, problems []Problem) {
	problems = readCompanion(data, []string{"rule", "match", "miss"}, func(p *parser, doc *yaml.Node) {
		rule := Reference{Line: doc.Line}
		if n := child(doc, "rule"); n != nil {
			rule = Reference{p.text(n, "rule", 256), n.Line}
		}
		for key, list := range pairs(doc) {
			if key.Value != "match" && key.Value != "miss" {
				continue
			}
			for _, item := range items(list) {
				c := Case{Rule: rule, Line: item.Line, Match: key.Value == "match"}
				if len(items(item)) == 0 {
					p.Failf(item.Line, "the case has no events")
				}
				for _, event := range items(item) {
					if p.isMap(event, "an event") {
						for field, value := range pairs(event) {
							if isBlank(value) {
								p.Failf(field.Line, "%.80q has no value; write \"Field: value\", or null for none", field.Value)
							}
						}
						c.Events = append(c.Events, plain(event).(map[string]any))
					}
				}
				cases = append(cases, c)
			}
		}
	})
	if problems == nil && cases == nil {
		problems = []Problem{{1, "the file has no case under match or miss", true}}
	}
	return cases, problems
}
