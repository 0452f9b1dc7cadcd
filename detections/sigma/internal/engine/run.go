package engine

import (
	"hash/maphash"
	"slices"
	"strings"
	"unicode/utf8"

	"labctl.invalid/labctl.git/detections/sigma/internal/match"
	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
)

// Run applies a Program to one document after another. It is not safe for concurrent use.
type Run struct {
	program *Program
	doc     match.Document

	// Each holds the last round in which it was so, which saves clearing them.
	round  uint64
	marked []uint64
	queued []uint64 // by condition
	fields []fieldState

	values  []string // of the fields that have been read
	queue   []int32
	matches []int

	search  uint64 // how many values have been searched for literals
	seed    maphash.Seed
	recent  [256]searched
	tooLong searched
}

// maxRemembered is the length of the longest value whose literals are kept.
const maxRemembered = 2048

type searched struct {
	field    int32 // from 1
	value    []byte
	literals []int32
}

type fieldState struct {
	round    uint64
	from, to int      // in values
	found    []uint64 // by literal, the last search that found it
}

// NewRun returns the working memory for one goroutine.
func (p *Program) NewRun() *Run {
	r := &Run{program: p, seed: maphash.MakeSeed(), marked: make([]uint64, len(p.triggers)), queued: make([]uint64, len(p.roots))}
	for _, f := range p.fields {
		r.fields = append(r.fields, fieldState{found: make([]uint64, len(f.marks))})
	}
	return r
}

// Match returns the positions of the conditions that doc meets, in order. They are valid until the next call.
func (r *Run) Match(doc match.Document) []int {
	r.round++
	r.doc, r.values, r.matches = doc, r.values[:0], r.matches[:0]
	r.queue = append(r.queue[:0], r.program.always...)
	for _, at := range r.program.watched {
		r.read(at)
	}
	for _, condition := range r.queue {
		if r.holds(&r.program.roots[condition]) {
			r.matches = append(r.matches, int(condition))
		}
	}
	slices.Sort(r.matches)
	return r.matches
}

// Reads reports whether doc has a value in a field that the conditions look at. Keywords
// look at every field of what is known to be an event, and otherwise at a message.
func (r *Run) Reads(doc match.Document, isEvent bool) bool {
	return slices.ContainsFunc(r.program.fields, func(f *field) bool {
		if slices.Contains(f.reading.Paths, "*") {
			return isEvent || doc.Has("message") || doc.Has("Message")
		}
		r.values = f.reading.Append(r.values[:0], doc)
		return len(r.values) > 0
	})
}

// read gets a field's values and sets the marks that they call for.
func (r *Run) read(at int32) {
	f, state := r.program.fields[at], &r.fields[at]
	state.round, state.from = r.round, len(r.values)
	r.values = f.reading.Append(r.values, r.doc)
	if state.to = len(r.values); state.to == state.from {
		r.set(f.missing)
	}
	for _, value := range r.values[state.from:] {
		for _, literal := range r.literalsIn(at, value) {
			r.set(f.marks[literal])
		}
	}
}

// literalsIn returns the field's literals that a value has. Logs repeat
// themselves, so the answers for recent values are kept.
func (r *Run) literalsIn(at int32, value string) []int32 {
	known := &r.tooLong
	if len(value) <= maxRemembered {
		known = &r.recent[(maphash.String(r.seed, value)+uint64(at))%uint64(len(r.recent))]
		if known.field == at+1 && string(known.value) == value {
			return known.literals
		}
		known.field, known.value = at+1, append(known.value[:0], value...)
	}
	if !isASCII(value) {
		value = pattern.Fold(strings.ToValidUTF8(value, string(utf8.RuneError)))
	}
	r.search++
	known.literals = known.literals[:0]
	found := r.fields[at].found
	r.program.fields[at].literals.Find(value, func(literal int) {
		if found[literal] != r.search {
			found[literal], known.literals = r.search, append(known.literals, int32(literal))
		}
	})
	return known.literals
}

func isASCII(text string) bool {
	var all uint64
	for ; len(text) >= 8; text = text[8:] { // The compiler makes one load of these.
		word := uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
			uint64(text[4])<<32 | uint64(text[5])<<40 | uint64(text[6])<<48 | uint64(text[7])<<56
		all |= word
	}
	for i := range len(text) {
		all |= uint64(text[i])
	}
	return all&0x8080808080808080 == 0
}

func (r *Run) set(marks []int32) {
	for _, mark := range marks {
		r.marked[mark] = r.round
		for _, condition := range r.program.triggers[mark] {
			if r.queued[condition] != r.round {
				r.queued[condition], r.queue = r.round, append(r.queue, condition)
			}
		}
	}
}

func (r *Run) holds(n *node) bool {
	switch n.op {
	case opNot:
		return !r.holds(&n.args[0])
	case opAll, opAny:
		for i := range n.args {
			if r.holds(&n.args[i]) == (n.op == opAny) {
				return n.op == opAny
			}
		}
		return n.op == opAll
	}
	state := &r.fields[n.field]
	if state.round != r.round {
		r.read(n.field)
	}
	if n.op == opMarked {
		return r.marked[n.mark] == r.round
	}
	return n.check(r.values[state.from:state.to], r.doc)
}
