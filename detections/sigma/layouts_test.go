package sigma_test

import (
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

func rangeLayouts(t *testing.T, agent inventory.Agent, mappings map[string]string) sigma.Layouts {
	t.Helper()
	layouts, err := sigma.LayoutsOf(&inventory.Range{SIEM: inventory.SIEM{Agent: agent, Mappings: mappings}})
	check(t, err)
	return layouts
}

// verdict lists the layouts that run a rule, with their notes, or says why none does.
func verdict(layouts sigma.Layouts, r *sigma.Rule) string {
	queries, err := layouts.Compile(r)
	if err != nil {
		return "refused: " + err.Error()
	}
	var said []string
	for _, q := range queries {
		said = append(said, fmt.Sprint(q.Layout, q.Notes))
	}
	return "runs: " + strings.Join(said, " ")
}

func TestARangeRunsWhatItsSourcesReport(t *testing.T) {
	layouts := map[inventory.Agent]sigma.Layouts{}
	for _, agent := range []inventory.Agent{inventory.AgentSensor, inventory.AgentDefend, inventory.AgentWazuh} {
		layouts[agent] = rangeLayouts(t, agent, nil)
	}
	for _, c := range [][4]string{
		{"sensor", "linux/process_creation", `{ParentImage: a}`, "runs: audit[]"},
		{"wazuh", "linux/process_creation", `{ParentImage: a}`, "has no field ParentImage; audit has no log source linux/process_creation: beside a vendor agent"},
		{"wazuh", "labctl/modbus", `{modbus.unsafe: true}`, "runs: audit[]"},
		{"wazuh", "labctl/auth", `{event.action: domain_logon}`, "runs: audit[]"},
		{"wazuh", "labctl/auth", `{event.action: logon, source.domain: a}`, "the sensor reports only Samba's logons"},
		{"wazuh", "linux/auditd", `{a1: a b}`, "runs: wazuh[a1: Wazuh drops an argument that holds a space"},
		{"wazuh", "windows/windefend", `{EventID: 1116}`, "a range's agents do not collect that channel"},
		{"wazuh", "windows/process_termination", `{Image: a}`, "it needs the EventID 5, and labctl's sysmon.xml does not log that event"},
		{"wazuh", "windows/sysmon", `{EventID: [27, 28]}`, "rule.yml:3: in wazuh, the rule can never match: no event has the EventID"},
		{"wazuh", "windows/sysmon", `{EventID|neq: 27}`, "runs: wazuh[]"},
		{"wazuh", "windows/network_connection", `{DestinationHostname|endswith: .test}`, "does not look up the names of addresses"},
		{"defend", "windows/process_creation", `{Image: a}`, "runs: defend[] winlog[]"},
		{"defend", "windows/openssh", `{payload: a}`, "runs: winlog[]"},
		{"defend", "linux/file_event", `{TargetFilename: a}`, "and not a write to one that exists"},
		{"defend", "macos/process_creation", `{Image: a}`, "a range has no macOS hosts"},
	} {
		if got := verdict(layouts[inventory.Agent(c[0])], selecting(t, c[1], c[2])); !strings.Contains(got, c[3]) {
			t.Errorf("%s %s %s\n got %s\nwant %s", c[0], c[1], c[2], got, c[3])
		}
	}
	for logSource, want := range map[string]bool{"zeek/dns": true, "linux/process_creation": false} {
		if _, err := layouts[inventory.AgentWazuh].Compile(selecting(t, logSource, `{Absent: a}`)); errors.Is(err, sigma.ErrNoLogSource) != want {
			t.Errorf("%v: wrong about ErrNoLogSource", err)
		}
	}
}

func TestASiteCanSayThatItCollectsMore(t *testing.T) {
	site := mappingFile(t, "version: 1\nsources:\n- {for: [windows/windefend, windows/ps_module], collected: true}\n- {for: windows/system, unsupported: we drop it}")
	layouts := rangeLayouts(t, inventory.AgentWazuh, map[string]string{"wazuh": site})
	for logSource, want := range map[string]string{"windows/windefend": "runs", "windows/ps_module": "runs", "windows/system": "we drop it"} {
		if got := verdict(layouts, selecting(t, logSource, `{Computer: a}`)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", logSource, got, want)
		}
	}
}

// sysmonFilters are the event ids that each of Sysmon's filters governs, and their log sources.
var sysmonFilters = map[string]struct {
	ids        []int
	logSources string
}{
	"ProcessCreate": {[]int{1}, "process_creation"}, "FileCreateTime": {[]int{2}, "file_change"},
	"NetworkConnect": {[]int{3}, "network_connection"}, "ProcessTerminate": {[]int{5}, "process_termination"},
	"DriverLoad": {[]int{6}, "driver_load"}, "ImageLoad": {[]int{7}, "image_load"},
	"CreateRemoteThread": {[]int{8}, "create_remote_thread"}, "RawAccessRead": {[]int{9}, "raw_access_thread"},
	"ProcessAccess": {[]int{10}, "process_access"}, "FileCreate": {[]int{11}, "file_event"},
	"RegistryEvent":        {[]int{12, 13, 14}, "registry_event registry_set registry_delete registry_rename"},
	"FileCreateStreamHash": {[]int{15}, "create_stream_hash"}, "PipeEvent": {[]int{17, 18}, "pipe_created"},
	"WmiEvent": {[]int{19, 20, 21}, "wmi_event"}, "DnsQuery": {[]int{22}, "dns_query"},
	"FileDelete": {[]int{23}, ""}, "ClipboardChange": {[]int{24}, "clipboard_capture"},
	"ProcessTampering": {[]int{25}, "process_tampering"}, "FileDeleteDetected": {[]int{26}, "file_delete file_delete_detected"},
	"FileBlockExecutable": {[]int{27}, "file_block_executable"}, "FileBlockShredding": {[]int{28}, "file_block_shredding"},
	"FileExecutableDetected": {[]int{29}, "file_executable_detected"},
}

type xmlElement struct {
	XMLName  xml.Name
	OnMatch  string       `xml:"onmatch,attr"`
	Text     string       `xml:",chardata"`
	Children []xmlElement `xml:",any"`
}

func (e xmlElement) find(name string) (xmlElement, bool) {
	for _, child := range e.Children {
		if child.XMLName.Local == name {
			return child, true
		}
		if found, ok := child.find(name); ok {
			return found, true
		}
	}
	return xmlElement{}, false
}

func TestARangesLayoutsAgreeWithSysmonsSettings(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), "images", "packer", "windows", "cd", "sysmon.xml"))
	check(t, err)
	var config xmlElement
	check(t, xml.Unmarshal(text, &config))
	if hashes, _ := config.find("HashAlgorithms"); hashes.Text != "md5,sha1,sha256,imphash" {
		t.Errorf("the layouts count on all four hashes, and Sysmon computes %s", hashes.Text)
	}
	lookup, _ := config.find("DnsLookup")
	registry, _ := config.find("RegistryEvent")
	// The second of Defend's layouts is Sysmon's.
	for _, layouts := range []sigma.Layouts{rangeLayouts(t, inventory.AgentWazuh, nil)[:1], rangeLayouts(t, inventory.AgentDefend, nil)[1:2]} {
		agree := func(logSource, selection string, logged bool) string {
			t.Helper()
			got := verdict(layouts, selecting(t, "windows/"+logSource, selection))
			if strings.HasPrefix(got, "runs") != logged {
				t.Errorf("Sysmon logs %s %s: %v, but %s", logSource, selection, logged, got)
			}
			return got
		}
		agree("network_connection", `{DestinationHostname: a}`, lookup.Text != "false")
		agree("registry_add", `{Image: a}`, !slices.ContainsFunc(registry.Children, func(e xmlElement) bool { return e.Text == "CreateKey" }))
		for name, governs := range sysmonFilters {
			filter, given := config.find(name)
			for _, id := range governs.ids {
				agree("sysmon", fmt.Sprintf("{EventID: %d}", id), given && (filter.OnMatch == "exclude" || filter.Children != nil))
			}
			// Leaving out what a vendor agent itself does, or Windows' notes of time, hides nothing that a rule seeks.
			hides := filter.OnMatch == "include" && filter.Children != nil || slices.ContainsFunc(filter.Children, func(e xmlElement) bool {
				return !slices.ContainsFunc([]string{`\Elastic\`, `\ossec-agent\`, `\bam\`, `\W32Time\`, "CreateKey"}, func(part string) bool { return strings.Contains(e.Text, part) })
			})
			for logSource := range strings.FieldsSeq(governs.logSources) {
				got := agree(logSource, `{Computer: a}`, given && (filter.OnMatch == "exclude" || filter.Children != nil))
				if hides && !strings.Contains(got, "sysmon.xml") {
					t.Errorf("Sysmon filters %s, but there is no warning: %s", logSource, got)
				}
			}
		}
	}
}
