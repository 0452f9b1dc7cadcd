// Package engine tells which of many conditions a document meets.
//
// Most of a rule is fixed text. All the literals that any condition looks for in
// a field are found in one pass over its values, which settles most tests
// outright. A condition is looked at only once a literal that it cannot do
// without has turned up, and patterns run only where all their literals did.
package engine

import (
	"fmt"
	"math"
	"slices"

	"labctl.invalid/labctl.git/detections/sigma/internal/match"
	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
	"labctl.invalid/labctl.git/internal/base/literals"
)

// Program is a prepared list of conditions. It is safe for concurrent use.
type Program struct {
	roots    []node
	fields   []*field
	watched  []int32   // the fields that have a trigger
	always   []int32   // the conditions that have none
	triggers [][]int32 // by mark, the conditions that are worth a look once it is set
}

// field is one way of reading values, and what is looked for in them.
type field struct {
	reading  match.Reading
	literals *literals.Set
	marks    [][]int32 // by literal, the marks that it sets
	missing  []int32   // the marks that having no value sets
}

type operator uint8

const (
	opAll operator = iota
	opAny
	opNot
	opMarked // the field has one of some literals, or lacks a value
	opCheck  // a value of the field passes a test
)

type node struct {
	op          operator
	slow        bool // it holds an opCheck
	field, mark int32
	args        []node
	check       func(values []string, doc match.Document) bool
}

// join simplifies as it goes, and puts what is slow last.
func join(op operator, args ...node) node {
	joined := node{op: op}
	var slow []node
	for _, arg := range args {
		parts := []node{arg}
		if arg.op == op && op != opNot {
			parts = arg.args
		}
		for _, part := range parts {
			if part.slow {
				slow = append(slow, part)
			} else {
				joined.args = append(joined.args, part)
			}
		}
	}
	if joined.args, joined.slow = append(joined.args, slow...), slow != nil; len(joined.args) == 1 && op != opNot {
		return joined.args[0]
	}
	return joined
}

type builder struct {
	*Program
	byReading map[string]int32
	wanted    []map[string]int // by field, its literals' positions
	literals  [][]string       // by mark
	tests     map[*match.Condition]node
}

// New prepares the conditions.
func New(conditions []*match.Condition) *Program {
	b := builder{Program: &Program{}, byReading: map[string]int32{}, tests: map[*match.Condition]node{}}
	for _, c := range conditions {
		b.roots = append(b.roots, b.condition(c))
	}
	b.triggers = make([][]int32, len(b.literals))
	for i := range b.roots {
		needed, cost := b.rarest(&b.roots[i])
		if math.IsInf(cost, 1) {
			b.always = append(b.always, int32(i))
		}
		for _, n := range needed {
			b.triggers[n.mark], b.watched = append(b.triggers[n.mark], int32(i)), append(b.watched, n.field)
		}
	}
	slices.Sort(b.watched)
	b.watched = slices.Compact(b.watched)
	for i, f := range b.fields {
		list := make([]string, len(f.marks))
		for literal, at := range b.wanted[i] {
			list[at] = literal
		}
		f.literals = literals.New(list)
	}
	return b.Program
}

var operators = map[syntax.Op]operator{syntax.And: opAll, syntax.Or: opAny, syntax.Not: opNot}

func (b *builder) condition(c *match.Condition) node {
	if c.Op == syntax.Leaf {
		if _, built := b.tests[c]; !built {
			b.tests[c] = b.test(c)
		}
		return b.tests[c]
	}
	args := make([]node, len(c.Args))
	for i, arg := range c.Args {
		args[i] = b.condition(arg)
	}
	return join(operators[c.Op], args...)
}

func (b *builder) field(r match.Reading) int32 {
	key := fmt.Sprintf("%#v", r)
	at, known := b.byReading[key]
	if !known {
		at = int32(len(b.fields))
		b.byReading[key], b.fields, b.wanted = at, append(b.fields, &field{reading: r}), append(b.wanted, map[string]int{})
	}
	return at
}

// marked returns a node that holds if the field has any of the literals.
func (b *builder) marked(at int32, texts ...string) node {
	f, mark := b.fields[at], int32(len(b.literals))
	for _, text := range texts {
		literal, known := b.wanted[at][text]
		if !known {
			literal = len(f.marks)
			b.wanted[at][text], f.marks = literal, append(f.marks, nil)
		}
		f.marks[literal] = append(f.marks[literal], mark)
	}
	b.literals = append(b.literals, texts)
	return node{op: opMarked, field: at, mark: mark}
}

// missing returns a node that holds if the field has no value.
func (b *builder) missing(at int32) node {
	n := b.marked(at)
	b.fields[at].missing = append(b.fields[at].missing, n.mark)
	return n
}

// rarest picks marks of which every match sets at least one. It prefers long
// literals that few tests share. The cost is infinite if there are none.
func (b *builder) rarest(n *node) (needed []*node, cost float64) {
	switch n.op {
	case opMarked:
		if b.literals[n.mark] == nil {
			return []*node{n}, 1000 + float64(len(b.fields[n.field].missing))
		}
		for _, text := range b.literals[n.mark] {
			users, length := len(b.fields[n.field].marks[b.wanted[n.field][text]]), float64(len(text))
			cost += float64(users)/10 + 2000/(length*length*length)
		}
		return []*node{n}, cost
	case opAll:
		cost = math.Inf(1)
		for i := range n.args {
			if some, c := b.rarest(&n.args[i]); c < cost {
				needed, cost = some, c
			}
		}
		return needed, cost
	case opAny:
		for i := range n.args {
			some, c := b.rarest(&n.args[i])
			if math.IsInf(c, 1) {
				return nil, c
			}
			needed, cost = append(needed, some...), cost+c
		}
		return needed, cost
	}
	return nil, math.Inf(1)
}
