package syntax

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

const maxConditionWords = 2000

type selection struct {
	name string
	line int
	expr *Expr
	used bool
}

type conditionParser struct {
	words      []string
	selections []*selection
}

var spaceBrackets = strings.NewReplacer("(", " ( ", ")", " ) ")

// parseCondition reads a condition and marks the selections that it uses.
func parseCondition(text string, selections []*selection) (*Expr, error) {
	if strings.Contains(text, "|") {
		return nil, errors.New("an aggregation after | is not part of Sigma 2: write a correlation rule")
	}
	p := conditionParser{strings.Fields(spaceBrackets.Replace(text)), selections}
	if len(p.words) > maxConditionWords {
		return nil, fmt.Errorf("longer than the limit of %d words", maxConditionWords)
	}
	expr, err := p.chain(Or, 0)
	if err == nil && len(p.words) > 0 {
		return nil, fmt.Errorf(`found %q, want "and" or "or"`, p.words[0])
	}
	return expr, err
}

func (p *conditionParser) accept(word string) bool {
	if len(p.words) == 0 || !strings.EqualFold(p.words[0], word) {
		return false
	}
	p.words = p.words[1:]
	return true
}

// chain reads operands that are joined by op, which is Or or And.
func (p *conditionParser) chain(op Op, depth int) (*Expr, error) {
	joiner, operand := "and", p.operand
	if op == Or {
		joiner, operand = "or", func(depth int) (*Expr, error) { return p.chain(And, depth) }
	}
	var args []*Expr
	for more := true; more; more = p.accept(joiner) {
		arg, err := operand(depth)
		if err != nil {
			return nil, err
		}
		args = append(args, arg)
	}
	return Join(op, args...), nil
}

func (p *conditionParser) operand(depth int) (*Expr, error) {
	switch {
	case depth > maxDepth:
		return nil, fmt.Errorf("nesting is deeper than the limit of %d levels", maxDepth)
	case p.accept("not"):
		arg, err := p.operand(depth + 1)
		return Join(Not, arg), err
	case p.accept("("):
		expr, err := p.chain(Or, depth+1)
		if err == nil && !p.accept(")") {
			err = errors.New("a bracket is not closed")
		}
		return expr, err
	}
	word, err := p.name()
	if err != nil {
		return nil, err
	}
	if p.accept("of") {
		return p.quantified(word)
	}
	var names []string
	for _, s := range p.selections {
		if s.name == word {
			s.used = true
			return s.expr, nil
		}
		names = append(names, s.name)
	}
	if names == nil {
		return nil, fmt.Errorf("unknown selection %q; the rule has none", word)
	}
	return nil, fmt.Errorf("unknown selection %q; %s", word, yamlfile.Hint(word, names))
}

func (p *conditionParser) name() (string, error) {
	if len(p.words) == 0 {
		return "", errors.New("ends where a selection should follow")
	}
	word := p.words[0]
	if slices.Contains([]string{"and", "or", "(", ")"}, word) {
		return "", fmt.Errorf("found %q, want a selection", word)
	}
	p.words = p.words[1:]
	return word, nil
}

// quantified reads what follows "1 of" or "all of".
func (p *conditionParser) quantified(count string) (*Expr, error) {
	op := Or
	switch strings.ToLower(count) {
	case "all":
		op = And
	case "1", "any":
	default:
		return nil, fmt.Errorf(`found "%s of", want "1 of" or "all of"`, count)
	}
	word, err := p.name()
	if err != nil {
		return nil, err
	}
	names := pattern.Glob(strings.ReplaceAll(word, "*", pattern.Star))
	if word == "them" {
		names = pattern.Star
	}
	var args []*Expr
	for _, s := range p.selections {
		if names.Match(s.name) && (word[0] == '_' || !strings.HasPrefix(s.name, "_")) {
			s.used, args = true, append(args, s.expr)
		}
	}
	if args == nil {
		return nil, fmt.Errorf("%q matches no selection", word)
	}
	return Join(op, args...), nil
}
