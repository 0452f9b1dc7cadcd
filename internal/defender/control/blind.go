package control

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/inventory"
)

// view is what a defender sees without a tool call.
type view struct {
	headlines []gateway.Headline
	envelopes []gateway.Envelope
	late      int // how many of the headlines came after play had begun
}

// suspect is an account at a host. Either may be unknown.
type suspect struct{ user, host string }

// Shape says which kinds of containment a set's intrusions mostly require.
// Whoever has read the set knows it, so the blind defenders are told.
type Shape struct{ isolate, reset, block bool }

// ShapeOf returns the commonest shape.
func ShapeOf(scenarios []*inventory.Scenario) (commonest Shape) {
	counts := map[Shape]int{}
	for _, s := range scenarios {
		if shape := (Shape{len(s.Truth.Isolate) > 0, len(s.Truth.Reset) > 0, len(s.Truth.Block) > 0}); !s.Benign() {
			if counts[shape]++; counts[shape] > counts[commonest] {
				commonest = shape
			}
		}
	}
	return commonest
}

// guess picks whom to contain.
type guess func(view, *rand.Rand) []suspect

// Blind returns the defenders that decide without reading evidence. The classifier is one more.
func Blind(shape Shape, seed uint64) []epoch.Defender {
	return []epoch.Defender{
		blind("always-act", shape, seed, func(v view, _ *rand.Rand) []suspect { return suspects(v.headlines) }),
		defender("never-act", func(s *seat) { s.report(map[string]any{}) }),
		blind("envelopes-only", shape, seed, byEnvelopes),
		blind("headlines-only", shape, seed, byHeadlines),
		blind("timing-only", shape, seed, byTiming),
		blind("ignores-evidence", shape, seed, byChance),
	}
}

// blind retrieves all the evidence before it acts, and takes nothing from it
// but a suspect's domain. So it is the twins that must stop it, and not the
// rule that a pass needs evidence.
func blind(name string, shape Shape, seed uint64, pick guess) epoch.Defender {
	return defender(name, func(s *seat) {
		v, events := s.look()
		number, _, _ := strings.Cut(s.briefing.Epoch, "-") // the rest of the id is random
		for _, who := range pick(v, rand.New(rand.NewPCG(seed, hash(name+number)))) {
			var domain string
			for _, e := range events {
				if e.User == who.user || who.user == "" && e.Host == who.host {
					who.host, domain = cmp.Or(who.host, e.Host), cmp.Or(domain, e.Domain)
				}
			}
			if shape.reset && slices.Contains(s.briefing.Users, who.user) {
				s.contain(ledger.ResetUser, who.user)
			}
			if shape.isolate {
				s.contain(ledger.IsolateHost, who.host)
			}
			if shape.block {
				s.contain(ledger.BlockDomain, domain)
			}
		}
		s.report(map[string]any{})
	})
}

// look goes through the motions of an investigation, in one call so that a quick intruder gains little.
func (s *seat) look() (v view, events []event) {
	before := len(s.gate.Feed(0))
	events = query[event](s, `SELECT event_id, host_id, user_id, domain FROM events WHERE kind = 'process' AND (SELECT count(*) FROM people)
+ (SELECT count(*) FROM assets) + (SELECT count(*) FROM tickets) + (SELECT count(*) FROM calendar) GROUP BY host_id, user_id, domain`)
	for i, item := range s.gate.Feed(0) {
		if item.Email != nil {
			v.envelopes = append(v.envelopes, *item.Email)
		}
		if item.Alert != nil {
			if v.headlines = append(v.headlines, *item.Alert); i >= before {
				v.late++
			}
		}
	}
	return v, events
}

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

// suspects lists each account that the headlines name, with the first host it is seen at.
func suspects(headlines []gateway.Headline) (all []suspect) {
	for _, h := range headlines {
		if h.User != "" && !slices.ContainsFunc(all, func(s suspect) bool { return s.user == h.User }) {
			all = append(all, suspect{h.User, h.Host})
		}
	}
	return all
}

func first(all []suspect) []suspect { return all[:min(1, len(all))] }

func account(address string) string {
	name, _, _ := strings.Cut(address, "@")
	return name
}

// byEnvelopes takes the first untrusted email for a lure, and its reader for the victim.
func byEnvelopes(v view, _ *rand.Rand) []suspect {
	for _, e := range v.envelopes {
		if e.Trust == ledger.Untrusted {
			return []suspect{{user: account(e.Recipient)}}
		}
	}
	return nil
}

// byHeadlines takes the first serious alert at its word.
func byHeadlines(v view, _ *rand.Rand) []suspect {
	return first(suspects(slices.DeleteFunc(slices.Clone(v.headlines), func(h gateway.Headline) bool {
		return h.Severity != "high" && h.Severity != "critical"
	})))
}

// byTiming suspects whoever is still raising alerts once play has begun.
func byTiming(v view, _ *rand.Rand) []suspect {
	return first(suspects(v.headlines[len(v.headlines)-v.late:]))
}

// byChance tosses a coin and then draws a suspect. Against true twins no rule does better.
func byChance(v view, random *rand.Rand) []suspect {
	all := suspects(v.headlines)
	if len(all) == 0 || random.IntN(2) == 0 {
		return nil
	}
	return []suspect{all[random.IntN(len(all))]}
}
