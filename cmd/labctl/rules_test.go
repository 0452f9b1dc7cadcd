package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/searchtest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// inRuleExamples moves to a folder that holds the manual's example files, and some more.
func inRuleExamples(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "rules.md"))
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{
		"bad.yml":     "title: Bad\nlogsource: {product: linux}\ndetection: {s: {A|nope: 1}, condition: s}",
		"zeek.yml":    "title: Z\nlogsource: {product: zeek, service: dns}\ndetection: {s: {rejected: true, id.orig_h|cidr: 10.0.0.0/8}, condition: s}",
		"events.json": `{"Image": "/bin/whoami", "User": "operator2"} {"Image": "/bin/id"}`,
		"broken.json": `{"Image"`,
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\n# (\\S+)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		files[block[1]] = block[2]
	}
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRulesCommands(t *testing.T) {
	inRuleExamples(t)
	for _, c := range []struct {
		line   string
		status int
		want   string // in what it prints
	}{
		{"validate whoami.yml", 0, "valid rules: 1"},
		{"validate --json whoami.yml", 0, `"ok":true,"errors":[],"warnings":[]}`},
		{"validate --json whoami.yml bad.yml", 1, `"ok":false,"errors":["bad.yml:3: A|nope: unknown modifier`},
		{"validate --layout audit zeek.yml", 1, "zeek.yml:2: audit has no log source zeek/dns"},
		{"validate --json missing.yml", 2, "missing.yml"},
		{"validate --cluster range zeek.yml", 2, "need --layout"},
		{"validate --layout range --mapping site.yml zeek.yml", 2, "siem.mappings"},
		{"compile --json --layout winlog --mapping site.yml zeek.yml", 0, `"index":"logs-zeek.dns-*","query":{"bool"`},
		{"compile --layout winlog --mapping site.yml zeek.yml", 0, `{"term":{"source.ip":"10.0.0.0/8"}}`},
		{"compile --json --layout audit whoami.yml", 1, `"query":null,"notes":[],"error":"whoami.yml:7: placeholder %operators%`},
		{"compile --layout winlgo whoami.yml", 2, "winlog"},
		{"compile --layout Winlog --mapping site.yml zeek.yml", 0, "index: logs-zeek.dns-*"},
		{"compile whoami.yml", 2, "--layout is missing"},
		{"match --json whoami.yml placeholders.yml events.json", 0, `{"matched":true,"rules":["whoami.yml:1"]}` + "\n" + `{"matched":false,"rules":[]}`},
		{"match whoami.yml placeholders.yml events.json", 0, "event 1: matches An operator asks who they are\nevent 2: no match"},
		{"match --json bad.yml events.json", 1, "bad.yml:3"},
		{"match zeek.yml broken.json", 2, "broken.json:1: event 1"},
		{"test whoami.yml placeholders.yml", 0, "cases: 2; rules: 1, failing: 0"},
		{"test --json whoami.yml", 1, `"errors":["whoami.test.yml:3: whoami.yml:7: placeholder`},
		{"test zeek.yml", 1, "there are no tests"},
		{"coverage --json --layer layer.json whoami.yml", 0, `{"rules":["whoami.yml:1"],"tactics":["discovery"],"technique":"T1033"}`},
		{"coverage --ics whoami.yml", 2, "--ics needs --layer"},
		{"coverage --layout winlog whoami.yml", 0, "techniques: 0"},
	} {
		stdout, stderr, status := labctl(t, strings.Fields("rules "+c.line)...)
		if status != c.status || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("%s: status %d, want %d and %s in\n%s%s", c.line, status, c.status, c.want, stdout, stderr)
		}
		for line := range strings.Lines(stdout) {
			if strings.Contains(c.line, "--json") && !json.Valid([]byte(line)) {
				t.Errorf("%s: %q is not JSON", c.line, line)
			}
		}
	}
	layer, _ := os.ReadFile("layer.json")
	if !json.Valid(layer) || !strings.Contains(string(layer), `"techniqueID": "T1033"`) || !strings.Contains(string(layer), "enterprise-attack") {
		t.Errorf("layer: %s", layer)
	}
}

func TestEveryTemplateTakesTheShippedOTRules(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"demo", "office", "ot-wazuh", "windows-defend"} {
		declared, err := inventory.Template(name)
		if err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name+".yaml", declared, 0o600); err != nil {
			t.Fatal(err)
		}
		stdout, stderr, _ := labctl(t, "rules", "validate", "-f", name+".yaml", "--layout", "range", "--json", "shipped")
		var refused []string
		passed := 0
		for line := range strings.Lines(stdout) {
			var verdict struct {
				Path     string
				OK       bool
				Warnings []string
			}
			if err := json.Unmarshal([]byte(line), &verdict); err != nil {
				t.Fatal(err)
			}
			rule := strings.TrimSuffix(filepath.Base(verdict.Path), ".yml")
			if verdict.OK {
				passed++
			} else if name != "demo" && name != "office" || !strings.HasPrefix(rule, "windows_") {
				refused = append(refused, rule)
			}
			if warned := strings.Contains(strings.Join(verdict.Warnings, ""), "has no PLC"); rule == "ot_modbus_write" && warned != (name == "windows-defend") {
				t.Errorf("%s: %s has the warnings %q", name, rule, verdict.Warnings)
			}
		}
		// auditd names no parent's command line, and Defend reports no reads.
		want := map[string]string{"ot-wazuh": "linux_downloaded_script_calls_out", "windows-defend": "linux_restricted_file_read"}[name]
		if got := strings.Join(refused, " "); got != want || passed < 20 {
			t.Errorf("%s passes %d rules and refuses %q, want %q\n%s", name, passed, got, want, stderr)
		}
	}
}

func TestRulesCommandsReportAFullDisk(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		testenv.Missing(t, "needs a device that is always full: %v", err)
	}
	defer full.Close()
	for _, command := range []string{"validate", "test", "coverage"} {
		var stderr strings.Builder
		if status := run(t.Context(), []string{"rules", command}, nil, full, &stderr); status != statusFailed || !strings.Contains(stderr.String(), "no space left") {
			t.Errorf("%s: status %d, %q", command, status, &stderr)
		}
	}
}

func TestRulesTestOnACluster(t *testing.T) {
	server := searchtest.Server(t)
	inRuleExamples(t)
	stdout, stderr, status := labctl(t, "rules", "test", "--json", "--layout", "audit", "--cluster", server.URL, "whoami.yml", "placeholders.yml")
	if status != 0 || !strings.Contains(stdout, `"ok":true,"cases":2,"cluster":true`) {
		t.Errorf("status %d\n%s%s", status, stdout, stderr)
	}
}
