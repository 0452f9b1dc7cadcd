// Package prefilter tells which of many Query DSL clauses a document could match.
//
// It reduces each clause to the literals that a match must contain, and finds
// all of them in one scan of the document. It may name a clause that does not
// match, but never leaves out one that does, so the cluster still decides.
package prefilter

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
)

// Filter is a prepared list of clauses. It is safe for concurrent use.
type Filter struct {
	needs  []*need
	atoms  []atom
	fields []*field
	root   *pathNode
}

// atom is one literal in one field.
type atom struct {
	field, length, users int
}

type field struct {
	id       int
	name     string
	literals map[string]int // their atoms
	scanner  *scanner
}

// pathNode is a step in the fields' dotted names.
type pathNode struct {
	next map[string]*pathNode
	// fields are those at or below this step. A value here may be indexed under
	// any of them, as process.name is under process.name.caseless.
	fields []*field
	own    *field // the one at this step, if any
}

// New prepares the clauses. One that it does not understand is always named.
func New(clauses []json.RawMessage) *Filter {
	b := builder{filter: &Filter{root: &pathNode{}}, fields: map[string]int{}}
	for _, clause := range clauses {
		b.filter.needs = append(b.filter.needs, b.parse(clause))
	}
	for _, f := range b.filter.fields {
		f.scanner, f.literals = newScanner(f.literals), nil
		node := b.filter.root
		for step := range strings.SplitSeq(f.name, ".") {
			if node.next == nil {
				node.next = map[string]*pathNode{}
			}
			if node.next[step] == nil {
				node.next[step] = &pathNode{}
			}
			node = node.next[step]
			node.fields = append(node.fields, f)
		}
		node.own = f
	}
	return b.filter
}

// Matcher applies a Filter to the documents of one index, one at a time.
type Matcher struct {
	filter   *Filter
	stored   []storage // by field
	always   []int     // the clauses that no atom triggers
	triggers [][]int32 // by atom, the clauses that are worth checking when it is found

	round   int
	found   []int // by atom, the last round that found it
	proven  []int // by atom, the last round that found it in a value which is sure to match
	indexed []int // by field, the last round that had a value which is sure to be indexed
	checked []int // by clause, the last round that checked it
	hits    []int
}

// Matcher returns a matcher for an index with the given mappings, as
// [json.Unmarshal] reads them, over the clauses for whose position applies returns true.
func (f *Filter) Matcher(mappings map[string]any, applies func(clause int) bool) *Matcher {
	m := &Matcher{
		filter: f, stored: make([]storage, len(f.fields)), triggers: make([][]int32, len(f.atoms)),
		found: make([]int, len(f.atoms)), proven: make([]int, len(f.atoms)),
		indexed: make([]int, len(f.fields)), checked: make([]int, len(f.needs)),
	}
	mapping := readMapping(mappings)
	for i, field := range f.fields {
		m.stored[i] = mapping.storage(field.name)
	}
	for clause, need := range f.needs {
		if !applies(clause) {
			continue
		}
		atoms, cost := m.rarest(need)
		if math.IsInf(cost, 1) {
			m.always = append(m.always, clause)
		}
		for _, atom := range atoms {
			m.triggers[atom] = append(m.triggers[atom], int32(clause))
		}
	}
	return m
}

// rarest picks atoms of which every match holds at least one, preferring long
// literals that few clauses share. The cost is infinite if there are none.
func (m *Matcher) rarest(n *need) (atoms []int, cost float64) {
	switch {
	case n == nil, n.op == opAbsent, n.op == opUnproven, n.op == opAtom && !m.stored[m.filter.atoms[n.atom].field].literal:
		return nil, math.Inf(1)
	case n.op == opAtom:
		a := m.filter.atoms[n.atom]
		return []int{n.atom}, float64(a.users) + 1000/float64(a.length*a.length*a.length)
	case n.op == opAll:
		cost = math.Inf(1)
		for _, part := range n.parts {
			if some, c := m.rarest(part); c < cost {
				atoms, cost = some, c
			}
		}
		return atoms, cost
	}
	for _, part := range n.parts {
		some, c := m.rarest(part)
		if math.IsInf(c, 1) {
			return nil, c
		}
		atoms, cost = append(atoms, some...), cost+c
	}
	return atoms, cost
}

// Match returns the positions of the clauses that doc could match, in no order.
// Numbers in doc must be [json.Number].
func (m *Matcher) Match(doc map[string]any) []int {
	m.round++
	m.hits = m.hits[:0]
	m.walk(m.filter.root, doc)
	var clauses []int
	for _, clause := range m.always {
		if need := m.filter.needs[clause]; need == nil || m.holds(need) {
			clauses = append(clauses, clause)
		}
	}
	for _, atom := range m.hits {
		for _, clause := range m.triggers[atom] {
			if m.checked[clause] != m.round && m.holds(m.filter.needs[clause]) {
				clauses = append(clauses, int(clause))
			}
			m.checked[clause] = m.round
		}
	}
	return clauses
}

func (m *Matcher) walk(node *pathNode, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			if next := node.descend(key); next != nil {
				m.walk(next, inner)
			}
		}
	case []any:
		for _, item := range value {
			m.walk(node, item)
		}
	case string:
		m.scan(node, value)
	case json.Number:
		m.scan(node, value.String())
	case bool:
		m.scan(node, strconv.FormatBool(value))
	}
}

func (n *pathNode) descend(key string) *pathNode {
	for step := range strings.SplitSeq(key, ".") {
		if n = n.next[step]; n == nil {
			break
		}
	}
	return n
}

func (m *Matcher) scan(node *pathNode, value string) {
	text := fold(value)
	for _, f := range node.fields {
		s, proof := m.stored[f.id], false
		if f == node.own && s.literal && value != "" && len(value) < s.sureBelow {
			m.indexed[f.id], proof = m.round, s.keyword && isASCII(value)
		}
		f.scanner.scan(text, func(atom int) {
			if proof {
				m.proven[atom] = m.round
			}
			if m.found[atom] != m.round {
				m.found[atom], m.hits = m.round, append(m.hits, atom)
			}
		})
	}
}

func (m *Matcher) holds(n *need) bool {
	switch n.op {
	case opAtom:
		return m.found[n.atom] == m.round || !m.stored[m.filter.atoms[n.atom].field].literal
	case opAbsent:
		return m.indexed[m.filter.atoms[n.atom].field] != m.round
	case opUnproven:
		return m.proven[n.atom] != m.round
	}
	for _, part := range n.parts {
		if m.holds(part) == (n.op == opAny) {
			return n.op == opAny
		}
	}
	return n.op == opAll
}
