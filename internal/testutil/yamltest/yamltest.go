// Package yamltest makes, in every place of a sample file, the slips that people make in YAML.
package yamltest

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// Reader returns what a file means, in a form that can be compared.
type Reader func(text []byte) (any, error)

// Blanks names keys by how their paths end, such as ".shares.groups".
type Blanks struct {
	// Refused keys must be refused on their own line when blank.
	Refused []string
	// Empty keys are names of the user's choosing, where a blank is an empty value.
	Empty []string
}

// CheckBlanks takes the value off each key in turn. The reader must refuse the
// file with a line, or read it as if the key were not there.
func CheckBlanks(t *testing.T, sample []byte, read Reader, want Blanks) {
	t.Helper()
	unmet := slices.Clone(want.Refused)
	eachKey(t, sample, read, func(path string, mapping *yaml.Node, i int, write func() []byte) {
		whole := mapping.Content
		defer func() { mapping.Content = whole }()
		mapping.Content = slices.Concat(whole[:i], whole[i+2:])
		without, _ := read(write())
		mapping.Content = slices.Concat(whole[:i+1], []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!null"}}, whole[i+2:])
		text := write()
		got, err := read(text)
		problem, placed := errors.AsType[yamlfile.Problem](err)
		ends := func(suffix string) bool { return strings.HasSuffix(path, suffix) }
		unmet = slices.DeleteFunc(unmet, ends)
		switch {
		case err != nil && !placed:
			t.Errorf("a blank %s is refused without a line: %v", path, err)
		case slices.ContainsFunc(want.Refused, ends):
			if !placed || !strings.HasSuffix(strings.Split(string(text), "\n")[problem.Line-1], whole[i].Value+":") {
				t.Errorf("a blank %s is not refused on its line: %v", path, err)
			}
		case err == nil && !slices.ContainsFunc(want.Empty, ends) && !reflect.DeepEqual(got, without):
			t.Errorf("a blank %s reads as %+v, and no key as %+v", path, got, without)
		}
	})
	if len(unmet) > 0 {
		t.Errorf("the sample has no %v", unmet)
	}
}

// CheckRunTogether writes each list of words as one word, as when the commas or
// the brackets are forgotten. The reader must refuse the file with a line. Lists
// whose path ends in one of freeText are passed over.
func CheckRunTogether(t *testing.T, sample []byte, read Reader, freeText ...string) {
	t.Helper()
	eachKey(t, sample, read, func(path string, mapping *yaml.Node, i int, write func() []byte) {
		list := mapping.Content[i+1]
		if list.Kind != yaml.SequenceNode || len(list.Content) == 0 || list.Content[0].Kind != yaml.ScalarNode ||
			slices.ContainsFunc(freeText, func(suffix string) bool { return strings.HasSuffix(path, suffix) }) {
			return
		}
		defer func() { mapping.Content[i+1] = list }()
		for _, between := range []string{" ", ", ", ",", ";"} {
			joined := list.Content[0].Value + between + list.Content[len(list.Content)-1].Value
			mapping.Content[i+1] = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: joined}
			if _, err := read(write()); !errors.As(err, &yamlfile.Problem{}) {
				t.Errorf("%s: %q is not refused with a line: %v", path, joined, err)
			}
		}
	})
}

// eachKey visits the key at index i of each mapping. write returns the file as it then stands, one key a line.
func eachKey(t *testing.T, sample []byte, read Reader, visit func(path string, mapping *yaml.Node, i int, write func() []byte)) {
	t.Helper()
	var top yaml.Node
	if _, err := read(sample); err != nil || yaml.Unmarshal(sample, &top) != nil {
		t.Fatalf("the sample does not load: %v", err)
	}
	write := func() []byte {
		text, err := yaml.Marshal(&top)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	var walk func(path string, node *yaml.Node)
	walk = func(path string, node *yaml.Node) {
		node.Style &^= yaml.FlowStyle
		for i, inner := range node.Content {
			if node.Kind != yaml.MappingNode {
				walk(path, inner)
			} else if i%2 == 0 {
				visit(path+"."+inner.Value, node, i, write)
				walk(path+"."+inner.Value, node.Content[i+1])
			}
		}
	}
	walk("", &top)
}
