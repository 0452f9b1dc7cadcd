package sigma_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"labctl.invalid/labctl.git/detections/sigma"
)

const cleanRule = `title: Café
id: 7c9e6679-7425-40de-944b-e07fc1f90ae7
date: 2026-01-05
logsource:
  product: linux
  category: process_creation
detection:
  selection:
    Image: /usr/bin/id
  condition: selection
level: low
`

func TestProblemsHaveFileLineAndCause(t *testing.T) {
	const field, condition = "Image: /usr/bin/id", "condition: selection"
	const correlation = "title: C\ncorrelation: {type: event_count, rules: a, timespan: 1m, condition: {gte: 2}, "
	bomb := "a: &a [x, x, x, x, x, x, x, x, x]\n"
	for c := 'b'; c < 'm'; c++ {
		bomb += fmt.Sprintf("%c: &%[1]c [%s]\n", c, strings.Repeat("*"+string(c-1)+", ", 9))
	}
	for _, c := range [][3]string{
		{"title: Café\n", "", "1: title is missing"},
		{"7c9e6679-", "", `2: id "7425-40de-944b-e07fc1f90ae7" is not a UUID`},
		{"01-05", "02-30", `3: date "2026-02-30" is not a date`},
		{"product", "prodcut", `5: unknown logsource key "prodcut"`},
		{"low", "lwo", `11: unknown level "lwo"`},
		{"process_creation", "[a, b]", "6: category must be one name"},
		{cleanRule, "mappings: {a: b}", "1: this is not a Sigma rule"},
		{"level: low", "title: Again", `11: key "title" is already given on line 1`},
		{"  product", "\tproduct", "5: this line is indented with a tab"},
		{"  category", "\tcategory", "6: this line is indented with a tab"},
		{"level: low", "level: [", "not valid YAML"},
		{"level: low", "---\n" + cleanRule, "2: duplicate id 7c9e6679-7425-40de-944b-e07fc1f90ae7: rule.yml:12 has it too"},
		{cleanRule, "# nothing", "1: the file holds no rule"},
		{cleanRule, "- a", "1: a rule must be a map"},
		{condition, "", "7: condition is missing"},
		{condition, "condition: selectoin", `10: condition: unknown selection "selectoin"`},
		{condition, "condition: (selection", "10: condition: a bracket is not closed"},
		{condition, "condition: selection and", "10: condition: ends where"},
		{condition, "condition: 1 of filter*", `10: condition: "filter*" matches no selection`},
		{condition, "condition: selection | count() > 5", "10: condition: an aggregation"},
		{condition, "spare: {A: 1}\n  " + condition, `10: selection "spare" is unused`},
		{field, "", `selection "selection" is empty`},
		{field, "Image|contians: a", `9: Image|contians: unknown modifier "contians"`},
		{field, "Image|re: 'a('", "9: Image|re: bad regular expression: missing closing )"},
		{field, "Image|re: 'a(?!b)'", "no lookahead or lookbehind"},
		{field, "Image|re: '(?<=a)b'", "no lookahead or lookbehind"},
		{field, "Image|i: a", "modifier i needs re"},
		{field, "Image|cidr|contains: a", "contains does not go with cidr"},
		{field, "Image|cidr: 10.0.0.0/33", "is not a CIDR range"},
		{field, "Image|gt: many", `"many" is not a number`},
		{field, "Image|exists: maybe", "exists takes true or false"},
		{field, "Image|contains|all: a", "all needs a list of two or more"},
		{field, "Image: [a, null]", "null may not be in a list"},
		{field, "Image: []", "the list of values is empty"},
		{field, "Image: {a: b}", "a value must be text"},
		{field, "Image|base64: a*b", "a wildcard cannot be encoded"},
		{field, "Image|wide: a", "must be followed by base64"},

		{field, "Image:", "9: Image: the value is blank"},
		{field, "{Image:/usr/bin/id}", "9: Image:/usr/bin/id: the value is blank"},
		{field, "Image|contains: ['', a]", "9: Image|contains: the value is empty"},
		{field, "EventID: [4624 4625]", `9: EventID: "4624 4625" is one value`},
		{field, "SourceIp: 10.0.0.1, 10.0.0.2", "is one value"},
		{field, "Image|endswith /id", "9: keywords: \"Image|endswith /id\" is read as a keyword"},
		{field, "Image:/usr/bin/id", "is read as a keyword"},
		{field, "Image:\n    - a\n      - b", "10: Image: the next item is indented further"},
		{"level", "levle", `11: unknown key "levle"; did you mean "level"?`},
		{"level: low", "tag: attack.t1033", `did you mean "tags"?`},
		{"level: low", "name: a\n---\n" + correlation + "group-by: }", "14: group-by is blank"},
		{"level: low", "name: a\n---\n" + correlation + "group-by: [User Image]}", `"User Image" is one value`},
		{"level: low", "name: a\n---\n" + correlation + "group-by: usr, aliases: {user: {a: User}}}", "alias user is not used"},
		{"level: low", "---\ntitle: F\nlogsource: {product: linx}\nfilter: {rules: any, s: {A: 1}, condition: not s}", "13: no rule is for linx"},

		{"level: low", bomb, "limit of 200000 values"},
		{"level: low", "a: &a [*a]", "limit of 32 levels"},
		{"level: low", "a: " + strings.Repeat("[", 500) + strings.Repeat("]", 500), "limit of 32 levels"},
		{"level: low", "a: " + strings.Repeat("[", 50_000), "limit of 32 levels"},
		{condition, "condition: " + strings.Repeat("(", 99) + "selection" + strings.Repeat(")", 99), "limit of 32 levels"},
		{condition, "condition: " + strings.Repeat("not ", 50_000) + "selection", "limit of 2000 words"},
		{field, "Image|windash: " + strings.Repeat("a -b ", 30), "limit of 6 flags"},
		{field, "Image" + strings.Repeat("|base64offset", 40) + ": abcdef", "past the limit of"},
		{field, "Image: " + strings.Repeat("a", 40_000), "limit of 32768 bytes"},
	} {
		wantError(t, parse(strings.Replace(cleanRule, c[0], c[1], 1)).Err(), c[2])
	}
}

func TestWhatOnlyLooksLikeASlipIsTaken(t *testing.T) {
	for _, selection := range []string{"Image: null", "Image: ''", "CommandLine: '1 2'", "CommandLine: sleep 1 2", "CommandLine: tar - b", "- 'Error:none'"} {
		check(t, parse(strings.Replace(cleanRule, "Image: /usr/bin/id", selection, 1)+"label: own\n").Err())
	}
}

func TestProblemsInPlaceholders(t *testing.T) {
	for text, want := range map[string]string{
		"version: 1\nplaceholders:\n  admins:":          "placeholders.yml:3: admins is blank",
		"version: 1\nplaceholders:\n  admins: ann, bob": `placeholders.yml:3: admins: "ann, bob" is one value`,
		"version: 1": "gives no placeholders",
	} {
		wantError(t, sigma.Parse(sigma.File{Path: "placeholders.yml", Data: []byte(text)}).Err(), want)
	}
}

func TestEverySpellingOfAFileReadsTheSame(t *testing.T) {
	l := loadLayout(t, "audit")
	read := func(text string) []any {
		set := parse(text)
		check(t, set.Err())
		q, err := l.Compile(set.Rules[0])
		check(t, err)
		return []any{set.Rules[0].Title, set.Rules[0].ID, set.Rules[0].Level, string(q.Clause)}
	}
	crlf := strings.ReplaceAll(cleanRule, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(cleanRule)
	for _, text := range []string{"\ufeff" + cleanRule, crlf, little, big, "---\n" + cleanRule + "---\n",
		strings.Replace(cleanRule, "2026-01-05", "2026/01/05", 1)} {
		if got, want := read(text), read(cleanRule); !reflect.DeepEqual(got, want) {
			t.Errorf("%.30q reads as %v, want %v", text, got, want)
		}
	}
}

func TestLoadFindsRulesAndTheirTests(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a/id.yaml": cleanRule, "a/id.test.yml": "version: 1\nmatch: {Image: /usr/bin/id}\nmiss: [{Image: /usr/bin/ID}]",
		".git/x.yml": "{", "notes.txt": "{",
	} {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	for _, paths := range [][]string{{dir}, {dir + "/a/id.yaml"}, {dir + "/a/id.test.yml"}, {dir, dir + "/a/../a/id.yaml"}} {
		set, err := sigma.Load(paths...)
		check(t, err)
		check(t, set.Err())
		if cases, failures := set.Rules[0].Test(); len(set.Rules) != 1 || cases != 2 || len(failures) != 1 || failures[0].Line != 3 {
			t.Errorf("%v: %d rules, %d cases, failures %v", paths, len(set.Rules), cases, failures)
		}
	}
	_, err := sigma.Load(t.TempDir())
	wantError(t, err, "holds no .yml or .yaml file")
}

func TestProblemsInTestFiles(t *testing.T) {
	for text, want := range map[string]string{
		"version: 2\nmatch: []":                "a.test.yml:1: version: got \"2\", but this labctl reads version 1",
		"# later":                              "a.test.yml:1: the file is empty",
		"version: 1\nmatch: []":                "has no case",
		"version: 1\nmiss: [[]]":               "a.test.yml:2: the case has no events",
		"version: 1\nmiss: [{Image /bin/ls}]":  `a.test.yml:2: "Image /bin/ls" has no value`,
		"version: 1\nmiss: [{image: /bin/ls}]": "a.test.yml:2: the rule has no field image; did you mean Image?",
		"match: []":                            "version is missing",
		"version: 1\nmatches: []":              `a.test.yml:2: unknown key "matches"`,
		"version: 1\nmatch: [a]":               "an event must be a map",
		"version: 1\nrule: b\nmatch: [{A: 1}]": `a.test.yml:2: no rule has the id or name "b"`,
	} {
		wantError(t, sigma.Parse(sigma.File{Path: "a.yml", Data: []byte(cleanRule)}, sigma.File{Path: "a.test.yml", Data: []byte(text)}).Err(), want)
	}
}

func TestReadEventsNamesTheBadOne(t *testing.T) {
	for text, want := range map[string]string{"{}\n\n{\"a\":": "e.json:3: event 2: unexpected EOF", "[{}, 1]": "e.json:1: event 2: not a JSON object"} {
		_, err := sigma.ReadEvents("e.json", strings.NewReader(text))
		wantError(t, err, want)
	}
}
