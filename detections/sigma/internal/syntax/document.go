package syntax

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// The limits on one YAML document.
const (
	maxDepth = 32
	maxNodes = 200_000 // with aliases written out
)

// documents splits a file into its YAML documents, leaving out empty ones.
// Aliases and merge keys are resolved. The documents before a fault are
// returned with it.
func documents(data []byte) ([]*yaml.Node, *Problem) {
	text, err := yamlfile.Text(data)
	if err != nil {
		return nil, yamlProblem(nil, err)
	}
	var docs []*yaml.Node
	budget := maxNodes + len(text)/8
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return docs, yamlProblem(text, err)
		}
		if problem := resolve(&doc, 0, &budget); problem != nil {
			return docs, problem
		}
		if len(doc.Content) > 0 && !isNull(doc.Content[0]) {
			docs = append(docs, doc.Content[0])
		}
	}
}

var (
	linePrefix = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?`)
	tabIndent  = regexp.MustCompile(`^[ -]*\t\s*[^\s#]`)
)

// yamlProblem places the parser's complaint. The parser may name the line
// before a tab, where the value that it interrupts began.
func yamlProblem(text []byte, err error) *Problem {
	prefix := linePrefix.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(prefix[1])
	if strings.Contains(err.Error(), "exceeded max depth") {
		return tooDeep(max(line, 1))
	}
	for i, content := range bytes.Split(text, []byte("\n")) {
		if (i+1 == line || i == line) && tabIndent.Match(content) {
			return &Problem{i + 1, "this line is indented with a tab; YAML needs spaces", true}
		}
	}
	return &Problem{max(line, 1), "not valid YAML: " + err.Error()[len(prefix[0]):], true}
}

func tooDeep(line int) *Problem {
	return &Problem{line, fmt.Sprintf("nesting is deeper than the limit of %d levels", maxDepth), true}
}

func resolve(n *yaml.Node, depth int, budget *int) *Problem {
	if *budget -= 1 + len(n.Value)/256; *budget < 0 {
		return &Problem{n.Line, fmt.Sprintf("the file and its aliases expand past the limit of %d values", maxNodes), true}
	}
	if depth > maxDepth {
		return tooDeep(n.Line)
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if problem := resolve(n.Content[i], depth+1, budget); problem != nil {
			return problem
		}
	}
	if n.Kind == yaml.MappingNode {
		return merge(n)
	}
	return nil
}

// merge writes out a mapping's << keys and refuses a key that is given twice.
func merge(n *yaml.Node) *Problem {
	var own, merged []*yaml.Node
	seen := make(map[string]int, 8)
	for key, value := range pairs(n) {
		if first, ok := seen[key.Value]; ok {
			return &Problem{key.Line, fmt.Sprintf("key %q is already given on line %d", key.Value, first), true}
		}
		seen[key.Value] = key.Line
		if key.Tag != "!!merge" {
			continue
		}
		for _, source := range items(value) {
			if source.Kind != yaml.MappingNode {
				return &Problem{key.Line, "<< takes a map or a list of maps", true}
			}
			merged = append(merged, source.Content...)
		}
	}
	if merged == nil {
		return nil
	}
	for key, value := range pairs(n) {
		if key.Tag != "!!merge" {
			own = append(own, key, value)
		}
	}
	for key, value := range pairs(&yaml.Node{Content: merged}) {
		if _, ok := seen[key.Value]; !ok {
			seen[key.Value] = key.Line
			own = append(own, key, value)
		}
	}
	n.Content = own
	return nil
}

// pairs yields a mapping's keys and values.
func pairs(n *yaml.Node) func(func(key, value *yaml.Node) bool) {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; i+1 < len(n.Content) && yield(n.Content[i], n.Content[i+1]); {
			i += 2
		}
	}
}

// items returns a list's items, or any other value as a list of one.
func items(n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// plain returns a node as maps, lists, strings and nil. Scalars keep their
// spelling, so 0x10 and 007 stay what a log would show.
func plain(n *yaml.Node) any {
	switch {
	case n.Kind == yaml.MappingNode:
		m := map[string]any{}
		for key, value := range pairs(n) {
			m[key.Value] = plain(value)
		}
		return m
	case n.Kind == yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = plain(item)
		}
		return list
	case isNull(n):
		return nil
	}
	return n.Value
}
