package compile

import (
	"net/netip"
	"slices"

	"labctl.invalid/labctl.git/detections/sigma/internal/layout"
	"labctl.invalid/labctl.git/detections/sigma/internal/match"
	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
)

// Local compiles a detection for the engine in this process. It translates
// fields and values as Compile does, so that the two find the same documents.
// The condition leaves out what Selector returns.
func Local(part Part) (*match.Condition, error) {
	c := &compiler{source: part.Source, local: true}
	whole := c.detection(part.Detection)
	if c.err == nil && whole == never && c.lacking != nil {
		return nil, c.lacking
	}
	return whole.condition(), c.err
}

// Selector returns the condition that a source's documents meet.
func Selector(source *layout.Source) *match.Condition {
	return (&compiler{source: source, local: true}).selector().condition()
}

func (c *clause) condition() *match.Condition {
	args := make([]*match.Condition, len(c.parts))
	for i, part := range c.parts {
		args[i] = part.condition()
	}
	switch {
	case c.local != nil:
		return c.local
	case c == always || c.occur == "filter":
		return &match.Condition{Op: syntax.And, Args: args}
	case c == never || c.occur == "should":
		return &match.Condition{Op: syntax.Or, Args: args}
	case c.occur == "must_not":
		return &match.Condition{Op: syntax.Not, Args: []*match.Condition{{Op: syntax.Or, Args: args}}}
	}
	panic("compile: a local condition holds the query " + c.leaf)
}

// localTest asks only about values. Whether a field is there is a clause of its own.
func localTest(t *syntax.Test, from, others []reading) *clause {
	leaf := &match.Condition{Test: new(*t)}
	leaf.Test.Null, leaf.Test.Exists = false, false
	for _, r := range from {
		leaf.From = append(leaf.From, match.Reading(r))
	}
	for _, r := range others {
		leaf.Others = append(leaf.Others, match.Reading(r))
	}
	return &clause{local: leaf}
}

// localStored compares addresses as an ip field does, however they are spelt.
func (c *compiler) localStored(s layout.Stored, t *syntax.Test) *clause {
	if s.Type == "ip" {
		t = new(*t)
		for _, g := range t.Globs {
			if addr, err := netip.ParseAddr(string(g)); err == nil {
				t.Nets = append(slices.Clip(t.Nets), netip.PrefixFrom(addr, addr.BitLen()))
			}
		}
	}
	return localTest(t, c.readings(layout.Field{To: []string{s.Name}}), nil)
}

func (c *compiler) exists(name string) *clause {
	if c.local {
		return localTest(&syntax.Test{Globs: []pattern.Glob{pattern.Star}}, []reading{{Paths: []string{name}}}, nil)
	}
	return exists(name)
}
