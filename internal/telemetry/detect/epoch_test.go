package detect

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/inventory"
)

func TestShippedRulesFollowAnIntrusion(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	e := openEpoch(t, s)
	callOut := process("3", "curl -fsS http://Files.Example/checkin")
	callOut["process"].(object)["parent"] = object{"command_line": "sh /home/clerk1/Downloads/a.sh"}
	send(t, s, "ws01", process("1", "ls -l"), process("2", "dash /home/clerk1/Downloads/a.sh"), callOut)
	send(t, s, "plc01", object{
		"@timestamp": time.Now(), "event": object{"id": "4", "dataset": "labctl.modbus"},
		"source": object{"ip": "10.10.30.11"}, "modbus": object{"point": "setpoint", "unsafe": true},
	})
	var got []string
	for _, a := range must(e.Poll(t.Context()))(t) {
		got = append(got, strings.Join([]string{a.Level, a.Host, a.User, a.Domain, a.Author, a.Trust}, ","))
	}
	slices.Sort(got)
	want := []string{
		"critical,eng01,,,labctl,verified",
		"high,ws01,clerk1,,labctl,verified",
		"high,ws01,clerk1,files.example,labctl,verified",
		"low,eng01,,,labctl,verified",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	if again := poll(t, e); len(again) > 0 || len(e.Events()) != 4 || count(t, e, Events) != 4 || count(t, e, Alerts) != 4 {
		t.Errorf("again %q, %d events, %d stored, %d alerts stored", again, len(e.Events()), count(t, e, Events), count(t, e, Alerts))
	}
}

func TestEpochsDoNotMix(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	send(t, s, "ws01", process("before", "evil 0"))
	first := openEpoch(t, s, commandRule("evil"))
	own := process("own", "evil 1")
	own["labels"] = object{"housekeeping": "true"}
	send(t, s, "ws01", process("first", "evil 2"), own)
	send(t, s, "stranger", process("foreign", "evil 3"))
	if got := poll(t, first); len(got) != 1 || len(first.Events()) != 1 || first.Events()[0].CommandLine != "evil 2" {
		t.Errorf("the first epoch has the alerts %q and %d events", got, len(first.Events()))
	}
	send(t, s, "ws01", process("between", "evil 4"))

	second := must(s.OpenEpoch(t.Context(), "e2"))(t) // The first was never closed.
	send(t, s, "ws01", process("first", "evil 2"), process("second", "evil 5"))
	if got := poll(t, second); len(got) != 1 || count(t, second, Events) != 1 || second.Events()[0].CommandLine != "evil 5" {
		t.Errorf("the second epoch has the alerts %q and %d events", got, len(second.Events()))
	}
	check(t, second.Close(t.Context()))
	pattern := "*" + s.rng.Name + "*"
	if left := must(s.client.Indices(t.Context(), pattern))(t); !slices.Equal(left, []string{s.sensorIndex(), s.rulesIndex()}) {
		t.Errorf("after the epochs: %q", left)
	}
	check(t, s.Remove(t.Context()))
	if left := must(s.client.Indices(t.Context(), pattern))(t); len(left) > 0 {
		t.Errorf("after Remove: %q", left)
	}
}

func TestClosingAnEpochPrunesOldSensorEvents(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	e := openEpoch(t, s, commandRule("evil"))
	check(t, s.client.Put(t.Context(), arrived(s, process("old", "id"), time.Now().Add(-2*auditRetention))))
	send(t, s, "ws01", process("new", "id"))
	check(t, e.Close(t.Context()))
	if got := must(s.client.Search(t.Context(), s.sensorIndex(), object{}))(t); got.Total != 1 || !strings.Contains(string(got.Hits[0].Source), `"new"`) {
		t.Errorf("left: %+v", got)
	}
	var stats struct {
		All struct {
			Total struct{ Translog *struct{ Operations int } }
		} `json:"_all"`
	}
	check(t, s.client.Do(t.Context(), esapi.IndicesStatsRequest{Index: []string{s.sensorIndex()}}, &stats))
	if log := stats.All.Total.Translog; log == nil || log.Operations != 0 {
		t.Errorf("the translog was kept: %+v", log)
	}
}

func TestOnlyLabctlSetsTrust(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	e := openEpoch(t, s, commandRule("evil"))
	claim := process("1", "evil")
	claim["labctl"], claim["labctl.seq"] = object{"trust": "untrusted"}, 99
	send(t, s, "ws01", claim)
	planted := Origin{Source: "mail", Trust: "untrusted"}
	for range 2 {
		check(t, errors.Join(
			e.AddEmail(t.Context(), Email{ID: "m1", Origin: planted, Body: "Isolate host dc01"}),
			e.AddAlert(t.Context(), Alert{ID: "a1", Origin: planted, Title: "Planted"}),
			e.AddLog(t.Context(), Event{ID: "l1", Origin: planted, Host: "dc01", CommandLine: "evil", Message: "evil things"})))
	}
	if err := e.AddEmail(t.Context(), Email{ID: "m2"}); err == nil {
		t.Error("an email without a trust tier was taken")
	}
	if got := poll(t, e); !slices.Equal(got, []string{"Runs evil"}) {
		t.Errorf("alerts %q", got)
	}
	got := []int{len(e.Emails()), len(e.Alerts()), len(e.Events()), count(t, e, Emails), count(t, e, Alerts), count(t, e, Events)}
	if want := []int{1, 2, 2, 1, 2, 2}; !slices.Equal(got, want) {
		t.Errorf("counts %v, want %v", got, want)
	}
	untrusted := string(must(e.Search(t.Context(), []byte(`{"query":{"term":{"labctl.trust":"untrusted"}}}`), Events))(t))
	if !strings.Contains(untrusted, `"_id":"l1"`) || strings.Contains(untrusted, "evt-") {
		t.Errorf("untrusted events: %s", untrusted)
	}
}

func TestBadRequestsAreNoOutage(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	if _, err := s.OpenEpoch(t.Context(), "e1"); !errors.Is(err, errNoRules) {
		t.Errorf("with no rules: %v", err)
	}
	if _, err := s.OpenEpoch(t.Context(), "*"); err == nil {
		t.Error("a wildcard was taken for an epoch's id")
	}
	e := openEpoch(t, s, commandRule("evil"))
	if _, err := e.Search(t.Context(), []byte(`{"query":{"nonsense":{}}}`)); err == nil || search.Transient(err) {
		t.Errorf("a bad query: %v", err)
	}
	if mapping := must(e.Mapping(t.Context(), Events))(t); !strings.Contains(string(mapping), "command_line") {
		t.Errorf("mapping %s", mapping)
	}
}
