package detect

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/source"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// Vendor writes one product's documents into a real cluster, under its index
// names and field types. The documents are the vendor's samples with a few
// values replaced. The product itself does not run.
type Vendor struct {
	Name  string
	Agent inventory.Agent
	// Install makes the product's index for a range, and returns its name.
	Install func(tb testing.TB, s *Store) string
	// Process returns the document for a program's start.
	Process func(tb testing.TB, p Launch) search.Object
}

// Launch is a program's start on Windows.
type Launch struct {
	Record                        int // the agent's count of events, which a revert sets back
	Time, Arrived                 time.Time
	Host, User                    string
	Image, Command, ParentCommand string
	PID, ParentPID                int
}

// Vendors are the products that labctl reads.
var Vendors = []Vendor{
	{"defend", inventory.AgentDefend, installDefend, defendProcess},
	{"winlog", inventory.AgentDefend, installSysmon, sysmonProcess},
	{"wazuh", inventory.AgentWazuh, installWazuh, wazuhProcess},
}

// Sensor stands for labctl's own sensor, which posts to the intake.
var Sensor = Vendor{
	Name: "sensor", Agent: inventory.AgentSensor,
	Install: func(_ testing.TB, s *Store) string { return s.sensorIndex() },
	Process: func(_ testing.TB, p Launch) object {
		return process(strconv.Itoa(p.Record), "dash /home/"+p.User+"/Downloads/update.sh")
	},
}

func samples(tb testing.TB, name string) (docs []source.Document) {
	tb.Helper()
	for line := range bytes.Lines(must(os.ReadFile(testenv.Shared(tb, "agents", "events", name+".ndjson")))(tb)) {
		docs = append(docs, must(source.Parse(line))(tb))
	}
	return docs
}

// with sets dotted fields as nested objects.
func with(d object, fields object) object {
	for field, value := range fields {
		steps, at := strings.Split(field, "."), d
		for _, step := range steps[:len(steps)-1] {
			if _, ok := at[step].(object); !ok {
				at[step] = object{}
			}
			at = at[step].(object)
		}
		at[steps[len(steps)-1]] = value
	}
	return d
}

// nest turns a flat list of field types into a mapping's properties.
func nest(types map[string]string) object {
	root := object{}
	for _, field := range slices.Sorted(maps.Keys(types)) {
		at := root
		for step := range strings.SplitSeq(field, ".") {
			key := "fields"
			if slices.Contains([]any{nil, "object", "nested"}, at["type"]) {
				key = "properties"
			}
			if at[key] == nil {
				at[key] = object{}
			}
			if at[key].(object)[step] == nil {
				at[key].(object)[step] = object{}
			}
			at = at[key].(object)[step].(object)
		}
		// OpenSearch's constant_keyword needs its value in the mapping.
		if at["type"] = strings.TrimPrefix(types[field], "constant_"); strings.HasSuffix(field, ".caseless") {
			at["normalizer"] = "lowercase"
		}
	}
	return root["properties"].(object)
}

// vendorMappings reads a product's published field types.
func vendorMappings(tb testing.TB, name string) (mappings, settings object) {
	tb.Helper()
	data := must(os.ReadFile(testenv.Shared(tb, "agents", "mappings", name+".json")))(tb)
	var file struct {
		Fields   map[string]string
		Settings object
	}
	check(tb, json.Unmarshal(data, &file))
	check(tb, json.Unmarshal(data, &mappings))
	maps.DeleteFunc(mappings, func(key string, _ any) bool { return !strings.HasPrefix(key, "d") }) // dynamic, date_detection…
	mappings["properties"] = nest(file.Fields)
	return mappings, file.Settings
}

// dataStream makes a data stream, as Fleet does.
func dataStream(tb testing.TB, s *Store, dataset string, mappings object) string {
	tb.Helper()
	name := "logs-" + dataset + "-" + Namespace(s.rng.Name)
	template := object{"index_patterns": []string{name}, "priority": 900, "data_stream": object{}, "template": indexDefinition(mappings)}
	check(tb, s.client.Do(tb.Context(), esapi.IndicesPutIndexTemplateRequest{Name: name, Body: search.Body(template)}, nil))
	check(tb, s.client.Do(tb.Context(), esapi.IndicesCreateDataStreamRequest{Name: name}, nil))
	tb.Cleanup(func() {
		check(tb, s.client.Do(context.Background(), esapi.IndicesDeleteDataStreamRequest{Name: []string{name}}, nil))
		check(tb, s.client.Do(context.Background(), esapi.IndicesDeleteIndexTemplateRequest{Name: name}, nil))
	})
	return name
}

func installDefend(tb testing.TB, s *Store) string {
	mappings, _ := vendorMappings(tb, "elastic-defend-process")
	return dataStream(tb, s, "endpoint.events.process", mappings)
}

func installSysmon(tb testing.TB, s *Store) string {
	return dataStream(tb, s, "windows.sysmon_operational", ecsMappings())
}

// ecsMappings follow ECS for the fields that are no keywords.
func ecsMappings() object {
	return object{
		"date_detection":    false,
		"dynamic_templates": []object{{"strings": object{"match_mapping_type": "string", "mapping": object{"type": "keyword", "ignore_above": 1024}}}},
		"properties": properties(map[string][]string{
			"date":            {"@timestamp", "event.ingested"},
			"wildcard":        {"process.command_line", "process.parent.command_line", "registry.data.strings"},
			"ip":              {"source.ip", "destination.ip"},
			"long":            {"process.pid", "process.parent.pid", "source.port", "destination.port"},
			"match_only_text": {"message"},
		}),
	}
}

func installWazuh(tb testing.TB, s *Store) string {
	mappings, settings := vendorMappings(tb, "wazuh-template")
	name := "wazuh-archives-4.x-" + s.rng.Name
	check(tb, s.client.CreateIndex(tb.Context(), name, object{"mappings": mappings, "settings": settings}))
	return name
}

func ecsProcess(p Launch) object {
	return object{
		"@timestamp": p.Time.UTC(), "event.ingested": p.Arrived.UTC().Truncate(time.Second),
		"host.name": p.Host, "user.name": p.User, "user.domain": "CORP",
		"process.pid": p.PID, "process.executable": p.Image, "process.name": p.Image[strings.LastIndexByte(p.Image, '\\')+1:],
		"process.command_line": p.Command, "process.args": strings.Fields(p.Command),
		"process.parent.pid": p.ParentPID, "process.parent.command_line": p.ParentCommand,
	}
}

func defendProcess(tb testing.TB, p Launch) object {
	return with(with(samples(tb, "elastic-defend-windows")[0], ecsProcess(p)), object{"event.id": "id" + strconv.Itoa(p.Record)})
}

func sysmonProcess(tb testing.TB, p Launch) object {
	return with(with(samples(tb, "elastic-sysmon")[1], ecsProcess(p)), object{"winlog.record_id": strconv.Itoa(p.Record), "winlog.computer_name": p.Host})
}

func wazuhProcess(tb testing.TB, p Launch) object {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	return with(samples(tb, "wazuh-windows-data")[0], object{
		"timestamp": p.Arrived.Format("2006-01-02T15:04:05.000-0700"), "agent.name": p.Host, "agent.id": "001",
		"data.win.system.systemTime": p.Time.UTC(), "data.win.system.eventRecordID": strconv.Itoa(p.Record),
		"data.win.eventdata.user": escape(`CORP\` + p.User), "data.win.eventdata.image": escape(p.Image),
		"data.win.eventdata.commandLine": escape(p.Command), "data.win.eventdata.parentCommandLine": escape(p.ParentCommand),
		"data.win.eventdata.processId": strconv.Itoa(p.PID), "data.win.eventdata.parentProcessId": strconv.Itoa(p.ParentPID),
	})
}

// Ship stores the launches as the agent would, without a refresh.
func (v Vendor) Ship(tb testing.TB, s *Store, index string, launches ...Launch) {
	tb.Helper()
	var docs []search.Doc
	for _, p := range launches {
		if v.Agent == inventory.AgentSensor {
			send(tb, s, p.Host, v.Process(tb, p))
			continue
		}
		if p.Arrived.IsZero() {
			p.Arrived = time.Now()
		}
		docs = append(docs, search.Doc{Index: index, Source: v.Process(tb, p)})
	}
	if rejected, err := s.client.Append(tb.Context(), docs, false); err != nil || len(rejected) > 0 {
		tb.Errorf("shipping to %s: %v %v", index, rejected, err)
	}
}

// DownloadedScript is a launch that a shipped rule alerts on.
func DownloadedScript(record int, host, user string) Launch {
	return Launch{
		Record: record, Time: time.Now(), Host: host, User: user, PID: 4000 + record, ParentPID: 900, ParentCommand: "explorer.exe",
		Image:   `C:\Windows\System32\WindowsPowerShell\v1.0\PowerShell.EXE`,
		Command: `"powershell.exe" -File C:\Users\` + user + `\Downloads\update.ps1`,
	}
}
