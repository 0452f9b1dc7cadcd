package prefilter

import (
	"maps"
	"slices"
	"unicode"
	"unicode/utf8"

	"labctl.invalid/labctl.git/internal/base/literals"
)

// With these marks a literal includes a value's start or its end.
const (
	opening = literals.Start
	closing = literals.End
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

// scanner finds a field's atoms.
type scanner struct {
	set   *literals.Set
	atoms []int // by literal
}

func newScanner(atoms map[string]int) *scanner {
	s, list := &scanner{}, slices.Collect(maps.Keys(atoms))
	for _, literal := range list {
		s.atoms = append(s.atoms, atoms[literal])
	}
	s.set = literals.New(list)
	return s
}

func (s *scanner) scan(text string, found func(atom int)) {
	s.set.Find(text, func(literal int) { found(s.atoms[literal]) })
}
