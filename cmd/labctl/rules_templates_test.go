package main

import (
	"regexp"
	"testing"
)

func TestEveryOTRuleIsValidOnEachOTTemplate(t *testing.T) {
	for _, template := range []string{"demo", "office", "ot-wazuh"} {
		t.Run(template, func(t *testing.T) {
			newcomer(t)
			expect(t, "init --template "+template, 0, "range.yaml")
			stdout, stderr, _ := labctl(t, "rules", "validate", "--layout", "range", "shipped")
			said := stdout + stderr
			if !regexp.MustCompile(`\d+ rules`).MatchString(said) || regexp.MustCompile(`rules/ot_`).MatchString(said) {
				t.Errorf("want a count of the rules and no word of an OT rule, got:\n%s", said)
			}
		})
	}
}
