package syntax

// This file finds valid YAML that says something other than its author meant.
// Quoting a value always says that it is meant as it stands.

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// isBlank reports whether nothing at all is written for a value. YAML reads that as null.
func isBlank(n *yaml.Node) bool { return isNull(n) && n.Value == "" }

func isUnquoted(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 }

var (
	// numbersTogether are numbers or addresses with no list around them, or no commas between them.
	numbersTogether = regexp.MustCompile(`^(?:0x[[:xdigit:]]+|\d[\d./]*)(?:[ ,;]+(?:0x[[:xdigit:]]+|\d[\d./]*))+$`)
	// fieldAsKeyword is a field and its value that lack the colon between them, or the space after it.
	fieldAsKeyword = regexp.MustCompile(`^(?:[\w.]+(?:\|[a-z0-9]+)+[: ]|[A-Z][a-z]\w+:[^ :])`)
)

// valueSlip says what is wrong with the way that a value of a selection is written.
func (p *parser) valueSlip(field string, m modifiers, n *yaml.Node) error {
	switch {
	case isNull(n):
	case n.Value == "" && n.Kind == yaml.ScalarNode && (field == "" || m.kind == "re" || m.among(positions) != nil):
		return errors.New("the value is empty, so it would match any text")
	case !isUnquoted(n):
	case numbersTogether.MatchString(n.Value):
		return fmt.Errorf("%.80q is one value; write [a, b] for several, or quote it", n.Value)
	case field == "" && fieldAsKeyword.MatchString(n.Value):
		return fmt.Errorf("%.80q is read as a keyword; write \"Field: value\" with a colon and a space, or quote it", n.Value)
	case p.swallowsItem(n):
		return errors.New("the next item is indented further, so YAML joins it to this value; line the items up")
	}
	return nil
}

// checkBlanks refuses a blank value, which matches a missing field, except in an
// exclusion: published rules spell null that way there.
func (p *parser) checkBlanks(e *Expr, excluded bool) {
	if t := e.Test; t != nil && t.blank && !excluded {
		t.blank = false // A condition may name its selection twice.
		p.Failf(t.Line, "%.80s: the value is blank; give one, or write null to match a missing field", t.Field)
	}
	for _, arg := range e.Args {
		p.checkBlanks(arg, excluded != (e.Op == Not))
	}
}

// swallowsItem reports whether a value runs on into a line that begins with a dash.
func (p *parser) swallowsItem(n *yaml.Node) bool {
	first, _, dashed := strings.Cut(n.Value, " - ")
	if !dashed {
		return false
	}
	if p.source == nil {
		text, _ := yamlfile.Text(p.data) // It was read once already.
		p.source = bytes.Split(text, []byte("\n"))
	}
	return n.Line < len(p.source) && bytes.HasSuffix(bytes.TrimSpace(p.source[n.Line-1]), []byte(first)) &&
		bytes.HasPrefix(bytes.TrimSpace(p.source[n.Line]), []byte("- "))
}

// names reads a list of names or short values, which separators must not run together.
func (p *parser) names(n *yaml.Node, what, separators string) []string {
	if isNull(n) {
		p.Failf(n.Line, "%s is blank; fill it in or remove it", what)
	}
	for _, item := range items(n) {
		if isUnquoted(item) && (strings.ContainsAny(item.Value, separators) || numbersTogether.MatchString(item.Value) || p.swallowsItem(item)) {
			p.Failf(item.Line, "%s: %.80q is one value; write [a, b] for several, or quote it", what, item.Value)
		}
	}
	return p.list(n, what)
}

// keySlips reports a key that is one slip from one which changes what the rule
// does and which the rule lacks. Any other unknown key is the author's own.
func (p *parser) keySlips(doc *yaml.Node) {
	for _, meant := range []string{"level", "tags", "generate"} {
		if child(doc, meant) != nil {
			continue
		}
		for key := range pairs(doc) {
			if IsSlipFor(key.Value, meant) {
				p.Flawf(key.Line, "unknown key %q; did you mean %q?", key.Value, meant)
			}
		}
	}
}

// IsSlipFor reports whether word differs from meant only in letter case, in two
// swapped letters, or in one letter too many or too few. A changed letter is no
// slip, since many fields differ in just one.
func IsSlipFor(word, meant string) bool {
	if word == meant {
		return false
	}
	short, long := []rune(strings.ToLower(word)), []rune(strings.ToLower(meant))
	if len(short) > len(long) {
		short, long = long, short
	}
	for len(short) > 0 && short[0] == long[0] {
		short, long = short[1:], long[1:]
	}
	if len(long) == 0 {
		return true
	}
	if len(meant) < 4 { // Such names as uid and auid are fields of their own.
		return false
	}
	swapped := len(short) > 1 && short[0] == long[1] && short[1] == long[0] && slices.Equal(short[2:], long[2:])
	return swapped || len(word) >= 3 && slices.Equal(short, long[1:])
}
