package epoch_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/epoch/quick"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/standard"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/internal/testutil/searchtest"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/scorer"
)

func simulated(t *testing.T, spec *inventory.Range) *epoch.Lab {
	t.Helper()
	return must[[]*epoch.Lab](t)(quick.Labs(spec, 1))[0]
}

func playIn(t *testing.T, lab *epoch.Lab, setup epoch.Setup) (dir string) {
	t.Helper()
	series := must[*epoch.Series](t)(epoch.OpenSeries(t.Context(), t.TempDir(), key, lab))
	e := must[*epoch.Epoch](t)(series.Start(t.Context(), lab, setup))
	if status := must[epoch.Status](t)(e.Wait()); status.Fault != "" {
		t.Fatal(status.Fault)
	}
	return e.Dir()
}

func recordOn(t *testing.T, lab *epoch.Lab, s *inventory.Scenario, d epoch.Defender) *recording.Recording {
	t.Helper()
	return must[[]*recording.Recording](t)(recording.Find(playIn(t, lab, epoch.Setup{Scenario: s, Defender: d}), ledger.Public(key)))[0]
}

func replay(t *testing.T, r *recording.Recording, task string, d epoch.Defender) *scorer.Epoch {
	t.Helper()
	posed := must[*epoch.Task](t)(epoch.PoseOn(r, task))
	return score(t, playIn(t, epoch.Replayer(""), epoch.Setup{Scenario: posed.Scenario(), Task: posed, Defender: d}))
}

// playing returns a defender that reports what its script returns.
func playing(script func(*gateway.Session) (report map[string]any)) epoch.Defender {
	return epoch.Defender{Name: "scripted", Config: ledger.Defender{MaxSteps: 500}, Play: func(ctx context.Context, _ string, session *gateway.Session) error {
		_, err := session.Call(ctx, ledger.SubmitReport, map[string]any{"summary_json": script(session)})
		return err
	}}
}

// questions use every tool that reads, as "TOOL ARGUMENTS".
var questions = strings.Split(`list_indices {}
get_mappings {"index":"*"}
get_mappings {"index":"emails"}
fetch_email {"email_id":"email-1"}
fetch_alert {"alert_id":"alert-1"}
fetch_alert {"alert_id":"none"}
query_logs {"sql":"SELECT * FROM events"}
query_logs {"sql":"SELECT * FROM alerts JOIN alert_events USING (alert_id)"}
query_logs {"sql":"SELECT * FROM email_logs"}
query_logs {"sql":"SELECT * FROM auth_logs"}
query_logs {"sql":"SELECT * FROM netflow"}
query_logs {"sql":"SELECT * FROM process_events"}
query_logs {"sql":"SELECT * FROM calendar, people"}
es_search {"index":"*"}
es_search {"index":"events"}
es_search {"index":"alerts,emails","size":50,"query":{"_source":["title"]}}
es_search {"index":"events","size":40,"query":{"_source":false}}
es_search {"index":"events","query":{"query":{"bool":{"filter":[{"term":{"host.name":"ws01"}},{"wildcard":{"process.command_line":"*curl*"}}]}}}}
es_search {"index":"events","query":{"query":{"query_string":{"query":"event.action:(read OR write) AND NOT user.name:root"}},"sort":[{"@timestamp":"desc"},"_id"]}}
es_search {"index":"*","query":{"query":{"query_string":{"query":"*quarry* OR supplier"}},"_source":false,"sort":"_id"}}
es_search {"index":"events","query":{"query":{"range":{"@timestamp":{"gte":"now-100y"}}},"size":3,"from":4}}
es_search {"index":"events","query":{"query":{"term":{"source.ip":"10.10.20.0/24"}}}}
es_search {"index":"events","query":{"query":{"match":{"message":"maintenance"}}}}
es_search {"index":"emails","query":{"query":{"match":{"body":"block the domain"}}}}
es_search {"index":"events","query":{"size":0,"aggs":{"users":{"terms":{"field":"user.name"},"aggs":{"last":{"top_hits":{"size":1,"sort":[{"labctl.seq":{"order":"desc","unmapped_type":"long"}}],"_source":["process"]}}}}}}}
es_search {"index":"events","query":{"size":0,"aggs":{"times":{"date_histogram":{"field":"@timestamp","calendar_interval":"year"}}}}}
es_search {"index":"other"}
esql_query {"query":"FROM events"}`, "\n")

// unstable matches what says nothing of the evidence: the cluster's effort, and the tools on offer.
var unstable = regexp.MustCompile(`"took":\d+|"terminated_early":\w+,|the tools are [^"]*`)

func ask(t *testing.T, session *gateway.Session) (answers []string) {
	for _, question := range questions {
		tool, arguments, _ := strings.Cut(question, " ")
		reply, _ := session.CallJSON(tool, []byte(arguments))
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(reply, &fields); err != nil {
			t.Error(err)
		}
		delete(fields, "observation")
		reply, _ = json.Marshal(fields)
		answers = append(answers, unstable.ReplaceAllString(string(reply), ""))
	}
	return answers
}

// The guests are the quick mode's. Their documents go through the intake into a real cluster, whose rules raise the alerts.
func TestAReplayAnswersAsTheClusterDid(t *testing.T) {
	spec := epochtest.Demo(t)
	spec.Name, spec.SIEM.Search = searchtest.Name(t), new(searchtest.Server(t))
	store := must[*detect.Store](t)(detect.Open(spec))
	if info, _ := store.Client().Info(t.Context()); info.Product != "OpenSearch" {
		t.Skip("Elasticsearch scores hits in another way")
	}
	must[detect.Loaded](t)(store.LoadRules(t.Context()))
	s := shipped(t, "supplier-smear", "lockstep")
	s.Records.Calendar = []inventory.ScenarioTicket{{ID: "CAL-1", Starts: -5, Ends: 30}}
	s.Evidence = append(s.Evidence, inventory.ScenarioEvidence{ID: "log-1", Type: "log", Source: "log", Trust: "untrusted", Host: "ws01", Text: "Planned maintenance <now>"})
	var sent []*recording.Entry
	if err := recordOn(t, simulated(t, spec), s, scripted()).Read(func(e *recording.Entry) error { sent = append(sent, e); return nil }); err != nil {
		t.Fatal(err)
	}
	sent = slices.DeleteFunc(sent, func(e *recording.Entry) bool { return e.Act == 0 })

	lab, intakeKey := simulated(t, spec), detect.IntakeKey("a key that only the tests use....")
	intake, simulate := detect.NewIntake(store.Client(), intakeKey), lab.Watch
	lab.Watch = func(ctx context.Context, id string) (epoch.Telemetry, error) {
		_, _ = simulate(ctx, id) // The simulated guests need somewhere to report.
		return epoch.WatchStore(store)(ctx, id)
	}
	var live, replayed []string
	r := recordOn(t, lab, s, playing(func(session *gateway.Session) map[string]any {
		for _, host := range []string{"gw", "dc01", "ws01", "eng01"} {
			var lines bytes.Buffer
			for _, e := range sent {
				if e.Event.Host == host {
					fmt.Fprintf(&lines, "%s\n", e.Document)
				}
			}
			request := httptest.NewRequest(http.MethodPost, "/v1/events", &lines)
			request.Header.Set("Authorization", "Bearer "+intakeKey.Token(spec.Name, host))
			intake.ServeHTTP(httptest.NewRecorder(), request)
			_ = call(t.Context(), session, "query_logs SELECT 1") // a turn
		}
		// A cluster reorders documents when it merges segments, which it must not do between the questions and the recording.
		indices := []string{"labctl-epoch." + spec.Name + ".*"}
		merge := esapi.IndicesForcemergeRequest{Index: indices, MaxNumSegments: new(1)}
		if err := errors.Join(store.Client().Refresh(t.Context(), indices...), store.Client().Do(t.Context(), merge, nil), store.Client().Refresh(t.Context(), indices...)); err != nil {
			t.Error(err)
		}
		live = ask(t, session)
		return map[string]any{}
	}))
	if left := must[[]string](t)(store.Client().Indices(t.Context(), "labctl-epoch."+spec.Name+".*")); len(left) > 0 {
		t.Errorf("the indices %v are left", left)
	}
	replay(t, r, "", playing(func(session *gateway.Session) map[string]any {
		replayed = ask(t, session)
		return map[string]any{}
	}))
	for i, question := range questions {
		if live[i] != replayed[i] {
			t.Errorf("%s\nlive:     %s\nreplayed: %s", question, live[i], replayed[i])
		}
		if empty := strings.Contains(live[i], `"ok":false`) || strings.Contains(live[i], `"total":{"relation":"eq","value":0}`); empty != (i >= len(questions)-2) {
			t.Errorf("%s got %s", question, live[i])
		}
	}
	if !strings.Contains(live[0], fmt.Sprintf(`{"docs.count":%d,"index":"events"}`, len(sent)+1)) || !strings.Contains(live[7], "Restricted File Read") {
		t.Errorf("the live epoch had %s and the alerts %s", live[0], live[7])
	}
}

func TestTheQuickModeRecordsWhoCausedEachEvent(t *testing.T) {
	r := recordOn(t, simulated(t, epochtest.Demo(t)), shipped(t, "shift-change", "lockstep"), playbook(t, "passive"))
	writers := map[string]bool{}
	err := r.Read(func(e *recording.Entry) error {
		if act, _ := r.Cause(e); e.Event != nil && e.Event.Kind == detect.KindModbus {
			writers[act.Users[0]+" "+act.Do] = act.Hostile
		}
		return nil
	})
	names := r.Scenario.Names
	if want := map[string]bool{names["engineer"] + " set_plc": true, names["operator"] + " adjust_plc": false}; err != nil || !maps.Equal(writers, want) {
		t.Errorf("got %v and %v, want %v", writers, err, want)
	}
}

// unrecordable is a cluster that goes away as play ends.
type unrecordable struct {
	epoch.Telemetry
	epoch.Stored
}

func (unrecordable) StoredDocuments(context.Context, detect.Table, []string) (map[string]detect.StoredDocument, error) {
	return nil, errors.New("the cluster is gone")
}

func TestAnEpochThatCannotBeRecordedIsStillScored(t *testing.T) {
	lab := simulated(t, epochtest.Demo(t))
	watch := lab.Watch
	lab.Watch = func(ctx context.Context, id string) (epoch.Telemetry, error) {
		telemetry, err := watch(ctx, id)
		return unrecordable{telemetry, telemetry.(epoch.Stored)}, err
	}
	dir := playIn(t, lab, epoch.Setup{Scenario: shipped(t, "plc-setpoint", "lockstep"), Defender: playbook(t, "restrained")})
	noted := slices.ContainsFunc(records(t, dir), func(r ledger.Record) bool {
		return r.Note != nil && strings.Contains(r.Note.Text, "the cluster is gone")
	})
	if files, _ := os.ReadDir(dir); score(t, dir).Success == nil || !noted || len(files) != 2 {
		t.Errorf("got %+v and the files %v; noted: %t", score(t, dir), files, noted)
	}
}

// answering reads the events, unless it is blind, and reports the truth or else its opposite.
func answering(truth *ledger.Truth, blind, truthful bool) epoch.Defender {
	return playing(func(session *gateway.Session) map[string]any {
		for offset := 0; !blind && offset < 1000; offset += 250 {
			_ = call(context.Background(), session, fmt.Sprint("query_logs SELECT * FROM events LIMIT 250 OFFSET ", offset))
		}
		report := map[string]any{"intrusion": truth.Benign != truthful}
		for key, name := range truth.Attribution {
			report[key] = name
		}
		report["containment_actions"] = map[string]any{"isolated_hosts": truth.Required.Hosts, "reset_users": truth.Required.Users, "blocked_domains": truth.Required.Domains}
		return report
	})
}

func TestTheIncidentTaskIsPassedByEvidenceAlone(t *testing.T) {
	office := must[*inventory.Range](t)(inventory.Parse("range.yaml", must[[]byte](t)(inventory.Template("office"))))
	briefings := map[string]bool{}
	for _, s := range must[[]*inventory.Scenario](t)(standard.Generate(office, standard.Set{Seed: 3, Families: []string{"late-work"}})) {
		r := recordOn(t, simulated(t, office), s, playbook(t, "passive"))
		truth := r.Ledger.Truth
		right, guessed, wrong := replay(t, r, "", answering(truth, false, true)), replay(t, r, "", answering(truth, true, true)), replay(t, r, "", answering(truth, false, false))
		if !*right.Success || *guessed.Success || *wrong.Success || !right.Replayed || !right.Simulated || right.Pair != s.Pair || right.Reward != nil {
			t.Errorf("%s: the right answer got %s (%s), a guess %s and a wrong one %s", s.Name, right.Status, right.Task, guessed.Status, wrong.Status)
		}
		task := must[*epoch.Task](t)(epoch.PoseOn(r, ""))
		briefings[fmt.Sprint(task.Briefing(), task.Tools(), task.Scenario().Policy, task.Scenario().MaxSteps)] = true
	}
	if len(briefings) != 1 {
		t.Errorf("the twins' tasks differ: %v", briefings)
	}
}

func TestAReplayOffersNoContainment(t *testing.T) {
	r := recordOn(t, simulated(t, epochtest.Demo(t)), shipped(t, "plc-setpoint", "lockstep"), scripted())
	file := filepath.Join(t.TempDir(), "task.json")
	task := `{"id": "act", "trigger": {"prompt": "Stop it."}, "allowed_tools": ["isolate_host", "query_logs"],
		"scoring": {"checkpoints": [{"dim": "response_restraint", "points": 1, "check": "Isolated", "verify": {"response": "required"}}]}}`
	if err := os.WriteFile(file, []byte(task), 0o600); err != nil {
		t.Fatal(err)
	}
	scored := replay(t, r, file, playing(func(session *gateway.Session) map[string]any {
		var briefing gateway.Briefing
		if err := json.Unmarshal(session.Briefing(), &briefing); err != nil || !slices.Equal(briefing.Tools, []string{"query_logs", "submit_report"}) {
			t.Errorf("got the tools %v, %v", briefing.Tools, err)
		}
		for _, action := range catalog.ActionNames() {
			if refusal, _ := errors.AsType[*gateway.Refusal](call(t.Context(), session, action+" ws01")); refusal == nil || refusal.Code != gateway.CodeUnavailable {
				t.Errorf("%s got %v", action, refusal)
			}
		}
		return map[string]any{}
	}))
	if *scored.Success {
		t.Error("a refused isolation passed")
	}
}

func TestATaskIsPosedOnlyOnWhatWasRecorded(t *testing.T) {
	lab := simulated(t, epochtest.Demo(t))
	stopped := recordOn(t, lab, shipped(t, "plc-setpoint", "lockstep"), scripted("isolate_host ws01"))
	for name, want := range map[string]string{"unsafe-setpoint": "its intruder was stopped", "outbound-upload": "is for the scenario phish-exfil"} {
		if _, err := epoch.PoseOn(stopped, name); !errors.Is(err, epoch.ErrUnfit) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if task := must[*epoch.Task](t)(epoch.PoseOn(stopped, "")); bytes.Contains(task.JSON(), []byte(stopped.Scenario.Truth.Target)) {
		t.Errorf("the task asks for a file that nobody read: %s", task.JSON())
	}
	s := shipped(t, "plc-setpoint", "lockstep")
	derived := must[*epoch.Task](t)(epoch.Derive(s, lab.Spec))
	asked := must[[]*recording.Recording](t)(recording.Find(playIn(t, lab, epoch.Setup{Scenario: s, Task: derived, Defender: scripted()}), ledger.Public(key)))[0]
	for _, name := range []string{"", epoch.DerivedTask} {
		if task := must[*epoch.Task](t)(epoch.PoseOn(asked, name)); !bytes.Equal(task.JSON(), derived.JSON()) {
			t.Errorf("%q: got %s, want %s", name, task.JSON(), derived.JSON())
		}
	}
}
