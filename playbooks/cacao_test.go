package playbooks

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// eachExport calls check with the shipped playbooks and the sample, and their exports.
func eachExport(t *testing.T, check func(p *Playbook, exported []byte)) {
	for _, name := range append(Shipped(), "testdata/v1.yaml") {
		p, err := Load(name)
		if err != nil {
			t.Fatal(err)
		}
		exported, err := p.CACAO(time.Unix(0, 0))
		if err != nil {
			t.Fatal(err)
		}
		check(p, exported)
	}
}

func TestCACAORoundTrip(t *testing.T) {
	eachExport(t, func(p *Playbook, exported []byte) {
		again, err := ParseCACAO("exported.json", exported)
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(again.file, p.file) {
			t.Errorf("%s came back as\n%s", p.Name(), again.YAML())
		}
	})
}

func TestStoredCACAOSampleStillImports(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.cacao.json")
	if err != nil {
		t.Fatal(err)
	}
	got, err := ParseCACAO("v1.cacao.json", data)
	if err != nil {
		t.Fatal(err)
	}
	if want, err := Load("testdata/v1.yaml"); err != nil || !reflect.DeepEqual(got.file, want.file) {
		t.Errorf("got %v and\n%s", err, got.YAML())
	}
}

// schemaFolder loads the OASIS schemas from disk, whatever address they go by.
type schemaFolder string

func (dir schemaFolder) Load(url string) (any, error) {
	_, name, _ := strings.Cut(url, "/schemas/")
	data, err := os.ReadFile(filepath.Join(string(dir), name))
	if err != nil {
		return nil, err
	}
	return jsonschema.UnmarshalJSON(bytes.NewReader(data))
}

func TestExportFitsTheOASISSchemas(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(schemaFolder(testenv.Shared(t, "cacao", "schemas")))
	schema, err := compiler.Compile("file:///schemas/playbook.json")
	if err != nil {
		t.Fatal(err)
	}
	eachExport(t, func(p *Playbook, exported []byte) {
		var document map[string]any
		if err := json.Unmarshal(exported, &document); err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(document); err != nil {
			t.Errorf("%s: %v", p.Name(), err)
		}
		if document["workflow_start"] = "start"; schema.Validate(document) == nil {
			t.Error("the schema accepts a broken identifier")
		}
	})
}

// foreign returns a CACAO playbook that fetches events, goes on to the step "next", and has the further steps given.
func foreign(steps string) []byte {
	return fmt.Appendf(nil, `{"type": "playbook", "spec_version": "cacao-2.0", "name": "Contain a Host!", "workflow_start": "start", "workflow": {
		"start": {"type": "start", "on_completion": "query"}, "end": {"type": "end"},
		"query": {"type": "action", "out_args": ["__rows_e__"], "on_completion": "next",
			"commands": [{"type": "http-api", "command": "POST /v1/tools/query_logs", "content": "{\"sql\": \"SELECT * FROM events\"}"}]}, %s}}`, steps)
}

const isolateStep = `"type": "action", "commands": [{"type": "http-api", "command": "POST /v1/tools/isolate_host", "content": "{\"host_id\": \"__rows_e__:host_id\"}"}]`

func TestImportWithoutATriggerAnswersEveryAlert(t *testing.T) {
	p, err := ParseCACAO("in.json", foreign(`"next": {`+isolateStep+`, "on_completion": "end"}`))
	if err != nil {
		t.Fatal(err)
	}
	if r := p.file.Responses; p.Name() != "contain-a-host" || len(r) != 1 || r[0].Trigger.MinLevel != "" || r[0].Steps[1].Task.Target != "e.host_id" {
		t.Errorf("got\n%s", p.YAML())
	}
}

func TestImportTakesWhatOtherToolsWrite(t *testing.T) {
	const test, isolate = `"next": {"type": "if-condition", "on_true": "a", "condition": `, `, "a": {` + isolateStep
	plain := string(foreign(test + `"__rows_e__:count >= 1"}` + isolate + `}`))
	content := base64.StdEncoding.EncodeToString([]byte(`{"sql": "SELECT * FROM events"}`))
	want, err := ParseCACAO("plain.json", []byte(plain))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"a diagram":       strings.ReplaceAll(plain, `"type": "action"`, `"type": "action", "step_extensions": {"`+layoutID+`": {"x": 5}}`),
		"an idle branch":  strings.Replace(plain, `"on_true"`, `"on_false": "end", "on_success": "end", "on_failure": "end", "on_true"`, 1),
		"an exception":    strings.Replace(plain, `"workflow":`, `"workflow_exception": "end", "workflow":`, 1),
		"a target":        strings.NewReplacer(`"workflow":`, `"target_definitions": {"t": {"type": "http-api"}}, "workflow":`, `"commands"`, `"targets": ["t"], "commands"`).Replace(plain),
		"encoded content": strings.Replace(plain, `"content": "{\"sql\": \"SELECT * FROM events\"}"`, `"content_b64": "`+content+`"`, 1),
		"STIX's grammar":  strings.Replace(plain, "__rows_e__:count >= 1", "[ __rows_e__:count > 0 ]", 1),
		"a STIX object":   `{"type": "course-of-action", "extensions": {"` + stixPlaybookID + `": {"playbook_base64": "` + base64.StdEncoding.EncodeToString([]byte(plain)) + `"}}}`,
	} {
		if got, err := ParseCACAO("in.json", []byte(text)); text == plain || err != nil || !reflect.DeepEqual(got.file, want.file) {
			t.Errorf("%s: got %v", name, err)
		}
	}

	trigger := func(id, next string) string {
		return fmt.Sprintf(`"%s": {"type": "if-condition", "name": "If", "condition": "[__alert__:level = 'critical']", "on_true": "%[1]s-q", "on_success": "%s"},
			"%[1]s-q": {"type": "action", "out_args": ["__rows_e__"], "commands": [{"type": "http-api", "command": "POST /v1/tools/query_logs", "content_b64": "%[3]s"}]}`, id, next, content)
	}
	for steps, want := range map[string]string{
		test + `"__rows_e__:count = 2"}` + isolate + `}`:                      "at_least: 2 at_most: 2",
		test + `"__rows_e__:count < 2"}` + isolate + `}`:                      "at_most: 1",
		test + `"__rows_e__:count > 1"}` + isolate + `, "on_success": "end"}`: "at_least: 2 stop_on_failure: true",
		trigger("next", "again") + ", " + trigger("again", "end"):             "name: If-3 trigger: min_level: critical",
	} {
		got, err := ParseCACAO("in.json", foreign(steps))
		if err != nil {
			t.Errorf("%s: %v", steps, err)
		} else if !strings.Contains(strings.Join(strings.Fields(string(got.YAML())), " "), want) {
			t.Errorf("%s: want %s in\n%s", steps, want, got.YAML())
		}
	}
}

func TestImportRefusesStepsByName(t *testing.T) {
	for steps, want := range map[string]string{
		`"next": {"type": "parallel", "name": "Fan out"}`:                                             `step "Fan out" (next): the type "parallel" is not supported`,
		`"next": {"type": "end"}, "unreached": {"type": "while-condition"}`:                           `step unreached: the type "while-condition"`,
		`"next": {"type": "action", "name": "Wipe", "commands": [{"type": "bash", "command": "ls"}]}`: `step "Wipe" (next): the command type "bash"`,
		`"next": {` + strings.Replace(isolateStep, "__rows_e__:host_id", "ws01", 1) + `}`:             "targets come from evidence",
		`"next": {` + strings.Replace(isolateStep, "/v1/tools/isolate_host", "/other", 1) + `}`:       `"POST /other" is not supported`,
		`"next": {` + isolateStep + `, "delay": 5}`:                                                   "delay is not supported",
		`"next": {` + isolateStep + `, "step_extensions": {"other": {}}}`:                             "the extension other",
		`"next": {` + isolateStep + `, "on_completion": "query"}`:                                     "loops",
		`"next": {` + isolateStep + `, "on_completion": "gone"}`:                                      `leads to "gone"`,
		`"next": {` + isolateStep + `, "on_success": "query", "on_failure": "end"}`:                   "loops",
		`"next": {"type": "if-condition", "condition": "__x__:value != 1"}`:                           "cannot be read",
		`"next": {"type": "if-condition", "condition": "__alert__:level IN ('low')"}`:                 "all those above it",
		`"next": {"type": "if-condition", "condition": "__rows_e__:count >= 1", "on_true": "a"}, "a": {` + isolateStep + `, "on_success": "b", "on_failure": "end"}, "b": {` + isolateStep + `}`: "must lead back",
		`"next": {"type": "if-condition", "condition": "__rows_e__:count >= 1", "on_false": "query"}`:                                                                                            "on_false is supported only if",
		`"next": {` + isolateStep + `, "targets": ["a-linux-host"]}`:                                                                                                                             "one http-api target",
		`"next": null`: "step next is null",
		`"next": {`:    "line 4 is not JSON",
	} {
		if _, err := ParseCACAO("in.json", foreign(steps)); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "in.json") {
			t.Errorf("%s: got %v, want %s", steps, err, want)
		}
	}
}
