package literals

import "strings"

const (
	gramBytes = 4
	maxStride = 16
	maxTail   = 16
)

// skipper passes over text in which no literal can begin. Unlike the steps of the
// automaton, its look-ups do not wait for one another. It samples four bytes at
// each stride, and knows the first stride such groups of every literal, so that
// no literal fits between two samples.
type skipper struct {
	stride int
	tail   int // how much of a text's end is never skipped, for the short literals that have to be there
	grams  bitSet
	pairs  *bitSet // the first two bytes of the literals that are too short for a gram, if there are any
}

type bitSet [1 << 10]uint64

func (s *bitSet) add(n uint16)      { s[n>>6] |= 1 << (n & 63) }
func (s *bitSet) has(n uint16) bool { return s[n>>6]&(1<<(n&63)) != 0 }

// newSkipper leaves out the literals that have to be at the start, which is never skipped.
func newSkipper(literals []string) *skipper {
	s := &skipper{stride: maxStride}
	var floating []string
	for _, literal := range literals {
		switch text, last := strings.CutSuffix(literal, End); {
		case strings.HasPrefix(literal, Start):
		case last && len(text) <= maxTail:
			s.tail = max(s.tail, len(text), 1)
		case len(text) < gramBytes:
			s.addShort(text)
		default:
			floating, s.stride = append(floating, text), min(s.stride, len(text)-gramBytes+1)
		}
	}
	for _, text := range floating {
		for i := range s.stride {
			s.grams.add(hash(gram(text[i:])))
		}
	}
	return s
}

func (s *skipper) addShort(text string) {
	if s.pairs == nil {
		s.pairs, s.stride, s.tail = new(bitSet), 1, max(s.tail, gramBytes-1)
	}
	pair := uint16(gram(text + "\x00\x00\x00"))
	if len(text) > 1 {
		s.pairs.add(pair)
		return
	}
	for second := range uint16(256) {
		s.pairs.add(pair | second<<8)
	}
}

// gram returns the first four bytes, with the bit set that tells ASCII's cases apart.
func gram(text string) uint32 {
	_ = text[3]
	return uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24 | 0x20202020
}

func hash(gram uint32) uint16 { return uint16(gram * 0x9e3779b1 >> 16) }

// next returns the first stretch of text, from a place on, in which a literal may begin.
func (s *skipper) next(text string, from int) (first, last int) {
	tail := max(from, len(text)-s.tail)
	for i, stride, pairs := from, s.stride, s.pairs; i <= len(text)-gramBytes; i += stride {
		if g := gram(text[i : i+gramBytes]); s.grams.has(hash(g)) || pairs != nil && pairs.has(uint16(g)) {
			return min(tail, max(from, i-stride+1)), i
		}
	}
	return tail, len(text)
}
