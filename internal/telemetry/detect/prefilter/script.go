package prefilter

import "strings"

// script reads the parameters of the script that compiled Sigma rules use for
// long lists of values: the paths that it reads, and each pattern as the parts
// between its stars. Any other script, and one that rewrites what it reads, needs nothing.
func (b *builder) script(script any) *need {
	body, _ := script.(map[string]any)
	params, _ := body["params"].(map[string]any)
	var ways []*need
	for _, reading := range asList(params["from"]) {
		key, paths := only(reading)
		if key != "paths" {
			return nil
		}
		for _, path := range asList(paths) {
			name, _ := path.(string)
			if strings.Contains(name, "*") {
				return nil
			}
			for _, pattern := range asList(params["patterns"]) {
				ways = append(ways, b.parts(name, asList(pattern)))
			}
		}
	}
	return anyOf(ways)
}

func (b *builder) parts(name string, parts []any) *need {
	var needs []*need
	for i, part := range parts {
		text, _ := part.(string)
		if text = fold(text); text == "" {
			continue
		}
		if i == 0 {
			text = opening + text
		}
		if i == len(parts)-1 {
			text += closing
		}
		needs = append(needs, b.literal(name, text))
	}
	return allOf(needs)
}
