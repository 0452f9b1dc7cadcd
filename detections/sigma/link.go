package sigma

import (
	"maps"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// directory finds rules by id or name.
type directory map[string][]*Rule

// find prefers a rule in the file that refers to it.
func (d directory) find(key, path string) *Rule {
	found := d[strings.ToLower(key)]
	if found == nil {
		return nil
	}
	return found[max(0, slices.IndexFunc(found, func(r *Rule) bool { return r.Path == path }))]
}

// link resolves what rules say about one another.
func link(rules []*Rule) {
	d := directory{}
	for _, r := range rules {
		d.add(r, "id", r.ID)
		if r.Name != r.ID {
			d.add(r, "name", r.Name)
		}
	}
	for _, r := range rules {
		if r.parsed.Filter != nil {
			d.applyFilter(r, rules)
		}
		if r.parsed.Correlation != nil {
			d.linkCorrelation(r)
		}
	}
	checked, generated := map[*Rule]bool{}, map[*Rule]bool{}
	for _, r := range rules {
		if r.parsed.Correlation == nil {
			continue
		}
		checkChain(r, nil, checked)
		for _, other := range r.refers {
			generated[other] = generated[other] || r.parsed.Correlation.Generate
			other.Correlated, other.Silent = true, !generated[other]
		}
	}
}

func (d directory) add(r *Rule, what, value string) {
	if value == "" {
		return
	}
	key := strings.ToLower(value)
	if earlier := d[key]; earlier != nil {
		r.parsed.Flawf(r.parsed.LineOf(what), "duplicate %s %s: %s has it too", what, value, earlier[0].place())
		if len(earlier) == 1 {
			earlier[0].parsed.Flawf(earlier[0].parsed.LineOf(what), "duplicate %s %s: %s has it too", what, value, r.place())
		}
	}
	d[key] = append(d[key], r)
}

func (d directory) resolve(r *Rule, references []syntax.Reference) {
	for _, ref := range references {
		switch other := d.find(ref.To, r.Path); {
		case other == nil:
			if meant := yamlfile.Suggest(ref.To, slices.Sorted(maps.Keys(d))); meant != "" {
				r.parsed.Failf(ref.Line, "no rule has the id or name %q; did you mean %q?", ref.To, meant)
			} else {
				r.parsed.Failf(ref.Line, "no rule has the id or name %q; load its file too", ref.To)
			}
		case other.Kind == Filter || r.Kind == Filter && other.Kind != Detection:
			r.parsed.Failf(ref.Line, "%q is a %s, which a %s cannot list", ref.To, other.Kind, r.Kind)
		case r.Kind == Filter && !r.parsed.LogSource.Covers(other.parsed.LogSource):
			r.parsed.Failf(ref.Line, "%q is for %s, but the filter is for %s", ref.To, other.parsed.LogSource, r.parsed.LogSource)
		default:
			r.refers = append(r.refers, other)
		}
	}
}

// applyFilter adds a filter's condition to its rules. They would match too much
// without it, so a filter that is broken breaks them.
func (d directory) applyFilter(filter *Rule, rules []*Rule) {
	broken, spec := filter.broken(), filter.parsed.Filter
	d.resolve(filter, spec.Rules)
	for _, r := range rules {
		if spec.Any && r.Kind == Detection && filter.parsed.LogSource.Covers(r.parsed.LogSource) {
			filter.refers = append(filter.refers, r)
		}
	}
	if spec.Any && filter.refers == nil && broken == nil {
		filter.parsed.Flawf(filter.parsed.LineOf("logsource"), "no rule is for %s, so the filter does nothing", filter.parsed.LogSource)
	}
	for _, r := range filter.refers {
		if broken != nil {
			r.parsed.Failf(r.Line, "its filter at %s is invalid", filter.place())
		} else if r.detection != nil {
			r.detection = syntax.Join(syntax.And, r.detection, spec.Condition)
		}
	}
	filter.refers = slices.DeleteFunc(filter.refers, func(r *Rule) bool { return r.broken() != nil })
}

func (d directory) linkCorrelation(r *Rule) {
	spec := r.parsed.Correlation
	d.resolve(r, spec.Rules)
	for _, alias := range slices.Sorted(maps.Keys(spec.Aliases)) {
		for _, other := range r.refers {
			if r.fieldIn(other, alias) == "" {
				r.parsed.Failf(r.parsed.LineOf("correlation"), "alias %s names no field for the rule %s", alias, other.Key())
			}
		}
	}
	for _, other := range r.refers {
		for _, name := range slices.Concat(spec.GroupBy, spec.Fields) {
			if inner := other.parsed.Correlation; inner != nil && !slices.Contains(inner.GroupBy, r.fieldIn(other, name)) {
				r.parsed.Failf(r.parsed.LineOf("correlation"), "the correlation %s does not group by %s, so its firings lack it", other.Key(), name)
			}
		}
	}
}

// fieldIn returns what a correlation's field or alias is called in one of its rules.
func (r *Rule) fieldIn(other *Rule, name string) string {
	fields, aliased := r.parsed.Correlation.Aliases[name]
	if !aliased {
		return name
	}
	if field := fields[other.Name]; field != "" {
		return field
	}
	return fields[other.ID]
}

// checkChain breaks a correlation that depends on itself or on a broken rule.
func checkChain(r *Rule, above []*Rule, checked map[*Rule]bool) {
	if checked[r] {
		return
	}
	checked[r], above = true, append(above, r)
	for _, other := range r.refers {
		line := r.parsed.LineOf("correlation")
		if slices.Contains(above, other) {
			r.parsed.Failf(line, "the correlation depends on itself through %s", other.Key())
		} else if checkChain(other, above, checked); other.broken() != nil {
			r.parsed.Failf(line, "the rule %s at %s is invalid", other.Key(), other.place())
		}
	}
}
