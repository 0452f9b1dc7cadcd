package sigma_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/detections/sigma/internal/layout"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func loadLayout(tb testing.TB, name string, mappings ...string) *sigma.Layout {
	tb.Helper()
	l, err := sigma.LoadLayout(name, mappings...)
	if err != nil {
		tb.Fatal(err)
	}
	return l
}

func TestAuditLayoutHasTheSensorsFields(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "telemetry.md"))
	check(t, err)
	_, table, _ := strings.Cut(string(page), "| Further fields |")
	table, _, _ = strings.Cut(table, "\n\n")
	audit, err := layout.Load("audit")
	check(t, err)
	fields, types := regexp.MustCompile("`(\\w+\\.[\\w.]+)`(?: \\((long|ip|float|boolean)\\b)?").FindAllStringSubmatch(table, -1), audit.Types()
	if len(fields) < 30 {
		t.Fatalf("the page lists only %d fields", len(fields))
	}
	for _, field := range fields {
		if want := cmp.Or(field[2], "keyword"); types[field[1]] != want {
			t.Errorf("%s has the type %q, want %s", field[1], types[field[1]], want)
		}
	}
}

func TestRefusalsHaveAReason(t *testing.T) {
	for _, c := range [][4]string{
		{"wazuh", "windows/file_access", `{Image: a}`, "rule.yml:2: wazuh has no log source windows/file_access: its events come from an ETW"},
		{"winlog", "windows/process_creation", `{Imgae: a}`, "rule.yml:3: in winlog, windows/process_creation has no field Imgae; did you mean Image?"},
		{"defend", "windows/process_creation", `{Company|neq: a}`, "has no field Company"},
		{"winlog", "windows/network_connection", `{Initiated: maybe}`, `no value "maybe" for Initiated, only false, true`},
		{"winlog", "windows/network_connection", `{DestinationPort: https}`, "can never match"},
		{"winlog", "windows/process_creation", `{Hashes|contains: CRC=1}`, "separate digests"},
		{"audit", "linux/process_creation", `{Image|re: '(a\b)+'}`, `repeats an anchor or \b`},
	} {
		_, err := loadLayout(t, c[0]).Compile(selecting(t, c[1], c[2]))
		if wantError(t, err, c[3]); errors.Is(err, sigma.ErrNoLogSource) != strings.Contains(c[3], "no log source") {
			t.Errorf("%v: wrong about ErrNoLogSource", err)
		}
	}
}

func TestWhatAProductLosesIsNoted(t *testing.T) {
	q, err := loadLayout(t, "wazuh").Compile(selecting(t, "windows/process_creation", `{Company: '-', CommandLine|endswith: 'a '}`))
	if check(t, err); len(q.Notes) != 2 || !strings.Contains(q.Notes[0], "a missing field counts") || !strings.Contains(q.Notes[1], "spaces at the end") {
		t.Errorf("notes %q", q.Notes)
	}
}

func TestTranslatedValuesOnTheCluster(t *testing.T) {
	var many []string
	for i := range 40 {
		many = append(many, fmt.Sprint(i, strings.Repeat("long-", 12)))
	}
	for _, c := range []struct {
		layout, logSource, selection string
		match, miss                  object
	}{
		{"defend", "windows/registry_set", `{Details: DWORD (0x0000001a), TargetObject|contains: '\CurrentControlSet\'}`,
			object{"registry.path": `HKLM\SYSTEM\ControlSet001\A`, "registry.data.strings": []string{"26"}, "registry.data.type": "REG_DWORD"},
			object{"registry.path": `HKLM\SYSTEM\ControlSet001\A`, "registry.data.strings": []string{"26"}, "registry.data.type": "REG_SZ"}},
		{"defend", "windows/registry_set", `{Details: DWORD (0x00000001)}`,
			object{"registry.data.strings": []string{"0x00000001"}}, object{"registry.data.strings": []string{"10"}}},
		{"defend", "windows/registry_set", `{Details|contains: [` + strings.Join(many, ",") + `]}`,
			object{"registry.data.strings": []string{"a", many[39]}}, object{"registry.data.strings": "39long-"}},
		{"winlog", "windows/ps_module", `{Payload|startswith: 'CommandInvocation(Get-'}`,
			object{"message": "Pipeline: CommandInvocation(Get-Date)"}, object{"message": "Get-Date CommandInvocation"}},
		{"wazuh", "linux/process_creation", `{CommandLine|contains: 'ls -l'}`,
			object{"data.audit.execve.a0": "ls", "data.audit.execve.a1": "-l"}, object{"data.audit.execve.a0": "ls", "data.audit.execve.a1": "-a"}},
	} {
		selectors := map[string]object{
			"defend": {"host.os.type": "windows", "event.action": "modification"},
			"winlog": {"event.code": "4103", "winlog.channel": "Microsoft-Windows-PowerShell/Operational"},
			"wazuh":  {"data.audit.type": "SYSCALL"},
		}[c.layout]
		maps.Copy(c.match, selectors)
		maps.Copy(c.miss, selectors)
		x := newIndex(t, newProduct(t, c.layout).mappings, []object{nest(c.match), nest(c.miss), c.match})
		if got := x.find(t, loadLayout(t, c.layout), selecting(t, c.logSource, c.selection))[0]; !slices.Equal(got, []int{0, 2}) {
			t.Errorf("%.80s finds %v of a match, a miss, and the match with dotted keys", c.selection, got)
		}
	}
}

func mappingFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "site.yml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestProblemsInMappingFiles(t *testing.T) {
	for text, want := range map[string]string{
		"version: 2\nsources: []":                                                            "site.yml:1: version: got 2",
		"version: 1\nsources:\n- {for: windows/nope, fields: {A: b}}":                        "site.yml:3: sources[0].for: the layout has no log source",
		"version: 1\nsources:\n- {for: zeek/dns, select: {a.b: c}}":                          "needs an index",
		"version: 1\nsources:\n- {for: windows/security, translate: {A: {join: x}}}":         "needs the name of a stored field",
		"version: 1\nsources:\n- {for: windows/security, stored: {fields: a, type: number}}": `"number"`,
	} {
		_, err := sigma.LoadLayout("winlog", mappingFile(t, text))
		wantError(t, err, want)
	}
	for entry, want := range map[string]string{
		"for: windows/system, index: ":                                "site.yml:3: sources[0].index: the value is blank",
		"for: windows/system, index: [a-* b-*]":                       `"a-* b-*" is one name`,
		"for: windows/system, select: {EventID: }":                    "select.EventID: needs a value",
		"for: windows/system, select: {EventID: [1 2]}":               `"1 2" is one value`,
		"for: windows/system, fields: {A: [a.b c.d]}":                 `"a.b c.d" is one name`,
		"for: windows/system, fields: ":                               "says nothing",
		"for: [], note: a":                                            "the list is empty",
		"for: windows/sytsem, unsupported: off":                       `did you mean "windows/system"?`,
		"for: windows/system, translate: {A: {to: a, values: {b: }}}": "needs each value and what is stored",
		"for: windows/dns_query, stored: {fields: dns.qustion.name}":  `did you mean "dns.question.name"?`,
	} {
		_, err := sigma.LoadLayout("winlog", mappingFile(t, "version: 1\nsources:\n- {"+entry+"}"))
		wantError(t, err, want)
	}
}

func TestCheckAgainstLiveIndices(t *testing.T) {
	x := newIndex(t, object{"properties": object{"kind": object{"type": "keyword"}, "name": object{"type": "keyword"}, "body": object{"type": "text"}}}, nil)
	c := cluster(t, loadLayout(t, "winlog", mappingFile(t, `version: 1
sources:
  - {for: [app/here, app/gone], index: `+x.name+`, select: {kind: a}, other: '{Name}'}
  - {for: app/gone, index: `+x.name+`-gone-*}`)))
	for _, k := range [][3]string{
		{"app/here", `{name: a, absent|neq: b}`, "[]"},
		{"app/here", `{absent: a}`, "rule.yml:3: absent: absent is not mapped in " + x.name},
		{"app/here", `{body|contains: a b}`, "body has the type text in " + x.name + ", but the layout says keyword"},
		{"app/gone", `{name: a}`, "rule.yml:2: the cluster has no index like"},
	} {
		problems, err := c.Check(t.Context(), selecting(t, k[0], k[1]))
		if check(t, err); !strings.Contains(fmt.Sprint(problems), k[2]) || len(problems) > 1 {
			t.Errorf("%s: got %v, want %s", k[1], problems, k[2])
		}
	}
}
