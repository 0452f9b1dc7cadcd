package plantfile

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/internal/guest"
)

const maxFormula = 500

var (
	words     = regexp.MustCompile(`\b[A-Za-z_]\w*`)
	operators = strings.Fields("+ - * / < <= > >= == != && ||")
	// functions holds how many operands each takes.
	functions = map[string]int{"min": 2, "max": 2, "abs": 1, "sqrt": 1}

	errSyntax = errors.New("want numbers and tags with " + strings.Join(operators, " ") + " ! ( ), min, max, abs and sqrt")
)

// formula returns nil for no text.
func (l *loader) formula(at, text string) *guest.Formula {
	if text == "" {
		return nil
	}
	if len(text) > maxFormula {
		l.Problemf(at, "the limit is %d characters", maxFormula)
		return nil
	}
	var formula guest.Formula
	// A tag may be named like one of Go's keywords, which the mark before every word keeps it from being.
	expression, err := parser.ParseExpr(words.ReplaceAllString(text, "_$0"))
	if err != nil {
		err = errSyntax
	} else {
		formula, err = l.convert(expression)
	}
	if err != nil {
		l.Problemf(at, "%v", err)
	}
	return &formula
}

func (l *loader) convert(expression ast.Expr) (guest.Formula, error) {
	switch e := expression.(type) {
	case *ast.ParenExpr:
		return l.convert(e.X)
	case *ast.BasicLit:
		if number, err := strconv.ParseFloat(e.Value, 64); err == nil {
			return guest.Formula{Op: "number", Number: number}, nil
		}
	case *ast.Ident:
		name := strings.TrimPrefix(e.Name, "_")
		if i := slices.Index(l.names, name); i >= 0 {
			return guest.Formula{Op: "tag", Number: float64(i)}, nil
		}
		return guest.Formula{}, fmt.Errorf("there is no tag %q; %s", name, l.Hint(name, l.names))
	case *ast.UnaryExpr:
		if op := map[token.Token]string{token.SUB: "-", token.NOT: "=="}[e.Op]; op != "" {
			return l.apply(op, &ast.BasicLit{Value: "0"}, e.X)
		}
	case *ast.BinaryExpr:
		if slices.Contains(operators, e.Op.String()) {
			return l.apply(e.Op.String(), e.X, e.Y)
		}
	case *ast.CallExpr:
		if name, ok := e.Fun.(*ast.Ident); ok && len(e.Args) > 0 && functions[strings.TrimPrefix(name.Name, "_")] == len(e.Args) {
			return l.apply(strings.TrimPrefix(name.Name, "_"), e.Args...)
		}
	}
	return guest.Formula{}, errSyntax
}

func (l *loader) apply(op string, operands ...ast.Expr) (guest.Formula, error) {
	formula := guest.Formula{Op: op}
	for _, operand := range operands {
		inner, err := l.convert(operand)
		if err != nil {
			return formula, err
		}
		formula.Of = append(formula.Of, inner)
	}
	return formula, nil
}
