package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// The limits on a document, counted with its aliases expanded.
const (
	maxDepth  = 64
	maxValues = 500_000
)

// parse returns the top node of the one document in data.
func parse(name string, data []byte) (*yaml.Node, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s: %w", name, errTooLarge)
	}
	text, err := Text(data)
	if err != nil {
		return nil, syntaxProblem(name, nil, err)
	}
	var top *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxProblem(name, text, err)
		}
		switch node := document.Content[0]; {
		case isNull(node):
		case top != nil:
			return nil, Problem{name, node.Line, "", "a second document begins here; the file holds one, so remove the ---"}
		default:
			top = node
		}
	}
	if top == nil {
		return nil, Problem{name, 1, "", "the file is empty"}
	}
	budget := maxValues
	return top, checkLimits(name, top, 0, &budget)
}

func checkLimits(name string, node *yaml.Node, depth int, budget *int) error {
	if *budget--; *budget < 0 {
		return Problem{name, node.Line, "", fmt.Sprintf("with its aliases expanded the file is over the limit of %d values", maxValues)}
	}
	if depth > maxDepth {
		return Problem{name, node.Line, "", fmt.Sprintf("values are nested deeper than the limit of %d", maxDepth)}
	}
	for _, inner := range resolve(node).Content {
		if err := checkLimits(name, inner, depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

var linePrefix = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// slips are causes that the parser's complaints do not name.
var slips = []struct {
	line *regexp.Regexp
	fix  string
}{
	{regexp.MustCompile(`^[ -]*\t\s*[^\s#]`), "this line is indented with a tab; YAML needs spaces"},
	{regexp.MustCompile(`^[ -]*([\w-]+:)?\x{a0}`), "this line has a no-break space, as text from a web page may; YAML needs plain spaces"},
	{regexp.MustCompile("^```"), "this line is a Markdown fence; remove it"},
}

// syntaxProblem places the parser's complaint. The parser often names the line
// where the enclosing value began, so a slip is looked for from there on,
// and in the line before, which a no-break space joins to the next.
func syntaxProblem(name string, text []byte, err error) Problem {
	m := linePrefix.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(m[1])
	problem := Problem{name, max(1, line), "", m[2]}
	for i, content := range bytes.Split(text, []byte("\n")) {
		for _, slip := range slips {
			if i+1 >= line-1 && slip.line.Match(content) {
				return Problem{name, i + 1, "", slip.fix}
			}
		}
	}
	return problem
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's entries. Its own keys win over those merged in with <<.
func (d *Doc) pairs(node *yaml.Node, path string) []pair {
	var own, merged []pair
	seen := map[string]int{}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := resolve(node.Content[i]), node.Content[i+1]
		switch first := seen[key.Value]; {
		case key.ShortTag() == "!!merge":
			merged = append(merged, d.merge(resolve(value), path)...)
		case key.Kind != yaml.ScalarNode:
			d.add(key.Line, path, "a key must be a word; quote text that begins with { or [")
		case first != 0:
			d.add(key.Line, path, "the key %q is already on line %d; remove or rename one", key.Value, first)
		default:
			seen[key.Value] = key.Line
			own = append(own, pair{key, value})
		}
	}
	for _, entry := range merged {
		if seen[entry.key.Value] == 0 {
			seen[entry.key.Value] = entry.key.Line
			own = append(own, entry)
		}
	}
	return own
}

func (d *Doc) merge(node *yaml.Node, path string) []pair {
	if node.Kind == yaml.MappingNode {
		return d.pairs(node, path)
	}
	if node.Kind != yaml.SequenceNode {
		d.add(node.Line, path, "<< takes keys and values, such as an alias of them")
	}
	var all []pair
	for _, item := range node.Content {
		all = append(all, d.merge(resolve(item), path)...)
	}
	return all
}
