package detect

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http/httptest"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/guest/plantfile"
	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/internal/guestd/plant"
	"labctl.invalid/labctl.git/internal/guestd/sensor"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/testutil/searchtest"
	"labctl.invalid/labctl.git/inventory"
)

// plantStore is the OT template under an agent. ws01 runs Windows, and ws02 and eng01 Linux.
func plantStore(t *testing.T, agent inventory.Agent) *Store {
	t.Helper()
	r := must(inventory.Parse("range.yaml", must(inventory.Template("ot-wazuh"))(t)))(t)
	r.Name, r.SIEM.Agent, r.SIEM.Search = searchtest.Name(t), agent, new(searchtest.Server(t))
	return must(Open(r))(t)
}

// alertsOf polls once, and returns each alert's host, user and title in sorted order.
func alertsOf(t *testing.T, e *Epoch) (alerts []string) {
	t.Helper()
	for _, a := range must(e.Poll(t.Context()))(t) {
		alerts = append(alerts, fmt.Sprintf("%s %s: %s", a.Host, a.User, a.Title))
	}
	if warnings := e.Warnings(); len(warnings) > 0 {
		t.Errorf("warnings: %q", warnings)
	}
	slices.Sort(alerts)
	return alerts
}

func wantAlerts(t *testing.T, e *Epoch, want ...string) {
	t.Helper()
	if got := alertsOf(t, e); !slices.Equal(got, want) {
		t.Errorf("got the alerts %q\nwant %q", got, want)
	}
}

// put stores documents with dotted fields as a vendor agent would now.
func put(t *testing.T, s *Store, index string, docs ...object) {
	t.Helper()
	for _, fields := range docs {
		now := time.Now().UTC()
		doc := object{"@timestamp": now, "event": object{"ingested": now}, "timestamp": now.Format("2006-01-02T15:04:05.000-0700")}
		check(t, s.client.Put(t.Context(), search.Doc{Index: index, Source: with(doc, fields)}))
	}
}

func merged(base, more object) object {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

// writeSetpoint runs the guests' own PLC and shipper, writes over Modbus, and
// returns once the intake has stored the PLC's report.
func writeSetpoint(t *testing.T, s *Store, value uint16) {
	t.Helper()
	intake := httptest.NewServer(NewIntake(s.client, testKey))
	defer intake.Close()
	free := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	check(t, free.Close())
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	shipper := sensor.NewShipper(intake.Listener.Addr().String(), testKey.Token(s.rng.Name, "plc01"), nil)
	go shipper.Run(ctx)
	tank := must(plantfile.Load("tank"))(t)
	go func() { _ = plant.NewPLC(tank, shipper.Report).Run(ctx, free.Addr().String()) }() // If it fails, so does Dial.
	client, err := plant.Dial(free.Addr().String())
	for ; err != nil; client, err = plant.Dial(free.Addr().String()) {
		check(t, wait.For(ctx, 10*time.Millisecond))
	}
	defer client.Close()
	check(t, client.WriteRegister(0, value))
	for must(s.client.Search(ctx, s.sensorIndex(), object{}))(t).Total == 0 {
		check(t, wait.For(ctx, 10*time.Millisecond))
	}
}

func TestAPLCWriteAlertsBesideAVendorsDocuments(t *testing.T) {
	for _, vendor := range Vendors {
		t.Run(vendor.Name, func(t *testing.T) {
			s := plantStore(t, vendor.Agent)
			index, e := vendor.Install(t, s), openEpoch(t, s)
			vendor.Ship(t, s, index, DownloadedScript(1, "WS01", "clerk1"))
			writeSetpoint(t, s, 95)
			wantAlerts(t, e, "plc01 : PLC Setpoint Changed", "plc01 : Setpoint Written Outside the Safe Band", "ws01 clerk1: Script Run From a Download Folder on Windows")
			for kind, field := range map[Kind]string{KindModbus: "modbus", KindProcess: "labctl"} {
				answer := must(e.Search(t.Context(), fmt.Appendf(nil, `{"query":{"term":{"labctl.kind":%q}}}`, kind), Events))(t)
				if !strings.Contains(string(answer), `"`+field+`":{`) || !slices.ContainsFunc(e.Events(), func(e *Event) bool { return e.Kind == kind }) {
					t.Errorf("defenders find no %s event: %.300s", kind, answer)
				}
			}
		})
	}
}

const threeScripts = `title: Script
name: script
logsource: {product: windows, category: process_creation}
detection: {s: {CommandLine|contains: .ps1}, condition: s}
---
title: Three scripts
correlation: {type: event_count, rules: [script], group-by: [Computer], timespan: 1m, condition: {gte: 3}, generate: true}
`

func TestAStartThatDefendAndSysmonReportAlertsOnce(t *testing.T) {
	s := plantStore(t, inventory.AgentDefend)
	defend, sysmon := Vendors[0], Vendors[1]
	ofDefend, ofSysmon, e := defend.Install(t, s), sysmon.Install(t, s), openEpoch(t, s, threeScripts)
	const script = "ws01 clerk1: Script"
	both := func(record int) (Launch, Launch) {
		return DownloadedScript(record, "ws01", "clerk1"), DownloadedScript(record, "WS01.plant.range.test", "clerk1")
	}
	for record := range 2 {
		first, second := both(record)
		defend.Ship(t, s, ofDefend, first)
		sysmon.Ship(t, s, ofSysmon, second)
	}
	wantAlerts(t, e, script, script)
	first, second := both(2)
	defend.Ship(t, s, ofDefend, first)
	wantAlerts(t, e, script, "ws01 clerk1: Three scripts")
	_, alone := both(3)
	sysmon.Ship(t, s, ofSysmon, second, alone)
	wantAlerts(t, e, script)
	if got := count(t, e, Events); got != 7 {
		t.Errorf("defenders find %d of the 7 reports", got)
	}
}

func TestWhatAHostAndTheRouterReportAlertsOnce(t *testing.T) {
	s := plantStore(t, inventory.AgentDefend)
	mappings, _ := vendorMappings(t, "elastic-defend-network")
	index := dataStream(t, s, "endpoint.events.network", mappings)
	const connections = "title: Modbus\nlogsource: {product: linux, category: network_connection}\ndetection: {s: {DestinationPort: 502}, condition: s}"
	must(s.LoadRules(t.Context(), inventory.Shipped, ruleFile(t, connections)))(t)
	e := must(s.OpenEpoch(t.Context(), "e1"))(t)
	router := func(id string, fields object) object {
		return with(object{"@timestamp": time.Now().UTC()}, merged(fields, object{"event.id": id}))
	}

	flow := object{"source.ip": "10.30.30.11", "destination.ip": "10.30.40.10", "destination.port": 502, "event.category": "network"}
	linux := merged(flow, object{"host.os.type": "linux", "process.pid": 7})
	put(t, s, index, merged(linux, object{"host.name": "eng01", "event.action": "connection_attempted"}), merged(linux, object{"host.name": "plc01", "event.action": "connection_accepted"}))
	allowed := merged(flow, object{"event.dataset": "labctl.network", "event.action": "flow_allowed", "source.domain": "eng01"})
	send(t, s, "gw", router("1", allowed))
	wantAlerts(t, e, "eng01 : Modbus")
	send(t, s, "gw", router("2", allowed))
	wantAlerts(t, e, "eng01 : Modbus")

	name := object{"dns.question.name": strings.Repeat("ab", 16) + ".drop.example.test"}
	windows := merged(name, object{"host.name": "ws01", "host.os.type": "windows", "process.pid": 8})
	put(t, s, index, merged(windows, object{"event.action": "lookup_requested"}), merged(windows, object{"event.action": "lookup_result"}))
	asked := merged(name, object{"event.dataset": "labctl.dns"})
	send(t, s, "gw", router("3", merged(asked, object{"source.ip": "10.30.20.11", "source.domain": "ws01"})),
		router("4", merged(asked, object{"source.ip": "10.30.20.12", "source.domain": "ws02"})))
	if got := alertsOf(t, e); len(got) != 2 || !strings.HasPrefix(got[0], "ws01") || !strings.HasPrefix(got[1], "ws02") {
		t.Errorf("one lookup from each of two hosts raised %q", got)
	}
}

func TestACorrelationJoinsTwoSources(t *testing.T) {
	wazuh := Vendors[2]
	s := plantStore(t, wazuh.Agent)
	index, e := wazuh.Install(t, s), openEpoch(t, s, `title: Script
name: script
logsource: {product: windows, category: process_creation}
detection: {s: {CommandLine|contains: .ps1}, condition: s}
`, `title: Write
name: write
logsource: {product: labctl, service: modbus}
detection: {s: {modbus.unsafe: true}, condition: s}
`, "title: Script, then a write\ncorrelation: {type: temporal_ordered, rules: [script, write], timespan: 5m}")
	wazuh.Ship(t, s, index, DownloadedScript(1, "ws01", "clerk1"))
	wantAlerts(t, e)
	writeSetpoint(t, s, 95)
	wantAlerts(t, e, "plc01 : Script, then a write")
}

func TestAMoveOverSSHAlertsUnderBothAgents(t *testing.T) {
	const line = `Accepted password for %s from %s port 50000 ssh2`
	moves := [][2]string{{`PLANT\clerk1`, "10.30.20.12"}, {`PLANT\clerk2`, "127.0.0.1"}, {"labctl", "10.254.0.1"}}
	want := []string{"eng01 engineer1: SSH Logon From Another Host", "ws01 clerk1: SSH Logon to Windows From Another Host"}

	t.Run("defend", func(t *testing.T) {
		s := plantStore(t, inventory.AgentDefend)
		windows, linux := dataStream(t, s, "winlog.winlog", ecsMappings()), dataStream(t, s, "system.auth", ecsMappings())
		e := openEpoch(t, s)
		for _, move := range moves {
			put(t, s, windows, object{
				"host.name": "WS01", "winlog.channel": "OpenSSH/Operational", "event.code": "4",
				"winlog.event_data.payload": fmt.Sprintf(line, move[0], move[1]),
			})
		}
		for _, sample := range samples(t, "elastic-linux-auth")[1:] {
			put(t, s, linux, object{"host.name": "eng01", "user.name": "engineer1", "source": sample["source"], "system": sample["system"],
				"event.action": sample.Get("event.action"), "event.outcome": sample.Get("event.outcome"), "event.category": sample.Get("event.category")})
		}
		wantAlerts(t, e, want...)
		if !slices.ContainsFunc(e.Events(), func(e *Event) bool { return e.Kind == KindAuth && e.Host == "ws01" && e.SourceHost == "ws02" }) {
			t.Error("no event says where the logon came from")
		}
	})
	t.Run("wazuh", func(t *testing.T) {
		s := plantStore(t, inventory.AgentWazuh)
		index, e := installWazuh(t, s), openEpoch(t, s)
		for _, move := range moves {
			put(t, s, index, object{
				"agent.name": "ws01", "data.win.system.channel": "OpenSSH/Operational", "data.win.system.eventID": "4",
				"data.win.eventdata.payload": strings.ReplaceAll(fmt.Sprintf(line, move[0], move[1]), `\`, `\\`),
			})
		}
		put(t, s, index, object{
			"agent.name": "eng01", "location": "journald", "decoder.name": "sshd", "rule.groups": []string{"syslog", "sshd", "authentication_success"},
			"data.srcip": "10.30.20.12", "data.dstuser": "engineer1", "full_log": "sshd[7]: " + fmt.Sprintf(line, "engineer1", "10.30.20.12"),
		})
		wantAlerts(t, e, want...)
	})
}

func TestAdministratorIsHiddenOnlyWhereLabctlWorksAsIt(t *testing.T) {
	for _, vendor := range Vendors {
		t.Run(vendor.Name, func(t *testing.T) {
			s := plantStore(t, vendor.Agent)
			index := vendor.Install(t, s)
			probed := func(record int, host, user string) Launch {
				return Launch{Record: record, Time: time.Now(), Arrived: time.Now().Add(time.Duration(record-9) * time.Minute), Host: host, User: user, Command: "cmd /c rem " + probe.New()}
			}
			vendor.Ship(t, s, index, probed(1, "dc01", "Administrator"), probed(2, "ws01", "labctl"), probed(3, "ws01", "labctl"))
			e := openEpoch(t, s)
			posing := probed(9, "ws01", "Administrator")
			vendor.Ship(t, s, index, posing, DownloadedScript(10, "dc01", "Administrator"), DownloadedScript(11, "ws01", "Administrator"), DownloadedScript(12, "ws01", "labctl"))
			wantAlerts(t, e, "ws01 administrator: Script Run From a Download Folder on Windows")
		})
	}
}

func TestALargeEpochRestoresTheGCPercentage(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetGCPercent(debug.SetGCPercent(123))
	e := openEpoch(t, newStore(t, inventory.AgentSensor), commandRule("a"))
	for i := range manyEvents {
		e.collector.admit(record{event: &Event{ID: fmt.Sprint(i)}, doc: object{}})
	}
	during := debug.SetGCPercent(40)
	check(t, e.Close(t.Context()))
	if after := debug.SetGCPercent(123); during != 40 || after != 123 {
		t.Errorf("the percentage is %d in the epoch and %d after it", during, after)
	}
}
