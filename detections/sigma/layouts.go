package sigma

import (
	"errors"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma/internal/layout"
	"labctl.invalid/labctl.git/inventory"
)

// Layouts are the layouts of sources that report side by side.
type Layouts []*Layout

// LayoutsOf returns the layouts of a range's vendor agent and sensor. Each is
// narrowed to what the range's guests send, and then extended by siem.mappings.
func LayoutsOf(r *inventory.Range) (Layouts, error) {
	type source struct {
		layout string
		site   layout.Site
	}
	windows, sensor := layout.Site{Files: []string{"windows"}}, layout.Site{Files: []string{"sensor"}}
	for _, host := range r.Hosts {
		if host.OS.Windows() {
			sensor.WindowsHosts = append(sensor.WindowsHosts, host.Name)
		}
	}
	sources := []source{{layout: "audit"}}
	switch r.SIEM.Agent {
	case inventory.AgentDefend:
		sources = []source{{"defend", layout.Site{Files: []string{"defend"}}}, {"winlog", windows}, {"audit", sensor}}
	case inventory.AgentWazuh:
		sources = []source{{"wazuh", windows}, {"audit", sensor}}
	}
	var all Layouts
	for _, s := range sources {
		var mappings []string
		if path := r.SIEM.Mappings[s.layout]; path != "" {
			mappings = []string{path}
		}
		data, err := layout.LoadAt(s.site, s.layout, mappings...)
		if err != nil {
			return nil, err
		}
		all = append(all, &Layout{data})
	}
	return all, nil
}

// CompileAll is Compile for each of the rules, on every core.
func (ls Layouts) CompileAll(rules []*Rule) ([][]Query, []error) {
	queries, errs := make([][]Query, len(rules)), make([]error, len(rules))
	inParallel(len(rules), func(i int) { queries[i], errs[i] = ls.Compile(rules[i]) })
	return queries, errs
}

// Compile returns a query for each of the layouts that can run the rule. One that
// lacks a field of the rule's runs it only if no other has them all. The
// rules that a correlation or a filter lists may each run in a different one.
// The error gives every layout's reason, and unwraps to a Problem. It is also
// ErrNoLogSource if no layout has the log source.
func (ls Layouts) Compile(r *Rule) ([]Query, error) {
	if err := r.broken(); err != nil {
		return nil, err
	}
	bases := r.family(Detection)
	if bases == nil {
		return nil, r.filtersNothing()
	}
	runs, alone := map[*Layout][]*Rule{}, map[*Layout]Query{}
	for _, base := range bases {
		var refusals []error
		able, whole := map[*Layout]Query{}, false
		for _, l := range ls {
			if q, err := l.compile(r, []*Rule{base}); err != nil {
				refusals = append(refusals, err)
			} else {
				able[l], whole = q, whole || !q.partial
			}
		}
		if len(able) == 0 {
			return nil, joinRefusals(refusals)
		}
		for l, q := range able {
			if !whole || !q.partial {
				runs[l], alone[l] = append(runs[l], base), q
			}
		}
	}
	var queries []Query
	for _, l := range ls {
		switch {
		case len(runs[l]) == 1:
			queries = append(queries, alone[l])
		case len(runs[l]) > 1:
			q, err := l.compile(r, runs[l])
			if err != nil {
				return nil, err
			}
			queries = append(queries, q)
		}
	}
	return queries, nil
}

// joinRefusals makes one Problem of the layouts' refusals of a rule. Those that
// have the rule's log source come first, since they say the most.
func joinRefusals(refusals []error) error {
	lacksSource := func(err error) bool { return errors.Is(err, ErrNoLogSource) }
	if len(refusals) == 0 {
		return errors.New("there is no layout to compile for")
	}
	informed := slices.DeleteFunc(slices.Clone(refusals), lacksSource)
	ordered := slices.Concat(informed, slices.DeleteFunc(refusals, func(err error) bool { return !lacksSource(err) }))
	var messages []string
	for _, err := range ordered {
		if p, _ := errors.AsType[Problem](err); !slices.Contains(messages, p.Message) {
			messages = append(messages, p.Message)
		}
	}
	joined, _ := errors.AsType[Problem](ordered[0])
	if joined.Message = strings.Join(messages, "; "); len(informed) == 0 {
		return missingSource{joined}
	}
	return joined
}
