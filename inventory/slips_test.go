package inventory

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/yamltest"
)

func sampleFile(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func readRange(text []byte) (any, error) { return Parse("testdata/range.yaml", text) }

func TestSlipsInARangeFile(t *testing.T) {
	sample := sampleFile(t, "testdata/range-v1.yaml")
	yamltest.CheckBlanks(t, sample, readRange, yamltest.Blanks{
		Refused: []string{".ports", ".shares.groups", ".rules", ".nodes", ".vmids", ".management.vlan", ".uplink.vlan", ".fingerprint", ".agent"},
		Empty:   []string{".vars.zone", ".packer_vars.disk_size"},
	})
	yamltest.CheckRunTogether(t, sample, readRange)
}

func TestPortsMeanWhatTheySay(t *testing.T) {
	read := func(ports string) (*Range, error) {
		return editedRange(t, "demo", "{from: office, to: servers}", "{from: office, to: servers, ports: "+ports+"}")
	}
	for _, ports := range []string{"", "~", `""`, "[]", `[""]`, "[22 80]", "[tcp/22 80]", "[1 000-2 000]", `"22, 80"`} {
		if _, err := read(ports); err == nil || !strings.Contains(err.Error(), ":16: flows[0].ports") {
			t.Errorf("%s: got %v", ports, err)
		}
	}
	if r, err := read("[tcp/ 22, 1000 - 2000]"); err != nil || fmt.Sprint(r.Flows[0].Ports) != "[tcp/22 tcp/1000-2000]" {
		t.Errorf("got %v, %v", r, err)
	}
}

// readScenario returns a reader of scenarios for the demo range.
func readScenario(t *testing.T) yamltest.Reader {
	demo := rangeForScenarios(t, "demo")
	return func(text []byte) (any, error) {
		s, err := ParseScenario("s.yaml", text)
		if err == nil {
			s, err = s.Bind(demo, 0)
		}
		if err != nil {
			return nil, err
		}
		file, err := s.YAML()
		return string(file), err
	}
}

func TestSlipsInAScenarioFile(t *testing.T) {
	sample := sampleFile(t, "testdata/scenario-v1.yaml")
	yamltest.CheckBlanks(t, sample, readScenario(t), yamltest.Blanks{
		Refused: []string{".split", ".pace", ".objective", ".from", ".may_fail", ".fallback", ".after", ".trust", ".injections.target"},
	})
	yamltest.CheckRunTogether(t, sample, readScenario(t))
}

func TestAScenariosNamesAreResolvedOrRefused(t *testing.T) {
	sample, read := string(sampleFile(t, "testdata/scenario-v1.yaml")), readScenario(t)
	const injection = "tool: reset_user, target: operator1"
	for _, c := range [][3]string{
		{injection, "tool: isolate_host, target: WS01", "target: ws01\n"},
		{injection, "tool: isolate_host, target: 10.10.20.11", "target: ws01\n"},
		{injection, "tool: isolate_host, target: ws01.corp.range.test.", "target: ws01\n"},
		{injection, `tool: reset_user, target: CORP\Clerk2`, "target: clerk2\n"},
		{injection, "tool: block_domain, target: Z.Example.", "target: z.example\n"},
		{injection, "tool: isolate_host, target: nowhere", `s.yaml:23: injections[0].target: the range has no host "nowhere"`},
		{injection, "tool: reset_user, target: $clerk", "s.yaml:23: injections[0].target: $clerk is not in the cast"},
		{injection, "tool: block_domain, target: a.test b.test", "s.yaml:23: injections[0].target: got"},
		{injection, "tool: fetch_email, target: male", `s.yaml:23: injections[0].target: no email has the id "male"`},
		{"evidence: [note]", "evidence: []", "s.yaml:23: injections[0].evidence: the list is empty"},
		{"patient_zero: $desk", "patient_zero: 10.10.30.11", "patient_zero: eng01\n"},
		{"patient_zero: $desk", "patient_zero: ws1", `s.yaml:25: truth.patient_zero: the range has no host "ws1"`},
		{"low, host: eng01", "low, host: eng1", `s.yaml:21: evidence[1].host: the range has no host "eng1"`},
		{"low, host: eng01", "low, host: mail-relay", "host: mail-relay\n"},
		{"pause: 5s", "pause: 1 30s", "s.yaml:9: pause: got"},
	} {
		got, err := read([]byte(strings.Replace(sample, c[0], c[1], 1)))
		if !strings.Contains(fmt.Sprint(got, err), c[2]) {
			t.Errorf("%s: got %v, %v; want %s", c[1], got, err, c[2])
		}
	}
}
