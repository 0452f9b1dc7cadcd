package syntax

// This file finds conditions that no event can meet.

import (
	"slices"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
)

// Possible reports whether e can be true and whether it can be false, given the
// tests whose outcome is known. Any other test may go either way.
func (e *Expr) Possible(outcome func(*Test) (holds, known bool)) (canHold, canFail bool) {
	switch e.Op {
	case Leaf:
		holds, known := outcome(e.Test)
		return holds || !known, !holds || !known
	case Not:
		canFail, canHold = e.Args[0].Possible(outcome)
		return canHold, canFail
	}
	canHold, canFail = e.Op == And, e.Op == Or
	for _, arg := range e.Args {
		if holds, fails := arg.Possible(outcome); e.Op == And {
			canHold, canFail = canHold && holds, canFail || fails
		} else {
			canHold, canFail = canHold || holds, canFail && fails
		}
	}
	return canHold, canFail
}

// Sought returns the first of e's tests that is no part of an exclusion and that accept takes, or nil.
func (e *Expr) Sought(accept func(*Test) bool) *Test { return e.find(false, accept) }

func (e *Expr) find(excluded bool, accept func(*Test) bool) *Test {
	if e.Op == Leaf && !excluded && accept(e.Test) {
		return e.Test
	}
	for _, arg := range e.Args {
		if t := arg.find(excluded != (e.Op == Not), accept); t != nil {
			return t
		}
	}
	return nil
}

// demand is an outcome that a part of a condition must have.
type demand struct {
	expr  *Expr
	holds bool
}

// appendDemands adds what follows from e's having an outcome.
func appendDemands(all []demand, e *Expr, holds bool) []demand {
	all = append(all, demand{e, holds})
	if e.Op == Not || (e.Op == And) == holds {
		for _, arg := range e.Args {
			all = appendDemands(all, arg, holds != (e.Op == Not))
		}
	}
	return all
}

// maxCompared bounds the pairs of values that checkPossible compares.
const maxCompared = 20_000

// checkPossible refuses a condition that needs and excludes the same selection.
// It warns of one that needs a field to have two values, as an array can.
func (p *parser) checkPossible(e *Expr, line int) {
	demands := appendDemands(nil, e, true)
	outcomes := make(map[*Expr]bool, len(demands))
	var needed []*Test
	budget := maxCompared
	for _, d := range demands {
		if holds, seen := outcomes[d.expr]; seen && holds != d.holds {
			p.Failf(line, "the rule can never match: its condition both needs and excludes one selection")
			return
		}
		outcomes[d.expr] = d.holds
		t := d.expr.Test
		if t == nil || !d.holds || t.Field == "" || t.Null || len(t.Globs) == 0 {
			continue
		}
		for i := 0; i < len(needed) && budget > 0; i++ {
			earlier := needed[i]
			if budget--; earlier.Field != t.Field || earlier.Cased != t.Cased {
				continue
			}
			if budget -= len(earlier.Globs) * len(t.Globs); budget < 0 || canAgree(earlier.Globs, t.Globs) {
				continue
			}
			if t.Field == "EventID" {
				p.Failf(t.Line, "the rule can never match: no event has both this EventID and that of line %d", earlier.Line)
			} else {
				p.Warnf(t.Line, "no one value of %.80s passes both this test and that of line %d, so only a list of values can match", t.Field, earlier.Line)
			}
			return
		}
		needed = append(needed, t)
	}
}

// canAgree reports whether one text may match a glob of each list.
func canAgree(some, others []pattern.Glob) bool {
	return slices.ContainsFunc(some, func(a pattern.Glob) bool {
		return slices.ContainsFunc(others, func(b pattern.Glob) bool {
			switch {
			case a.Literal():
				return b.Match(string(a))
			case b.Literal():
				return a.Match(string(b))
			}
			aStart, aEnd := a.Ends()
			bStart, bEnd := b.Ends()
			return (strings.HasPrefix(aStart, bStart) || strings.HasPrefix(bStart, aStart)) && (strings.HasSuffix(aEnd, bEnd) || strings.HasSuffix(bEnd, aEnd))
		})
	})
}
