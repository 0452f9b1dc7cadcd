package layout

import (
	"fmt"
	"maps"
	"slices"
)

// Site narrows a product's layout to what the guests of one range send.
type Site struct {
	// Files name shipped files under data/range.
	Files []string
	// WindowsHosts are left out of the sensor's linux sources. The router sees
	// every host's lookups and connections, and Windows rules cover these hosts'.
	WindowsHosts []string
}

func (s Site) entries() []entry {
	if s.WindowsHosts == nil {
		return nil
	}
	return []entry{{For: []string{"linux/dns_query", "linux/network_connection"}, Except: map[string][]string{"source.domain": s.WindowsHosts}}}
}

// limit is the only values that a field has in the events that are collected.
type limit struct {
	Field  string   `yaml:"field" required:"true"`
	Values []string `yaml:"values" required:"true"`
	Why    string   `yaml:"why" required:"true"`
}

// Limit returns the only values that a Sigma field has in this source's events,
// and why. The values are nil if it can have any.
func (s *Source) Limit(field string) (values []string, why string) {
	l := s.limits[field]
	return l.Values, l.Why
}

// uncollected says why no event that the source selects is within its limits, if so.
func (s *Source) uncollected() string {
	for _, field := range slices.Sorted(maps.Keys(s.limits)) {
		l, selected := s.limits[field], s.Select[field]
		if selected != nil && !slices.ContainsFunc(selected, func(value string) bool { return slices.Contains(l.Values, value) }) {
			return fmt.Sprintf("it needs the %s %s, and %s", field, selected[0], l.Why)
		}
	}
	return ""
}
