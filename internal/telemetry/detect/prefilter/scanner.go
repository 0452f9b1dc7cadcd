package prefilter

import (
	"unicode"
	"unicode/utf8"
)

// A value is scanned between these marks, so that a literal can include its
// start or its end. UTF-8 uses neither byte.
const (
	opening = "\xfe"
	closing = "\xff"
)

// appendFolded appends text so that any two spellings that a cluster could take
// for equal come out the same.
func appendFolded(to []byte, text string) []byte {
	for _, r := range text {
		switch {
		case 'A' <= r && r <= 'Z':
			to = append(to, byte(r)+'a'-'A')
		case r < utf8.RuneSelf:
			to = append(to, byte(r))
		default:
			to = utf8.AppendRune(to, unicode.ToLower(unicode.ToUpper(r)))
		}
	}
	return to
}

func fold(text string) string { return string(appendFolded(nil, text)) }

// scanner finds any number of literals in one pass, by Aho and Corasick's method.
type scanner struct {
	first  [256]int32 // the root's edges; 0 is the root
	states []state
}

type state struct {
	child, sibling int32
	fallback       int32 // the state of the longest proper suffix
	output         int32 // the nearest state along the fallbacks, itself included, that ends a literal
	atom           int32 // what it ends, if output is itself
	label          byte
}

func newScanner(literals map[string]int) *scanner {
	s := &scanner{states: make([]state, 1)}
	for literal, atom := range literals {
		var at int32
		for _, b := range []byte(literal) {
			next := s.edge(at, b)
			if next == 0 {
				next = int32(len(s.states))
				s.states = append(s.states, state{label: b, sibling: s.states[at].child})
				if s.states[at].child = next; at == 0 {
					s.first[b] = next
				}
			}
			at = next
		}
		s.states[at].output, s.states[at].atom = at, int32(atom)
	}
	for queue := []int32{0}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for at := s.states[parent].child; at != 0; at = s.states[at].sibling {
			current := &s.states[at]
			if parent != 0 {
				current.fallback = s.step(s.states[parent].fallback, current.label)
			}
			if current.output == 0 {
				current.output = s.states[current.fallback].output
			}
			queue = append(queue, at)
		}
	}
	return s
}

func (s *scanner) edge(from int32, b byte) int32 {
	if from == 0 {
		return s.first[b]
	}
	at := s.states[from].child
	for at != 0 && s.states[at].label != b {
		at = s.states[at].sibling
	}
	return at
}

func (s *scanner) step(from int32, b byte) int32 {
	for {
		if next := s.edge(from, b); next != 0 || from == 0 {
			return next
		}
		from = s.states[from].fallback
	}
}

func (s *scanner) scan(text []byte, found func(atom int)) {
	var at int32
	for _, b := range text {
		at = s.step(at, b)
		for end := s.states[at].output; end != 0; end = s.states[s.states[end].fallback].output {
			found(int(s.states[end].atom))
		}
	}
}
