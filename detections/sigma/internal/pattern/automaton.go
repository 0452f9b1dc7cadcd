package pattern

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// The limits on an Automaton, which travels inside a query.
const (
	maxPlaces = 20_000
	maxMoves  = 100_000
)

// luceneEffort is half the work that Lucene spends on an expression before it gives up.
const luceneEffort = 50_000

var errComplex = fmt.Errorf("written out, its repeats pass the limit of %d states or %d moves", maxPlaces, maxMoves)

// Automaton decides a Language in one pass over a text, by being in several
// states at once. State 0 accepts.
type Automaton struct {
	Start []int    `json:"start"`
	Chars [][]rune `json:"chars"` // the bounds of the ranges that each state reads
	Next  [][]int  `json:"next"`  // where each state then leads
}

// place is a state while an Automaton is built. It moves to next on one
// of chars, or freely if it has none. Place 0 accepts.
type place struct {
	chars charSet
	next  []int
}

type builder struct {
	places []place
	marks  []int // the closure in which each place was last met
	mark   int
}

func (b *builder) add(chars charSet, next ...int) int {
	b.places = append(b.places, place{chars, next})
	return len(b.places) - 1
}

// build returns the place from which l leads to next.
func (b *builder) build(l *Language, next int) int {
	if len(b.places) > maxPlaces {
		return next
	}
	switch l.op {
	case opChar:
		return b.add(l.chars, next)
	case opUnion:
		var starts []int
		for _, sub := range l.subs {
			starts = append(starts, b.build(sub, next))
		}
		return b.add(nil, starts...)
	case opConcat:
		for _, sub := range slices.Backward(l.subs) {
			next = b.build(sub, next)
		}
		return next
	}
	exit := next
	if l.max < 0 {
		next = b.add(nil)
		body := b.build(l.subs[0], next)
		b.places[next].next = []int{body, exit}
	}
	for range l.max - l.min {
		next = b.add(nil, b.build(l.subs[0], next), exit)
	}
	for range l.min {
		next = b.build(l.subs[0], next)
	}
	return next
}

// closure returns the reading and accepting places that free moves reach.
func (b *builder) closure(from int) []int {
	reached, pending := []int{}, append(make([]int, 0, 16), from)
	for b.mark++; len(pending) > 0; {
		at := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; b.marks[at] == b.mark {
			continue
		}
		if b.marks[at] = b.mark; at == 0 || b.places[at].chars != nil {
			reached = append(reached, at)
		} else {
			pending = append(pending, b.places[at].next...)
		}
	}
	slices.Sort(reached)
	return reached
}

// Automaton builds l's automaton.
func (l *Language) Automaton() (*Automaton, error) {
	b := builder{places: []place{{}}}
	start := b.build(l, 0)
	if len(b.places) > maxPlaces {
		return nil, errComplex
	}
	b.marks = make([]int, len(b.places))
	a := &Automaton{Chars: [][]rune{{}}, Next: [][]int{{}}}
	states, moves := make([]int, len(b.places)), 0
	for at, p := range b.places {
		if p.chars != nil {
			states[at], a.Chars = len(a.Chars), append(a.Chars, p.chars)
		}
	}
	reach := func(from int) []int {
		reached := b.closure(from)
		for i, at := range reached {
			reached[i] = states[at]
		}
		moves += len(reached)
		return reached
	}
	for _, p := range b.places {
		if p.chars != nil {
			a.Next = append(a.Next, reach(p.next[0]))
		}
		if moves > maxMoves {
			return nil, errComplex
		}
	}
	a.Start = reach(start)
	return a, nil
}

// SuitsLucene reports whether Lucene, which needs an automaton that is in one
// state at a time, can build one within its default limit.
func (a *Automaton) SuitsLucene() bool {
	classes, known, stepped := a.classes(), seen{}, seen{}
	var effort int
	var readers, earlier, next []int
	for pending := [][]int{a.Start}; len(pending) > 0; pending = pending[1:] {
		for _, reads := range classes {
			earlier, readers = readers, earlier[:0]
			for _, state := range pending[0] {
				if reads[state] {
					readers = append(readers, state)
				}
			}
			// Most characters are read by the same few states, which lead where they led before.
			if slices.Equal(readers, earlier) || !stepped.add(readers) {
				continue
			}
			next = next[:0]
			for _, state := range readers {
				next = append(next, a.Next[state]...)
			}
			slices.Sort(next)
			if next = slices.Compact(next); known.add(next) {
				effort, pending = effort+len(next), append(pending, slices.Clone(next))
			}
		}
		if effort > luceneEffort {
			return false
		}
	}
	return true
}

// classes says which states read each class of characters that they tell apart.
func (a *Automaton) classes() (classes [][]bool) {
	var starts []rune
	for _, chars := range a.Chars {
		for i, r := range chars {
			starts = append(starts, r+rune(i%2))
		}
	}
	slices.Sort(starts)
	known, readers := seen{}, []int(nil)
	for _, r := range slices.Compact(starts) {
		readers = readers[:0]
		for state, chars := range a.Chars {
			if charSet(chars).has(r) {
				readers = append(readers, state)
			}
		}
		if known.add(readers) {
			reads := make([]bool, len(a.Chars))
			for _, state := range readers {
				reads[state] = true
			}
			classes = append(classes, reads)
		}
	}
	return classes
}

// seen holds sets of states.
type seen map[string]bool

func (s seen) add(states []int) (fresh bool) {
	key := make([]byte, 0, 256)
	for _, state := range states {
		key = binary.AppendUvarint(key, uint64(state))
	}
	if fresh = !s[string(key)]; fresh {
		s[string(key)] = true
	}
	return fresh
}
