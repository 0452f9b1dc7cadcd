package sigma

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var techniqueTag = regexp.MustCompile(`^attack\.(t\d{4}(?:\.\d{3})?)$`)

// techniques returns the ATT&CK techniques that the rule's tags name, such as T1059.004.
func (r *Rule) techniques() (ids []string) {
	for _, tag := range r.Tags {
		if form := techniqueTag.FindStringSubmatch(strings.ToLower(tag)); form != nil {
			ids = append(ids, strings.ToUpper(form[1]))
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Technique is an ATT&CK technique and the rules that are tagged with it.
type Technique struct {
	ID      string
	Tactics []string // those that its rules are tagged with
	Rules   []*Rule
}

// Coverage lists techniques in the order of their ids.
type Coverage []Technique

// otherAttackTag matches the ids of techniques, groups, software and the like.
var otherAttackTag = regexp.MustCompile(`^[a-z]{1,2}\d{4}`)

// CoverageOf returns the techniques of those rules that raise alerts.
func CoverageOf(rules []*Rule) Coverage {
	byID := map[string]Technique{}
	for _, r := range rules {
		if r.Silent || r.Kind == Filter {
			continue
		}
		for _, id := range r.techniques() {
			t := byID[id]
			for _, tag := range r.Tags {
				if name, ok := strings.CutPrefix(strings.ToLower(tag), "attack."); ok && !otherAttackTag.MatchString(name) {
					t.Tactics = append(t.Tactics, strings.ReplaceAll(name, "_", "-"))
				}
			}
			slices.Sort(t.Tactics)
			byID[id] = Technique{id, slices.Compact(t.Tactics), append(t.Rules, r)}
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Technique) int { return strings.Compare(a.ID, b.ID) })
}

// Layer returns a layer for the ATT&CK Navigator that scores each technique by
// its number of rules. A layer shows one matrix: that for industrial control
// systems, whose techniques are T0800 to T0999, or else that for enterprises.
func (c Coverage) Layer(industrial bool) []byte {
	type object = map[string]any
	domain, techniques, most := "enterprise-attack", []object{}, 1
	if industrial {
		domain = "ics-attack"
	}
	for _, t := range c {
		if strings.HasPrefix(t.ID, "T0") != industrial {
			continue
		}
		var titles []string
		for _, r := range t.Rules {
			titles = append(titles, strings.TrimSuffix(r.Title+" ("+r.Author+")", " ()"))
		}
		most = max(most, len(t.Rules))
		techniques = append(techniques, object{"techniqueID": t.ID, "score": len(t.Rules), "comment": strings.Join(titles, "\n")})
		if t.Rules == nil { // as for a step that a backtest missed
			maps.Copy(techniques[len(techniques)-1], object{"color": "#e08214", "comment": "No rule"})
		}
	}
	layer, _ := json.MarshalIndent(object{ // plain data, which always encodes
		"name": "Sigma rules", "domain": domain, "versions": object{"layer": "4.5", "navigator": "4.9.0"},
		"gradient":   object{"colors": []string{"#ffffff", "#2166ac"}, "minValue": 0, "maxValue": most},
		"layout":     object{"expandedSubtechniques": "annotated"},
		"techniques": techniques,
	}, "", "  ")
	return append(layer, '\n')
}
