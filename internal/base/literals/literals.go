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
const maxRows = 8192

// Set is prepared literals. It is safe for concurrent use.
type Set struct {
	class  [256]uint8 // a byte's column; 0 for one that no literal has
	width  int32
	rows   int32
	table  []int32
	states []state // breadth first, so that a state's children are neighbours
	output []int32 // by state, the nearest along its fallbacks, itself included, that ends a literal
}

type state struct {
	child    int32 // the first
	fallback int32 // the state of the longest proper suffix
	literal  int32 // the one that ends here, if any
	children uint8
	class    uint8
}

// New prepares literals, which must be distinct, not empty, and have no ASCII capitals.
func New(literals []string) *Set {
	s := &Set{width: 1, states: make([]state, 1), output: make([]int32, 1)}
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
			child := state{class: s.class[b], literal: first}
			if own.to = rest.from; at != 0 {
				child.fallback = s.step(fallback, child.class)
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

func (s *Set) step(at int32, class uint8) int32 {
	for at >= s.rows {
		own := &s.states[at]
		for child := own.child; child < own.child+int32(own.children); child++ {
			if s.states[child].class == class {
				return child
			}
		}
		at = own.fallback
	}
	return s.table[at*s.width+int32(class)]
}

// Find calls found with a literal's position in the Set for each place where it
// occurs in text. It ignores the case of ASCII letters.
func (s *Set) Find(text string, found func(literal int)) {
	at := s.step(0, s.class[Start[0]])
	s.report(at, found)
	for i := range len(text) {
		if at = s.step(at, s.class[text[i]]); s.output[at] != 0 {
			s.report(at, found)
		}
	}
	s.report(s.step(at, s.class[End[0]]), found)
}

func (s *Set) report(at int32, found func(literal int)) {
	for end := s.output[at]; end != 0; end = s.output[s.states[end].fallback] {
		found(int(s.states[end].literal))
	}
}
