package sigma_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/inventory"
)

// windowsRule returns a rule whose log source and detection are given in YAML's flow style, without braces.
func windowsRule(tb testing.TB, logSource, detection string) *sigma.Rule {
	tb.Helper()
	set := parse("title: Test\nlogsource: {product: windows, " + logSource + "}\ndetection: {" + detection + "}\n")
	check(tb, set.Err())
	return set.Rules[0]
}

func TestACategoryMeansTheLogThatTheRuleAsksFor(t *testing.T) {
	const creation, program = "category: process_creation", `C:\Tools\lathe.exe`
	all := []object{
		{"Channel": sysmonChannel, "EventID": "1", "Image": program, "CommandLine": "lathe spin"},
		{"Channel": "Security", "EventID": "4688", "NewProcessName": program, "CommandLine": "lathe spin"},
		{"Channel": "Security", "EventID": "4689", "ProcessName": program, "CommandLine": "lathe spin"},
		{"Channel": "Security", "EventID": "4657", "ObjectValueName": "Lathe"},
	}
	for _, name := range []string{"winlog", "wazuh"} {
		x, l := newProduct(t, name).index(t, all), loadLayout(t, name)
		for _, c := range []struct {
			logSource, selection string
			want                 []int
		}{
			{creation, `{CommandLine|contains: spin}`, []int{0}},
			{creation, `{EventID: 1, CommandLine|contains: spin}`, []int{0}},
			{creation + ", service: sysmon", `{CommandLine|contains: spin}`, []int{0}},
			{creation + ", service: security", `{CommandLine|contains: spin}`, []int{1}},
			{creation, `{EventID: 4688, CommandLine|contains: spin}`, []int{1}},
			{creation, `{Channel: security, Image|endswith: lathe.exe}`, []int{1}},
			{creation, `{NewProcessName|endswith: lathe.exe}`, []int{1}},
			{creation, `[{EventID: 4688, NewProcessName|endswith: lathe.exe}, {EventID: 4688, OriginalFileName: lathe.exe}]`, []int{1}},
			{creation, `{EventID: [1, 4688], Image|endswith: lathe.exe}`, []int{0, 1}},
			{creation, `[{Image|endswith: lathe.exe}, {NewProcessName|endswith: lathe.exe}]`, []int{0, 1}},
			{"category: registry_set", `{EventID: 4657, ObjectValueName: lathe}`, []int{3}},
			{"category: accounts, service: security", `{EventID: 4689}`, []int{2}},
		} {
			if got := x.find(t, l, windowsRule(t, c.logSource, "s: "+c.selection+", condition: s"))[0]; !slices.Equal(got, c.want) {
				t.Errorf("%s: %s %s finds %v, want %v", name, c.logSource, c.selection, got, c.want)
			}
		}
	}
}

func TestARangeLooksInTheIndexOfTheLog(t *testing.T) {
	layouts := rangeLayouts(t, inventory.AgentDefend, nil)
	for selection, want := range map[string]string{
		`{EventID: 4688}`:      "winlog [logs-system.security-* winlogbeat-*]",
		`{EventID: [1, 4688]}`: "winlog [logs-windows.sysmon_operational-* logs-system.security-* winlogbeat-*]",
	} {
		queries, err := layouts.Compile(selecting(t, "windows/process_creation", selection))
		if check(t, err); len(queries) != 1 || fmt.Sprint(queries[0].Layout, " ", queries[0].Index) != want || !strings.Contains(string(queries[0].Clause), "4688") {
			t.Errorf("%s: got %s", selection, queries[0].Clause)
		}
	}
	_, err := layouts.Compile(selecting(t, "windows/registry_set", `{EventID: 4657}`))
	wantError(t, err, "do not audit the registry")
}

func TestARuleThatCanNeverFireSaysSo(t *testing.T) {
	l := loadLayout(t, "winlog")
	for _, c := range [][3]string{
		{"category: process_creation", `s: {EventID: 13}, condition: s`, "the events of windows/process_creation have the EventID 1"},
		{"category: pipe_created", `s: {PipeName: a}, f: {EventID: [17, 18]}, condition: s and not f`, "have the EventID 17 or 18"},
		{"service: system", `s: {Channel: Application}, condition: s`, "have the Channel System"},
		{"category: process_creation, service: system", `s: {Image: a}, condition: s`, "no log source windows/process_creation/system"},
		{"service: security", `a: {EventID: 4720}, b: {EventID: [4726, 4738]}, condition: a and b`, "no event has both this EventID"},
		{"service: security", `s: {A: 1}, f: {B: 2}, condition: all of them and not f`, "both needs and excludes"},
		{"service: security", `s: {A: 1}, f: {B: 2}, condition: s and not 1 of them`, "both needs and excludes"},
	} {
		_, err := l.Compile(parse("title: Test\nlogsource: {product: windows, " + c[0] + "}\ndetection: {" + c[1] + "}\n").Rules[0])
		wantError(t, err, c[2])
	}
	for detection, doubtful := range map[string]bool{
		`s: {Image|endswith|all: [a.exe, b.exe]}, condition: s`:                    true,
		`a: {Image: 'C:\a.exe'}, b: {Image|contains: b}, condition: all of them`:   true,
		`a: {Image|startswith: 'C:\'}, b: {Image|endswith: b}, condition: a and b`: false,
		`a: {Image: a}, b: {Image: b}, condition: a or b`:                          false,
		`a: {Image: [a, b]}, b: {Image: b}, condition: a and not b`:                false,
	} {
		if warnings := windowsRule(t, "category: process_creation", detection).Warnings(); (warnings != nil) != doubtful {
			t.Errorf("%s has the warnings %v", detection, warnings)
		}
	}
}

func TestAFieldThatALayoutLacksCostsOnlyItsOwnPart(t *testing.T) {
	defend := sigma.Layouts{loadLayout(t, "defend")}
	for detection, want := range map[string]string{
		`s: {Image: a}, f: {Company: b}, condition: s and not f`:              "runs: defend[an exclusion has no effect, since windows/process_creation has no field Company",
		`s: {Image: a}, f: {User|fieldref: Company}, condition: s and not f`:  "runs: defend[an exclusion has no effect",
		`s: {Image: a}, f: {IntegrityLevel: Lofty}, condition: s and not f`:   "runs: defend[an exclusion has no effect",
		`s: [{Image: a}, {Product: b}], condition: s`:                         "runs: defend[a part of the rule finds nothing",
		`s: {Image: a, Product: b}, condition: s`:                             "refused: rule.yml:3: in defend, windows/process_creation has no field Product",
		`s: {Image: a, Product: null}, condition: s`:                          "refused",
		`s: {Image: a}, f: {Company: null}, condition: s and not f`:           "refused",
		`s: {Image: a}, f: {Commandline|contains: b}, condition: s and not f`: "refused: rule.yml:3: in defend, windows/process_creation has no field Commandline; did you mean CommandLine?",
	} {
		if got := verdict(defend, windowsRule(t, "category: process_creation", detection)); !strings.HasPrefix(got, want) {
			t.Errorf("%s\n got %s\nwant %s", detection, got, want)
		}
	}
	// Beside Sysmon, Defend would raise the alerts that the exclusion is there to stop.
	r := windowsRule(t, "category: process_creation", `s: {Image: a}, f: {Company: b}, condition: s and not f`)
	if got := verdict(rangeLayouts(t, inventory.AgentDefend, nil), r); got != "runs: winlog[]" {
		t.Errorf("in a range: %s", got)
	}
}

func TestAnEmptyValueExcludesInEveryLayout(t *testing.T) {
	for _, c := range [][4]string{
		{"process_creation", "CommandLine", "CommandLine: ''", "lathe spin"},
		{"process_creation", "ParentCommandLine", "ParentCommandLine: ['', none]", "lathe spin"},
		{"process_creation", "ParentImage", "ParentImage: ''", "b.exe"},
		{"process_creation", "IntegrityLevel", "IntegrityLevel: ''", "High"},
		{"process_creation", "Hashes", "Hashes: ''", "MD5=0123456789ABCDEF0123456789ABCDEF"},
		{"network_connection", "DestinationIp", "DestinationIp: ''", "10.0.0.1"},
		{"process_creation", "CommandLine", "CommandLine|re: '^$'", "lathe spin"},
	} {
		set := sigma.Parse(
			sigma.File{Path: "a.yml", Data: []byte(ruleText("windows/"+c[0], "s: {Image: a.exe}, f: {"+c[2]+"}, condition: s and not f"))},
			sigma.File{Path: "a.test.yml", Data: fmt.Appendf(nil, "version: 1\nmatch: {Image: a.exe, %s: '%s'}\nmiss: {Image: a.exe, %[1]s: ''}", c[1], c[3])})
		check(t, set.Err())
		for _, name := range []string{"defend", "winlog", "wazuh"} {
			if q, _ := loadLayout(t, name).Compile(set.Rules[0]); strings.Contains(fmt.Sprint(q.Notes), "^$ cannot find it") {
				continue // The product drops the value, and the user is told.
			}
			failures, err := cluster(t, loadLayout(t, name)).Test(t.Context(), set.Rules)
			if check(t, err); len(failures) != 1 || failures[set.Rules[0]] != nil {
				t.Errorf("%s in %s: %v", c[2], name, failures[set.Rules[0]])
			}
		}
	}
}

func TestPowerShellsContextIsFoundWhereItIsStored(t *testing.T) {
	for name, stored := range map[string]string{
		"winlog": `{"event": {"code": "400"}, "winlog": {"channel": "Windows PowerShell"},
			"process": {"command_line": "powershell -f %s.ps1", "title": "ConsoleHost"}, "powershell": {"engine": {"version": "2.0"}}}`,
		"wazuh": `{"data": {"win": {"system": {"eventID": "400", "channel": "Windows PowerShell"},
			"eventdata": {"data": "Available, None, HostName=ConsoleHost HostApplication=powershell -f %s.ps1 EngineVersion=2.0"}}}}`,
	} {
		docs := make([]object, 2)
		for i, script := range []string{"lathe", "other"} {
			check(t, json.Unmarshal(fmt.Appendf(nil, stored, script), &docs[i]))
		}
		r := selecting(t, "windows/ps_classic_start", `{HostApplication|contains: Lathe.ps1, HostName: ConsoleHost, EngineVersion|startswith: '2.'}`)
		if got := newIndex(t, newProduct(t, name).mappings, docs).find(t, loadLayout(t, name), r)[0]; !slices.Equal(got, []int{0}) {
			t.Errorf("%s finds %v", name, got)
		}
	}
}

func TestWhatIsOnlyUntidyIsAWarning(t *testing.T) {
	set := parse(strings.Replace(cleanRule, "level: low", "level: Low\nstatus: STABLE\ntags: [attack.T1033, lolbin]\nreferences: [a, a]\ndescription:", 1))
	check(t, set.Err())
	r := set.Rules[0]
	if warnings := r.Warnings(); r.Level != "low" || r.Tags[0] != "attack.t1033" || len(warnings) != 6 || warnings[0].Error() != `rule.yml:11: level "Low" is read as "low"` {
		t.Errorf("level %s, tags %s, warnings %v", r.Level, r.Tags, warnings)
	}
}

func TestAPipelineIsNoRule(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "site.yml"), []byte("name: Site\npriority: 10\ntransformations:\n- {type: field_name_mapping, mapping: {A: b}}"), 0o600))
	_, err := sigma.Load(dir)
	wantError(t, err, "site.yml:1: this is a pySigma pipeline")
	check(t, os.WriteFile(filepath.Join(dir, "id.yml"), []byte(cleanRule), 0o600))
	set, err := sigma.Load(dir)
	check(t, err)
	if check(t, set.Err()); len(set.Rules) != 1 || len(set.Warnings()) != 1 {
		t.Errorf("%d rules, warnings %v", len(set.Rules), set.Warnings())
	}
}
