// Package literals finds any number of fixed strings in one pass over a text,
// by Aho and Corasick's method.
package literals

import (
	"slices"
	"strings"
)

// A text is searched as if it stood between these marks, so that a literal can
// include its start or its end. UTF-8 uses neither byte.
const (
	Start = "\xfe"
	End   = "\xff"
)

// maxRows bounds the table. A search spends its time in the states nearest the
// root, so those get a row, and the others a list of children.
const maxRows = 2048

// deep is the length from which the search stays with the automaton. From a shorter state it backs up and skips.
const deep = 3

// Set is prepared literals. It is safe for concurrent use.
type Set struct {
	class  [256]uint8 // a byte's column; 0 for one that no literal has
	skip   *skipper
	width  int32
	rows   int32
	table  []int32 // see mark
	states []state // breadth first, so that a state's children are neighbours
	output []int32 // by state, the nearest along its fallbacks, itself included, that ends a literal
}

type state struct {
	child    int32 // the first
	fallback int32 // the state of the longest proper suffix
	literal  int32 // the one that ends here, if any
	children uint8
	class    uint8
	depth    uint8 // its length, up to deep, which also stands for any state that began at the Start
}

// New prepares literals, which must be distinct, not empty, and have no ASCII capitals.
func New(literals []string) *Set {
	s := &Set{skip: newSkipper(literals), width: 1, states: make([]state, 1), output: make([]int32, 1)}
	order := make([]int32, len(literals))
	for i, literal := range literals {
		order[i] = int32(i)
		for _, b := range []byte(literal) {
			if s.class[b] == 0 {
				s.class[b] = uint8(s.width)
				s.width++
			}
		}
	}
	copy(s.class['A':'Z'+1], s.class['a':])
	slices.SortFunc(order, func(a, b int32) int { return strings.Compare(literals[a], literals[b]) })

	// A state stands for the stretch of order whose literals start alike.
	type stretch struct{ from, to, depth int32 }
	stretches := []stretch{{0, int32(len(order)), 0}}
	for at := int32(0); int(at) < len(s.states); at++ {
		rest, fallback := stretches[at], s.states[at].fallback
		s.states[at].child = int32(len(s.states))
		for rest.from < rest.to {
			first := order[rest.from]
			b, own := literals[first][rest.depth], stretch{rest.from, 0, rest.depth + 1}
			for rest.from < rest.to && literals[order[rest.from]][rest.depth] == b {
				rest.from++
			}
			child := state{class: s.class[b], literal: first, depth: min(s.states[at].depth+1, deep)}
			if b == Start[0] {
				child.depth = deep
			}
			if own.to = rest.from; at != 0 {
				child.fallback = s.step(fallback, child.class, false)
			}
			output := s.output[child.fallback]
			if len(literals[first]) == int(own.depth) {
				output, own.from = int32(len(s.states)), own.from+1
			}
			s.states, s.output, stretches = append(s.states, child), append(s.output, output), append(stretches, own)
			s.states[at].children++
		}
		if at < maxRows {
			s.addRow(at)
		}
	}
	for i, to := range s.table {
		s.table[i] = s.mark(to)
	}
	s.states, s.output, s.table = slices.Clone(s.states), slices.Clone(s.output), slices.Clone(s.table)
	return s
}

func (s *Set) addRow(at int32) {
	own := s.states[at]
	if at == 0 {
		s.table = make([]int32, s.width)
	} else {
		s.table = append(s.table, s.table[own.fallback*s.width:][:s.width]...)
	}
	for child := own.child; child < own.child+int32(own.children); child++ {
		s.table[at*s.width+int32(s.states[child].class)] = child
	}
	s.rows++
}

// mark gives the table's final entry for a state: where its row starts, or if
// the search has to stop and look at that state, its complement.
func (s *Set) mark(at int32) int32 {
	if at >= s.rows || s.output[at] != 0 || s.states[at].depth < deep {
		return ^at
	}
	return at * s.width
}

func (s *Set) unmark(entry int32) int32 {
	if entry < 0 {
		return ^entry
	}
	return entry / s.width
}

func (s *Set) step(at int32, class uint8, marked bool) int32 {
	for at >= s.rows {
		own := &s.states[at]
		for child := own.child; child < own.child+int32(own.children); child++ {
			if s.states[child].class == class {
				return child
			}
		}
		at = own.fallback
	}
	if at = s.table[at*s.width+int32(class)]; marked {
		return s.unmark(at)
	}
	return at
}

// Find calls found with a literal's position in the Set at least once if it
// occurs in text. It ignores the case of ASCII letters.
func (s *Set) Find(text string, found func(literal int)) {
	at := s.step(0, s.class[Start[0]], true)
	s.report(at, found)
	for i, suspect := 0, -1; i < len(text); {
		if depth := int(s.states[at].depth); depth < deep && i-depth > suspect {
			at = 0
			if i, suspect = s.skip.next(text, i-depth); i == len(text) {
				return
			}
		}
		if at < s.rows {
			at, i = s.run(at, text, i)
		} else {
			at, i = s.step(at, s.class[text[i]], true), i+1
		}
		s.report(at, found)
	}
	s.report(s.step(at, s.class[End[0]], true), found)
}

// run follows the table from a state that has a row, until there is something to look at or the text ends.
func (s *Set) run(at int32, text string, i int) (int32, int) {
	entry, table, class := int(at*s.width), s.table, &s.class
	for ; i < len(text) && entry >= 0; i++ {
		entry = int(table[entry+int(class[text[i]])])
	}
	return s.unmark(int32(entry)), i
}

func (s *Set) report(at int32, found func(literal int)) {
	for end := s.output[at]; end != 0; end = s.output[s.states[end].fallback] {
		found(int(s.states[end].literal))
	}
}
