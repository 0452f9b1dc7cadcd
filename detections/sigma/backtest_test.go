package sigma_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/detections/sigma"
)

// backtest returns the positions, from 0, of each rule's findings in one file, and the rules' reasons.
func backtest(tb testing.TB, set *sigma.Set, text string) (map[*sigma.Rule][]int, map[*sigma.Rule]error) {
	tb.Helper()
	found := map[*sigma.Rule][]int{}
	b := set.Backtest(func(f sigma.Finding) { found[f.Rule] = append(found[f.Rule], f.Event-1) })
	_, err := b.Read(tb.Context(), "events", strings.NewReader(text))
	check(tb, err)
	return found, b.Finish()
}

func asLines(tb testing.TB, events []object) string {
	var text strings.Builder
	for _, event := range events {
		check(tb, json.NewEncoder(&text).Encode(event))
	}
	return text.String()
}

func TestBacktestOfTheCorpus(t *testing.T) {
	set := sigma.Parse(corpusFiles(t)...)
	samples, recorded := recordedSamples(t, set)
	unlabelled := make([]object, len(recorded))
	for i, event := range recorded {
		unlabelled[i] = maps.Clone(event)
		delete(unlabelled[i], "Channel")
		delete(unlabelled[i], "EventID")
		delete(unlabelled[i], "EventType")
	}
	labelled, _ := backtest(t, set, asLines(t, recorded))
	anywhere, reasons := backtest(t, set, asLines(t, unlabelled))
	for _, r := range set.Rules {
		if _, err := r.Match(nil); err != nil {
			wantError(t, reasons[r], "placeholder")
			continue
		}
		if want := matching(t, r, unlabelled); !slices.Equal(anywhere[r], want) {
			t.Errorf("%s finds %v among events that name no log source, want %v", r.Path, anywhere[r], want)
		}
		var want []int
		for at, event := range recorded {
			if (belongsTo(r.LogSource, event) || r.LogSource == "windows") && matching(t, r, recorded[at:at+1]) != nil {
				want = append(want, at)
			}
		}
		if !slices.Equal(labelled[r], want) {
			t.Errorf("%s finds %v, want %v", r.Path, labelled[r], want)
		}
	}
	for name, text := range map[string]string{
		"flat": asLines(t, recorded), "winlog": asLines(t, storedAs(t, "winlog", recorded)), "wazuh": asLines(t, storedAs(t, "wazuh", recorded)),
	} {
		found, _ := backtest(t, set, text)
		for _, s := range samples {
			if s.among(found[s.rule]) < s.least {
				t.Errorf("%s misses its sample in the shape %s", s.rule.Path, name)
			}
		}
	}
}

// SigmaHQ keeps each recording as RULE-ID.evtx, beside the JSON that another parser made of it.
func TestRulesFindTheirEVTXRecordings(t *testing.T) {
	root := os.Getenv("LABCTL_TEST_SIGMA_EVTX")
	if root == "" {
		t.Skip("name SigmaHQ's folder regression_data in LABCTL_TEST_SIGMA_EVTX")
	}
	rules, tested := sigma.Parse(corpusFiles(t)...).Rules, 0
	check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".evtx" {
			return err
		}
		data, err := os.ReadFile(path)
		if at := slices.IndexFunc(rules, func(r *sigma.Rule) bool { return r.ID+".evtx" == entry.Name() }); at >= 0 {
			found, reasons := backtest(t, &sigma.Set{Rules: rules[at : at+1]}, string(data))
			if tested++; found[rules[at]] == nil {
				t.Errorf("%s finds nothing: %v", rules[at].Path, reasons[rules[at]])
			}
		}
		if theirs, err := os.ReadFile(strings.TrimSuffix(path, "evtx") + "json"); err == nil {
			compareRecords(t, path, events(t, string(data)), events(t, string(theirs)))
		}
		return err
	}))
	if tested != 153 {
		t.Errorf("%d rules have a recording, want 153", tested)
	}
}

// compareRecords allows for the other parser, which trims text and leaves the braces off a GUID.
func compareRecords(t *testing.T, path string, ours, theirs []object) {
	plain := func(value any) string { return strings.ToLower(strings.Trim(fmt.Sprint(value), "{} \r\n")) }
	for _, want := range theirs {
		at := slices.IndexFunc(ours, func(e object) bool { return plain(e["EventRecordID"]) == plain(want["EventRecordID"]) })
		if at < 0 {
			t.Errorf("%s lacks the record %v", path, want["EventRecordID"])
			continue
		}
		for name, value := range want {
			if got := ours[at][name]; name != "TimeCreated" && plain(got) != plain(value) {
				t.Errorf("%s: %s is %q, want %q", path, name, got, value)
			}
		}
	}
}

func TestBacktestAgreesWithTheMatcher(t *testing.T) {
	rules, all := generated(t, 7)
	for _, c := range meanings {
		rules = append(rules, selecting(t, "windows/process_creation", c.selection))
		all = append(all, eventsWith(t, "F", c.match+" "+c.miss)...)
	}
	for _, selection := range []string{`{N|exists: true}`, `{N: null}`, `{N.m|endswith: text}`, `[eep, nothing]`, `{'|all': [deep, '1']}`, `{A: ''}`, `{A|fieldref: N.m}`} {
		rules = append(rules, selecting(t, "windows/process_creation", selection))
	}
	all = append(all, events(t, `{"N":null} {"N":[]} {"N":{"m":"Deep Text"},"A":1} {"N":[{"m":"x"},{"m":"text"}],"A":"X"} {"N.m":"text","A":""}`)...)
	found, _ := backtest(t, &sigma.Set{Rules: rules}, asLines(t, all))
	for _, r := range rules {
		if want := matching(t, r, all); !slices.Equal(found[r], want) {
			t.Errorf("%.300s: found %v, want %v", r.Path, found[r], want)
		}
	}
}

func TestAnEventMeetsOnlyTheRulesOfItsLogSource(t *testing.T) {
	const sysmon = `{"Image":"a","Channel":"Microsoft-Windows-Sysmon/Operational","EventID":`
	text := sysmon + `1} ` + sysmon + `7} ` + sysmon + `12,"EventType":"DeleteKey"} ` + // 0 to 2
		`{"NewProcessName":"a","Channel":"security","EventID":"4688"} {"Image":"a","Channel":"Own/Log","EventID":1} ` + // 3, 4
		`{"Image":"a","Channel":"Linux-Sysmon/Operational","EventID":1} {"Image":"a","EventID":7} {"Image":"a"} ` + // 5 to 7
		`{"event":{"code":"7"},"winlog":{"channel":"Microsoft-Windows-Sysmon/Operational"},"process":{"executable":"a"}} ` + // 8
		`{"data":{"win":{"system":{"eventID":"1","channel":"Microsoft-Windows-Sysmon/Operational"},"eventdata":{"image":"a"}}}} ` + // 9
		`{"event":{"dataset":"labctl.process"},"process":{"executable":"a"}} ` + // 10
		`{"data_stream":{"dataset":"endpoint.events.process"},"host":{"os":{"type":"windows"}},"event":{"action":"start"},"process":{"executable":"a"}}`
	for _, c := range []struct {
		logSource, selection string
		want                 []int
	}{
		{"product: windows, category: process_creation", "Image: a", []int{0, 7, 9, 11}},
		{"category: process_creation", "Image: a", []int{0, 7}},
		{"product: windows, category: process_creation, service: sysmon", "Image: a", []int{0, 7, 9, 11}},
		{"product: windows, category: process_creation", "Image: a, EventID: 4688", []int{3}},
		{"product: windows, category: process_creation", "process.executable: a", []int{11}},
		{"product: windows, category: image_load", "Image: a", []int{1, 6, 7, 8}},
		{"product: windows, category: raw_access_thread", "Image: a", []int{7}},
		{"product: windows, category: registry_add", "Image: a", []int{7}},
		{"product: windows, category: registry_delete", "Image: a", []int{2, 7}},
		{"product: windows, service: sysmon", "Image: a", []int{0, 1, 2, 6, 7, 8, 9}},
		{"product: windows, service: security", "NewProcessName: a", []int{3}},
		{"product: windows, service: own", "Image: a, Channel: Own/Log", []int{4}},
		{"product: windows", "Image: a", []int{0, 1, 2, 3, 4, 5, 6, 7}},
		{"product: linux, category: process_creation", "Image: a", []int{5, 7, 10}},
		{"product: aws, service: cloudtrail", "Image: a", []int{6, 7}},
	} {
		set := parse("title: T\nlogsource: {" + c.logSource + "}\ndetection: {s: {" + c.selection + "}, condition: s}")
		if found, _ := backtest(t, set, text); !slices.Equal(found[set.Rules[0]], c.want) {
			t.Errorf("{%s} with {%s} finds %v, want %v", c.logSource, c.selection, found[set.Rules[0]], c.want)
		}
	}
}

func TestPowerShellsHostIsFoundInEveryShape(t *testing.T) {
	set := parse(ruleText("windows/ps_classic_start", `s: {HostApplication|contains: kiln.ps1}, condition: s`))
	const context = `"\tHostName=ConsoleHost\r\n\tHostApplication=powershell -f kiln.ps1\r\n\tEngineVersion=5.1"`
	found, _ := backtest(t, set, strings.ReplaceAll(`
		{"Event":{"System":{"EventID":400,"Channel":"Windows PowerShell"},"EventData":{"Data":{"#text":["Available","None",CONTEXT]}}}}
		{"EventID":400,"Channel":"Windows PowerShell","SourceName":"PowerShell","Message":CONTEXT}
		{"winlog":{"channel":"Windows PowerShell","event_id":"400","event_data":{"param3":CONTEXT}}}
		{"winlog":{"channel":"Windows PowerShell","event_id":"400"},"process":{"command_line":"powershell -f kiln.ps1"}}
		{"data":{"win":{"system":{"eventID":"400","channel":"Windows PowerShell"},"eventdata":{"data":CONTEXT}}}}`, "CONTEXT", context))
	if got := found[set.Rules[0]]; !slices.Equal(got, []int{0, 1, 2, 3, 4}) {
		t.Errorf("found %v", got)
	}
}

func TestTheVendorsOwnSamplesAreUnderstood(t *testing.T) {
	for file, logSource := range map[string]string{
		"elastic-sysmon": "windows/process_creation", "wazuh-windows-data": "windows/process_creation",
		"elastic-defend-windows": "windows/process_creation", "elastic-defend-linux": "linux/process_creation",
	} {
		set := parse(ruleText(logSource, `s: {Image|re: '^(/|[A-Z]:\\\w)'}, condition: s`))
		if found, reasons := backtest(t, set, sharedText(t, "agents", "events", file+".ndjson")); found[set.Rules[0]] == nil {
			t.Errorf("%s: no hit: %v", file, reasons[set.Rules[0]])
		}
	}
}

const failures = `name: failed
title: Failed
logsource: {product: windows, service: security}
detection: {s: {EventID: 4625}, condition: s}
---
title: Not the scanner
logsource: {product: windows}
filter: {rules: [failed], s: {TargetUserName: scanner}, condition: not s}
---
title: Three failures
correlation: {type: event_count, rules: [failed], group-by: [TargetUserName], timespan: 1m, condition: {gte: 3}}
`

func TestCorrelationsJoinFilesAndShapes(t *testing.T) {
	set := parse(failures)
	var fired []string
	b := set.Backtest(func(f sigma.Finding) {
		if f.Rule.Kind == sigma.Correlation {
			fired = append(fired, fmt.Sprint(f.File, " ", f.Event, " ", f.Time.Unix()))
		}
	})
	for name, text := range map[string]string{ // in any order
		"wazuh":        `{"timestamp":"2026-01-05T10:00:20.000+0000","data":{"win":{"system":{"eventID":"4625","channel":"Security"},"eventdata":{"targetUserName":"USER"}}}}`,
		"powershell":   `{"LogName":"Security","Id":4625,"TimeCreated":"\/Date(1767607210000)\/","TargetUserName":"USER"}`,
		"velociraptor": `{"System":{"Channel":"Security","EventID":{"Value":4625},"TimeCreated":{"SystemTime":1767607200.5}},"EventData":{"TargetUserName":"USER"}}`,
	} {
		_, err := b.Read(t.Context(), name, strings.NewReader(strings.Replace(text, "USER", "scanner", 1)+strings.Replace(text, "USER", "ann", 1)))
		check(t, err)
	}
	if reasons := b.Finish(); len(reasons) > 0 || !slices.Equal(fired, []string{"wazuh 2 1767607220"}) {
		t.Errorf("fired at %q, with the reasons %v", fired, reasons)
	}
	_, err := set.Backtest(func(sigma.Finding) {}).Read(t.Context(), "e", strings.NewReader(`{"Channel":"Security","EventID":4625}`))
	wantError(t, err, "e: event 1 needs an @timestamp")
}

func TestARuleThatCouldHaveNoHitGetsAReason(t *testing.T) {
	const start = `{"Channel":"Microsoft-Windows-Sysmon/Operational","EventID":1,"Image":"a"}`
	const defend = `{"event":{"dataset":"endpoint.events.process","action":"start"},"host":{"os":{"type":"windows"}}}`
	for _, c := range []struct{ rule, events, want string }{
		{ruleText("windows/process_creation", `s: {Image: b}, condition: s`), start, ""},
		{ruleText("windows/process_creation", `s: [b], condition: s`), start, ""},
		{ruleText("windows/image_load", `s: {Image: a}, condition: s`), start, "no event is of its log source, windows/image_load"},
		{ruleText("windows/image_load", `s: {ImageLoaded: a}, condition: s`), `{"Image":"a"}`, "no event is of its log source"},
		{ruleText("windows/process_creation", `s: {Company: a}, condition: s`), start, "has a field that it reads"},
		{ruleText("windows/process_creation", `s: {Company: a}, condition: s`), defend, "in defend, windows/process_creation has no field Company"},
		{ruleText("windows/process_creation", `s: {Image|expand: '%x%'}, condition: s`), start, "placeholder %x% has no values"},
		{ruleText("windows/process_creation", `s: {Image|nope: a}, condition: s`), start, "unknown modifier"},
		{failures, start, "its rule failed can have no hit: rule.yml:3: no event is of its log source, windows/security"},
	} {
		set := parse(c.rule)
		_, reasons := backtest(t, set, c.events)
		if reason := reasons[set.Rules[len(set.Rules)-1]]; c.want == "" {
			check(t, reason)
		} else {
			wantError(t, reason, c.want)
		}
	}
}

func TestJSONThatIsNoEventsIsAnError(t *testing.T) {
	set := parse(ruleText("windows/process_creation", `s: {Image: a}, condition: not s`), ruleText("linux/auth", `s: [a], condition: s`))
	_, err := set.Backtest(func(sigma.Finding) {}).Read(t.Context(), "e", strings.NewReader(`{"result":{"Image":"a","EventCode":"1"}}`))
	if !errors.Is(err, sigma.ErrUnknownEvents) {
		t.Errorf("got %v", err)
	}
}
