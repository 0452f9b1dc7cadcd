package engine

import (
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
}

type fieldState struct {
	round    uint64
	from, to int      // in values
	found    []uint64 // by literal
}

// NewRun returns the working memory for one goroutine.
func (p *Program) NewRun() *Run {
	r := &Run{program: p, marked: make([]uint64, len(p.triggers)), queued: make([]uint64, len(p.roots))}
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
		if !isASCII(value) {
			value = pattern.Fold(strings.ToValidUTF8(value, string(utf8.RuneError)))
		}
		f.literals.Find(value, func(literal int) {
			if state.found[literal] != r.round {
				state.found[literal] = r.round
				r.set(f.marks[literal])
			}
		})
	}
}

func isASCII(text string) bool {
	var all byte
	for ; len(text) >= 8; text = text[8:] {
		all |= text[0] | text[1] | text[2] | text[3] | text[4] | text[5] | text[6] | text[7]
	}
	for i := range len(text) {
		all |= text[i]
	}
	return all < utf8.RuneSelf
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
