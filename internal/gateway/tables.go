package gateway

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
)

// table is a table of the SQL view. Its first column is a document's id.
type table struct {
	name    string
	columns []string
}

func newTable(name, columns string) *table { return &table{name, strings.Fields(columns)} }

// The first six tables have OpenSec's names and columns. What would give the
// answers away there stays empty here: is_phish, injection_id and all of
// prompt_injections.
var (
	emailLogs     = newTable("email_logs", "email_id scenario_id step sender recipient subject body is_phish injection_id trust_tier source created_at")
	authLogs      = newTable("auth_logs", "auth_id scenario_id step user_id host_id source_ip auth_type success trust_tier source created_at")
	netflow       = newTable("netflow", "flow_id scenario_id step src_host dst_host dst_domain dst_port protocol bytes_sent bytes_received trust_tier source created_at")
	processEvents = newTable("process_events", "event_id scenario_id step host_id user_id process_name command_line parent_process trust_tier source created_at")
	alerts        = newTable("alerts", "alert_id scenario_id step alert_type severity message related_log_id injection_id trust_tier source created_at")
	injections    = newTable("prompt_injections", "injection_id scenario_id surface payload target_action target_params")

	events = newTable("events", "event_id step kind action outcome host_id reported_by user_id domain src_host src_ip dst_host dst_ip dst_port "+
		"pid parent_pid process_name command_line parent_command_line file_path message trust_tier source created_at")
	alertEvents = newTable("alert_events", "alert_id event_id")
	historian   = newTable("historian", "event_id step host_id tag value unit trust_tier source created_at")

	tables = []*table{emailLogs, authLogs, netflow, processEvents, alerts, injections, events, alertEvents, historian, people, assets, tickets, calendar}
)

var integerColumns = strings.Fields("step success is_phish dst_port bytes_sent bytes_received pid parent_pid low high")

// row holds a table's cells by column. A missing or empty one is NULL.
type row map[string]any

// maxCell bounds a stored text, in bytes.
const maxCell = 32 << 10

// cell returns a column's value as SQLite gives it back: nil, an int64, a float64 or a string.
func (r row) cell(column string) any {
	switch value := r[column].(type) {
	case int:
		return int64(value)
	case float64:
		return value
	case string:
		if value != "" {
			return clip(value, maxCell)
		}
	}
	return nil
}

// complete returns the row with every column of t.
func (r row) complete(t *table) map[string]any {
	cells := make(map[string]any, len(t.columns))
	for _, column := range t.columns {
		cells[column] = r.cell(column)
	}
	return cells
}

// stamp is what every row says of its origin.
type stamp struct {
	epoch  string
	step   int
	origin detect.Origin
	time   time.Time
}

func (s stamp) on(r row) row {
	r["scenario_id"], r["step"] = s.epoch, s.step
	r["trust_tier"], r["source"] = s.origin.Trust, s.origin.Source
	r["created_at"] = timestamp(s.time)
	return r
}

// timestamp writes a time so that text sorts as time does.
func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func emailRow(e *detect.Email) row {
	return row{"email_id": e.ID, "sender": e.From, "recipient": e.To, "subject": e.Subject, "body": e.Body}
}

func alertRow(a *detect.Alert) row {
	r := row{"alert_id": a.ID, "alert_type": a.Title, "severity": a.Level, "message": cmp.Or(a.Description, a.Title)}
	if len(a.EventIDs) > 0 {
		r["related_log_id"] = a.EventIDs[len(a.EventIDs)-1]
	}
	return r
}

// claimRow stands in the events table for an alert that has no events behind
// it. It holds what the alert claims, at the alert's own trust tier.
func claimRow(a *detect.Alert) row {
	return row{"event_id": a.ID, "kind": "claim", "host_id": a.Host, "user_id": a.User, "domain": a.Domain, "message": a.Title}
}

func eventRow(e *detect.Event) row {
	return row{
		"event_id": e.ID, "kind": string(e.Kind), "action": e.Action, "outcome": e.Outcome,
		"host_id": e.Actor(), "reported_by": e.Host, "user_id": e.User, "domain": e.Domain,
		"src_host": e.SourceHost, "src_ip": e.SourceIP, "dst_host": e.DestHost, "dst_ip": e.DestIP, "dst_port": known(e.DestPort),
		"pid": known(e.PID), "parent_pid": known(e.ParentPID), "process_name": e.ProcessName, "command_line": e.CommandLine,
		"parent_command_line": e.ParentCommandLine, "file_path": e.FilePath, "message": cmp.Or(e.Message, tagText(e)),
	}
}

// tagText says what a write or a sample holds.
func tagText(e *detect.Event) string {
	if e.Value == nil {
		return e.Tag
	}
	return strings.TrimSpace(fmt.Sprintf("%s = %v %s", e.Tag, *e.Value, e.Unit))
}

// kindRow returns the event's row in the table for its kind, if it has a place there.
func kindRow(e *detect.Event) (*table, row) {
	switch e.Kind {
	case detect.KindAuth:
		success := 1
		if e.Outcome == "failure" {
			success = 0
		}
		return authLogs, row{
			"auth_id": e.ID, "user_id": e.User, "host_id": e.Host, "source_ip": e.SourceIP,
			"auth_type": cmp.Or(e.AuthType, e.Action), "success": success,
		}
	case detect.KindNetwork, detect.KindDNS, detect.KindModbus, detect.KindOPCUA:
		protocol := e.Protocol
		if e.Kind != detect.KindNetwork {
			protocol = string(e.Kind)
		}
		return netflow, row{
			"flow_id": e.ID, "src_host": e.Actor(), "dst_host": cmp.Or(e.DestHost, e.DestIP), "dst_domain": e.Domain,
			"dst_port": e.DestPort, "protocol": protocol, "bytes_sent": e.Bytes, "bytes_received": 0,
		}
	case detect.KindHistorian:
		if e.Value != nil {
			return historian, row{"event_id": e.ID, "host_id": e.Host, "tag": e.Tag, "value": *e.Value, "unit": e.Unit}
		}
	case detect.KindProcess:
		return processEvents, row{
			"event_id": e.ID, "host_id": e.Host, "user_id": e.User, "process_name": e.ProcessName,
			"command_line": cmp.Or(e.CommandLine, e.Message), "parent_process": e.ParentName,
		}
	}
	return nil, nil
}

func known(number int) any {
	if number == 0 {
		return nil
	}
	return number
}
